"""Every use of the SDK's private parts. `check` tries them at start-up.

A processor's public hooks can neither write to an ended span nor delay it. So each span's
`_span_processor` is swapped for a `LiveSpan`, which gets the span first when it ends, lets the core write
to the dict behind its attributes, and passes it to the provider's processors when the core releases it.
"""

import gc
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, Tracer, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Sampler
from opentelemetry.sdk.version import __version__ as sdk_version

from spancost.core.library import Library, library_of
from spancost.core.node import Node

T = TypeVar("T")

_ERROR = trace.StatusCode.ERROR


class LiveSpan(Node):
    __slots__ = ("downstream", "ended", "interceptor")

    downstream: Any
    ended: Any
    interceptor: "Interceptor"

    def _on_ending(self, span: Any) -> None:
        self.downstream._on_ending(span)

    def on_end(self, span: Any) -> None:
        self.ended = span
        self.attributes = span._attributes._dict
        self.interceptor.span_ended(self)

    def outcome(self) -> tuple[int, str | None]:
        span = self.ended
        status = span._status
        return span._end_time, (status.description or "") if status._status_code is _ERROR else None

    def name(self) -> str:
        return str(self.ended._name)

    def resource(self) -> Mapping[str, Any]:
        return self.ended.resource.attributes if self.ended else {}  # type: ignore[no-any-return]


class Interceptor(SpanProcessor):
    """Puts a `LiveSpan` into each span that starts."""

    def __init__(self) -> None:
        self._libraries: dict[str, Library] = {}
        self._downstream: object = None

    def on_start(self, span: Any, parent_context: Context | None = None) -> None:
        downstream = span._span_processor
        if downstream is not self._downstream:
            if type(downstream) is LiveSpan:  # added twice
                return
            self._downstream = downstream
            self.provider_met(downstream, span._sampler)
        scope = span._instrumentation_scope
        library = self._libraries.get(scope._name)
        if library is None:
            if len(self._libraries) > 1024:
                self._libraries.clear()
            library = self._libraries[scope._name] = library_of(scope.name, scope.version)
        context, parent = span._context, span._parent  # tuples of trace id, span id and whether remote
        node = LiveSpan(context[1], span._start_time, library, span._attributes._dict)
        node.downstream = downstream
        node.interceptor = self
        node.ended = None
        if parent is None:
            self.span_started(node, context[0], None, False, None)
        else:
            self.span_started(node, context[0], parent[1], parent[2], parent_context)
        span._span_processor = node

    def span_started(
        self, node: LiveSpan, trace_id: int, parent_id: int | None, remote: bool, context: Context | None
    ) -> None:
        raise NotImplementedError

    def span_ended(self, node: LiveSpan) -> None:
        raise NotImplementedError

    def provider_met(self, processors: SpanProcessor, sampler: Sampler) -> None:
        """Called when a span comes from another provider than the last one did."""


def node_in(context: Context | None) -> LiveSpan | None:
    """The node of the span that is current in a context."""
    span = trace.get_current_span(context)
    while not hasattr(span, "_span_processor") and hasattr(span, "span"):  # Logfire wraps its spans
        span = span.span
    node = getattr(span, "_span_processor", None)
    return node if type(node) is LiveSpan else None


def processors_of(provider: TracerProvider) -> SpanProcessor:
    return provider._active_span_processor


def members(processors: object) -> tuple[SpanProcessor, ...]:
    """The processors that a provider's multi-processor calls."""
    return tuple(getattr(processors, "_span_processors", ()))


def nested(processor: object) -> Iterator[object]:
    """A processor and all that it calls, through Logfire's wrappers too."""
    yield processor
    for inner in (*members(processor), getattr(processor, "processor", None)):
        if isinstance(inner, SpanProcessor):
            yield from nested(inner)


def call_first(processor: object, before: Callable[[], object]) -> None:
    """Have a processor's flush and shutdown call something first."""
    for name in ("force_flush", "shutdown"):

        def wrapper(*args: Any, _original: Any = getattr(processor, name, None), **kwargs: Any) -> Any:
            before()
            return _original(*args, **kwargs)

        if hasattr(processor, name) and hasattr(processor, "__dict__"):
            setattr(processor, name, wrapper)


def tracers_of(provider: TracerProvider) -> list[Tracer]:
    """Older SDKs keep no list of them."""
    if isinstance(tracers := getattr(provider, "_tracers", None), dict):
        return list(tracers.values())
    return [tracer for tracer in instances(Tracer) if tracer.span_processor is processors_of(provider)]


def instances(kind: type[T]) -> list[T]:
    """Slow, and so for start-up only. It asks nothing of the objects, some of which are lazy proxies."""
    return [thing for thing in gc.get_objects() if issubclass(type(thing), kind)]


def http_settings(exporter: Any) -> dict[str, Any]:
    """The arguments that an OTLP/HTTP span exporter was made with."""
    client = getattr(exporter, "_client", exporter)
    session = getattr(getattr(client, "_transport", client), "_session", None)
    verify = getattr(exporter, "_certificate_file", getattr(session, "verify", None))
    own = getattr(exporter, "_client_cert", getattr(session, "cert", None))
    certificate, key = own if isinstance(own, tuple) else (own, None)
    return {
        "endpoint": exporter._endpoint,
        "headers": dict(client._headers),
        "certificate_file": verify if isinstance(verify, str) else None,
        "client_certificate_file": certificate,
        "client_key_file": key,
    }


def grpc_settings(exporter: Any) -> dict[str, Any]:
    """The same for gRPC. Older exporters do not keep them, and raise `AttributeError`."""
    return {
        name: getattr(exporter, f"_{name}") for name in ("endpoint", "insecure", "credentials", "headers")
    }


@cache
def check() -> None:
    """Fail at start-up, and not on the first span, where an SDK has changed its private parts."""
    ended: list[ReadableSpan] = []

    class Probe(Interceptor):
        def span_started(self, *_: Any) -> None:
            pass

        def span_ended(self, node: LiveSpan) -> None:
            node.attributes["probe"] = node.outcome()[0] > 0 and node.name() == "probe"
            node.downstream.on_end(node.ended)

        def on_end(self, span: ReadableSpan) -> None:
            ended.append(span)

    provider = TracerProvider(ALWAYS_ON, Resource.get_empty(), shutdown_on_exit=False)
    provider.add_span_processor(Probe())
    problem = None
    try:
        span = provider.get_tracer("spancost").start_span("probe", Context())
        if not span.is_recording():  # OTEL_SDK_DISABLED
            return
        span.end()
    except Exception as error:
        problem = error
    if len(ended) != 1 or not (ended[0].attributes or {}).get("probe"):
        raise RuntimeError(
            f"spancost's processor does not work with opentelemetry-sdk {sdk_version}. "
            "Upgrade spancost, or wrap your exporter in spancost.CostSpanExporter."
        ) from problem
