"""`spancost.guard`: a gate before each request of an OpenAI or Anthropic client.

It stands where the client hands a request to its HTTP client. Every helper, copy and retry passes there.
"""

import sys
from collections.abc import AsyncIterator, Iterator
from functools import cache
from typing import Any, Final, TypeVar

from spancost.errors import BudgetExceeded
from spancost.live.exchange import Exchange

Client = TypeVar("Client")

_ERRORS: Final = {"openai": "OpenAIError", "anthropic": "AnthropicError"}


def guard(client: Client) -> Client:
    """Have a client reserve the most that each request can cost, or raise `BudgetExceeded` and send nothing.

    It changes the client and returns it. A call that no instrumentor traces is recorded.
    """
    ours: Any = client
    http: Any = getattr(client, "_client", None)
    vendor, library = _base_from(client, *_ERRORS), _base_from(http, "httpx", "httpx2")
    if vendor is None or library is None:
        raise TypeError(f"guard takes a client of openai or anthropic, not {type(client).__name__}")
    if not isinstance(http, _Gated):
        # Other clients may share the HTTP client, so this one gets a twin with the same state.
        twin: Any = object.__new__(_gated(http.__class__, library, vendor))
        twin.__dict__, twin.spancost_original = http.__dict__, http
        ours._client = twin
    return client


def _base_from(thing: object, *packages: str) -> str | None:
    found = (base.__module__.partition(".")[0] for base in type(thing).__mro__)
    return next((package for package in found if package in packages), None)


class _Gated:
    __slots__ = ()

    def __del__(self) -> None:
        """The original closes the connections."""


@cache
def _gated(kind: type, library: str, vendor: str) -> type:
    httpx: Any = sys.modules[library]
    # A client passes on its own errors as they are, and retries any other as a lost connection.
    bases = BudgetExceeded, getattr(sys.modules[vendor], _ERRORS[vendor])
    refusal = type(BudgetExceeded.__name__, bases, {"__module__": BudgetExceeded.__module__})

    class Copied(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        """A streamed body, which is copied as it is read."""

        def __init__(self, response: Any, exchange: Exchange) -> None:
            self._stream, self._headers, self._exchange = response.stream, response.headers, exchange
            self._chunks: list[bytes] | None = []

        def __getattr__(self, name: str) -> Any:
            return getattr(self._stream, name)

        def __iter__(self) -> Iterator[bytes]:
            for chunk in self._stream:
                yield self._copy(chunk)

        async def __aiter__(self) -> AsyncIterator[bytes]:
            async for chunk in self._stream:
                yield self._copy(chunk)

        def close(self) -> None:
            self._end()
            self._stream.close()

        async def aclose(self) -> None:
            self._end()
            await self._stream.aclose()

        def __del__(self) -> None:
            self._end()

        def _copy(self, chunk: bytes) -> bytes:
            if self._chunks is not None:
                self._chunks.append(chunk)
            return chunk

        def _end(self) -> None:
            chunks, self._chunks = self._chunks, None
            if chunks is not None:
                try:  # a response undoes the compression that its headers name
                    content = httpx.Response(200, headers=self._headers, content=b"".join(chunks)).content
                except httpx.DecodingError:
                    content = b""
                self._exchange.answered(content)

    def follow(response: Any, exchange: Exchange) -> Any:
        if not response.is_success:
            exchange.refused()
        elif response.is_closed:
            exchange.answered(response.content)
        else:
            response.stream = Copied(response, exchange)
        return response

    def send(self: Any, request: Any, **options: Any) -> Any:
        if (exchange := Exchange.of(request)) is None:
            return self.spancost_original.send(request, **options)
        try:
            exchange.gate.admit(exchange.money, True, exchange.unbounded)
        except BudgetExceeded as error:
            raise refusal(*error.__reduce__()[1]) from None
        with exchange:
            return follow(self.spancost_original.send(request, **options), exchange)

    async def send_async(self: Any, request: Any, **options: Any) -> Any:
        if (exchange := Exchange.of(request)) is None:
            return await self.spancost_original.send(request, **options)
        try:
            await exchange.gate.admit_async(exchange.money, True, exchange.unbounded)
        except BudgetExceeded as error:
            raise refusal(*error.__reduce__()[1]) from None
        with exchange:
            return follow(await self.spancost_original.send(request, **options), exchange)

    sender = send_async if issubclass(kind, httpx.AsyncClient) else send
    return type(kind.__name__, (_Gated, kind), {"__slots__": ("spancost_original",), "send": sender})
