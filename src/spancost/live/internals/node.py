"""A live span in the core's tree, standing in for the span's `_span_processor`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final, Self

from opentelemetry.trace import StatusCode

from spancost.core.node import Node

if TYPE_CHECKING:
    from spancost.live.internals.interceptor import Interceptor

TRACE_ID, SPAN_ID, IS_REMOTE = range(3)  # a span context is a tuple, and its properties are slow

_ERROR: Final = StatusCode.ERROR


class LiveSpan(Node):
    __slots__ = ("downstream", "ended", "interceptor")

    downstream: Any
    ended: Any
    interceptor: "Interceptor"

    @classmethod
    def passing(cls, ended: Any, downstream: Any) -> Self:
        """For a span on its way out that the core never had."""
        node = cls.__new__(cls)
        node.ended, node.downstream = ended, downstream
        return node

    def _on_ending(self, span: Any) -> None:
        self.downstream._on_ending(span)

    def on_end(self, ended: Any) -> None:
        self.interceptor.steps.run(self.end, ended, own=ended)

    def end(self, ended: Any) -> None:
        self.ended = ended
        self.attributes = ended._attributes._dict
        runs = self.interceptor.runs
        try:
            if self.up is None and self.interceptor.late.in_use():
                runs.linger = True
            self.run.end(self)
        except Exception:  # a bug here must not cost the application a span
            runs.holds.discard(self)
            runs.released.append(self)
            raise

    def outcome(self) -> tuple[int, str | None]:
        span = self.ended
        if span._status._status_code is _ERROR:
            return span._end_time, span._status.description or ""
        return span._end_time, None

    def name(self) -> str:
        return self.ended._name  # type: ignore[no-any-return]

    def is_top(self) -> bool:
        return self.ended._parent is None

    def resource(self) -> Mapping[str, Any]:
        return self.ended.resource.attributes if self.ended else {}
