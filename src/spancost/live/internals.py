"""Every use of the SDK's private parts. `check` tries them at start-up.

A processor's public hooks can neither write to an ended span nor delay it. So each span's
`_span_processor` is swapped for one of ours, which gets the span first when it ends, lets the core write to
the dict behind its attributes, and passes it to the provider's processors when the core releases it.

Most spans end before anything depends on their place in the tree. So a span that starts only joins its
`LiveRun`'s list, and it becomes a node, a `LiveSpan`, just before the next step that looks at that tree.
"""

import gc
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any, Final, TypeVar

from opentelemetry import trace
from opentelemetry.context import Context, get_current
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, Tracer, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Sampler
from opentelemetry.sdk.version import __version__ as sdk_version

from spancost.core.library import Library, library_of
from spancost.core.node import OPEN, Node
from spancost.core.roles import AGENT, role_of
from spancost.core.run import Run
from spancost.core.runs import Runs
from spancost.live.late import LateLibraries
from spancost.live.steps import Steps

T = TypeVar("T")

_MOST_UNPLACED: Final = 32
_MOST_GONE: Final = 1024
_ERROR: Final = trace.StatusCode.ERROR
_TRACE, _SPAN, _REMOTE = range(3)  # a span context is a tuple, and its properties are slow


class LiveSpan(Node):
    __slots__ = ("downstream", "ended", "steps")

    downstream: Any
    ended: Any
    steps: Steps

    def _on_ending(self, span: Any) -> None:
        self.downstream._on_ending(span)

    def on_end(self, ended: Any) -> None:
        self.steps.run(self.end, ended, own=ended)

    def end(self, ended: Any) -> None:
        self.ended = ended
        self.attributes = ended._attributes._dict
        run = self.run
        try:
            if run.unplaced:  # type: ignore[attr-defined]
                run.catch_up()
            if self.up is None and run.interceptor.late.in_use():  # type: ignore[attr-defined]
                run.runs.linger = True
            run.end(self)
        except Exception:  # a bug here must not cost the application a span
            run.runs.holds.discard(self)
            run.runs.released.append(self)
            raise

    def outcome(self) -> tuple[int, str | None]:
        span = self.ended
        if span._status._status_code is _ERROR:
            return span._end_time, span._status.description or ""
        return span._end_time, None

    def name(self) -> str:
        return self.ended._name  # type: ignore[no-any-return]

    def resource(self) -> Mapping[str, Any]:
        return self.ended.resource.attributes if self.ended else {}  # type: ignore[no-any-return]


class LiveRun(Run):
    __slots__ = ("_on_ending", "downstream", "gone", "interceptor", "unplaced")

    def __init__(self, interceptor: "Interceptor", runs: Runs, trace_id: int) -> None:
        Run.__init__(self, runs, trace_id)
        self.interceptor = interceptor
        self.downstream, self._on_ending = interceptor.downstream
        self.unplaced: list[Any] = []  # open spans, oldest first
        self.gone: dict[int, Any] = {}  # the parent of each span that ended without being placed

    def on_end(self, ended: Any) -> None:
        """The newest span of a trace has nothing open below it, so it can take a short way."""
        unplaced, parent = self.unplaced, ended._parent
        try:
            span = unplaced[-1]
            if span._context is ended._context and parent is not None and not self.runs.linger:
                role = role_of(ended._attributes._dict)
                if role >= AGENT:
                    passed = self._end_call(span, ended, role)
                elif passed := not parent[_REMOTE] and len(self.gone) < _MOST_GONE:
                    self.gone[ended._context[_SPAN]] = parent, role
                    unplaced.remove(span)  # atomic, and so it needs no lock
            else:
                passed = False
        except (IndexError, ValueError):  # another thread has placed it meanwhile
            passed = False
        if passed:
            self.downstream.on_end(ended)
        else:
            self.interceptor.steps.run(self._end, ended, own=ended)

    def catch_up(self) -> None:
        while self.unplaced:
            try:
                span = self.unplaced.pop(0)
            except IndexError:
                break
            self.interceptor.place(span, self.downstream, self, None)

    def _end_call(self, span: Any, ended: Any, role: int) -> bool:
        steps = self.interceptor.steps
        with steps.lock:
            if steps.busy:
                return False
            self.unplaced.remove(span)
            steps.busy = True
            try:
                if self.unplaced:
                    self.catch_up()
                parent = self.nodes.get(ended._parent[_SPAN])
                library = self.interceptor.library(ended)
                node = LiveSpan(ended._context[_SPAN], ended._start_time, library, ended._attributes._dict)
                node.ended = ended
                counted = parent is not None and parent.state == OPEN and self.end_leaf(node, parent, role)
                node.ended = None
                if not counted:
                    self.interceptor.place(span, self.downstream, self, None)
            except Exception:
                steps.fault()
                counted = True
            finally:
                steps.busy = False
        if steps.unsaid or steps.postponed or self.runs.until_sweep <= 0:
            steps.tidy()
        return counted

    def _end(self, ended: Any) -> None:
        if len(self.gone) >= _MOST_GONE:
            self.gone.clear()
        runs = self.runs
        if len(self.unplaced) == 1 and not self.nodes and self.unplaced[0]._context is ended._context:
            passes = role_of(ended._attributes._dict) < AGENT and not runs.linger
            if passes and not self.interceptor.late.in_use():  # the last span of a trace without calls
                del self.unplaced[0]
                self.catch_up()
                if not self.unreleased:
                    runs.retire(self)
                runs.released.append(_Passing(self.downstream, ended))
                return
        try:
            self.catch_up()
        finally:
            span_id = ended._context[_SPAN]
            node = self.nodes.get(span_id) or runs.by_trace.get(self.trace_id, self).nodes.get(span_id)
            if isinstance(node, LiveSpan):
                node.end(ended)
            else:
                runs.released.append(_Passing(self.downstream, ended))


class _Passing(LiveSpan):
    """A span on its way out that the core never had."""

    __slots__ = ()

    def __init__(self, downstream: Any, ended: Any) -> None:
        self.downstream, self.ended = downstream, ended


class Interceptor(SpanProcessor):
    """Takes over the end of each span that starts."""

    # The provider calls these for every span. A built-in function does nothing faster than a method does.
    on_end = _on_ending = id  # type: ignore[assignment]

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.late = LateLibraries()
        self.libraries: dict[str, Library] = {}
        self.downstream: tuple[Any, Any] = None, None
        self._runs = runs = steps.runs
        self._by_trace: dict[int, Any] = runs.by_trace
        runs.recall = node_in
        runs.new_run = partial(LiveRun, self)

    def on_start(self, span: Any, parent_context: Context | None = None) -> None:
        run = self._by_trace.get(span._context[_TRACE])
        if (
            run is None
            or span._span_processor is not run.downstream
            or run.pruned
            or len(run.unplaced) > _MOST_UNPLACED
        ):
            run = self._start_otherwise(span, parent_context, run)
            if run is None:
                return
        span._span_processor = run
        run.unplaced.append(span)

    def provider_met(self, processors: SpanProcessor, sampler: Sampler) -> None:
        """Called when a span comes from another provider than the last one did."""

    def library(self, span: Any) -> Library:
        scope = span._instrumentation_scope
        library = self.libraries.get(scope._name)
        if library is None:
            if len(self.libraries) > 1024:
                self.libraries.clear()
            library = self.libraries[scope._name] = library_of(scope.name, scope.version)
        return library

    def place(self, span: Any, downstream: Any, run: LiveRun | None, context: Context | None) -> None:
        """Give a span its node in the tree."""
        node = self._node(span, downstream)
        self._start(node, span._context[_TRACE], span._parent, run, context)
        span._span_processor = node

    def _start_otherwise(self, span: Any, context: Context | None, run: LiveRun | None) -> LiveRun | None:
        """Returns the run whose list the span should join, if any."""
        downstream, parent, runs = span._span_processor, span._parent, self._runs
        if downstream is not self.downstream[0]:
            if isinstance(downstream, LiveSpan | LiveRun):  # added twice
                return None
            self.downstream = downstream, getattr(downstream, "_on_ending", None)
            self.provider_met(downstream, span._sampler)
        if run is None and (parent is None or parent[_REMOTE]) and runs.until_sweep > 0:
            run = LiveRun(self, runs, span._context[_TRACE])
            runs.until_sweep -= 1
            fits = run.downstream is downstream and not self.library(span).watched
            if fits and self._by_trace.setdefault(run.trace_id, run) is run:
                return run
        span._span_processor = node = self._node(span, downstream)
        self.steps.run(self._start_now, node, span, get_current() if context is None else context)
        return None

    def _start_now(self, node: LiveSpan, span: Any, context: Context) -> None:
        run = self._by_trace.get(span._context[_TRACE])
        if run is not None:
            run.catch_up()
        self._start(node, span._context[_TRACE], span._parent, run, context)

    def _node(self, span: Any, downstream: Any) -> LiveSpan:
        node = LiveSpan(span._context[_SPAN], span._start_time, self.library(span), span._attributes._dict)
        node.downstream = downstream
        node.steps = self.steps
        node.ended = None
        return node

    def _start(
        self, node: LiveSpan, trace_id: int, parent: Any, run: LiveRun | None, context: Context | None
    ) -> None:
        if parent is None:
            self._runs.start(node, trace_id, None, False, None)
            return
        if run is not None and parent[_SPAN] in run.gone:
            self._bring_back(run, parent[_SPAN])
        self._runs.start(node, trace_id, parent[_SPAN], parent[_REMOTE], context)

    def _bring_back(self, run: LiveRun, span_id: int) -> None:
        """A span has started below one that ended unplaced. Put that one, and its like above, in the tree."""
        chain = []
        while span_id in run.gone and span_id not in run.nodes:
            parent, role = run.gone.pop(span_id)
            chain.append((span_id, parent, role))
            span_id = parent[_SPAN]
        for span_id, parent, role in reversed(chain):
            node = LiveSpan(span_id, 0, library_of("", None), {})
            node.ended = None
            self._runs.start(node, run.trace_id, parent[_SPAN], False, None)
            node.run.end(node)
            node.role = role


def node_in(context: Context | None) -> LiveSpan | None:
    """The node of the span that is current in a context."""
    node = None if context is None else _processor_in(context)
    return node if isinstance(node, LiveSpan) else None


def current_processors() -> SpanProcessor | None:
    """Those of the current span's provider, if spancost is on it."""
    ours = _processor_in(None)
    return ours.downstream if isinstance(ours, LiveSpan | LiveRun) else None


def _processor_in(context: Context | None) -> object:
    span: Any = trace.get_current_span(context)
    if not hasattr(span, "_span_processor"):
        span = getattr(span, "span", None)  # Logfire wraps its spans
    return getattr(span, "_span_processor", None)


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
    sink: Any = SpanProcessor()
    sink.on_end = ended.append
    provider = TracerProvider(ALWAYS_ON, Resource.get_empty(), shutdown_on_exit=False)
    provider.add_span_processor(sink)
    span: Any = provider.get_tracer("spancost").start_span("probe", Context())
    if not span.is_recording():  # OTEL_SDK_DISABLED
        return
    try:
        node = LiveSpan(span._context[_SPAN], span._start_time, library_of("", None), {})
        span._span_processor, downstream = SpanProcessor(), span._span_processor
        span._span_processor.on_end = partial(setattr, node, "ended")
        span.end()
        node.ended._attributes._dict["probe"] = True
        works = not ended and node.outcome() == (span.end_time, None) and node.name() == "probe"
        works &= node.ended._context is span._context and span._instrumentation_scope._name == "spancost"
        works &= span._context[: _REMOTE + 1] == (span.context.trace_id, span.context.span_id, False)
        downstream.on_end(node.ended)
        works &= (
            span._parent is None and span._sampler is ALWAYS_ON and "probe" in (ended[0].attributes or {})
        )
    except (AttributeError, TypeError, IndexError):
        works = False
    if not works:
        raise RuntimeError(
            f"spancost's processor does not work with opentelemetry-sdk {sdk_version}. "
            "Upgrade spancost, or wrap your exporter in spancost.CostSpanExporter."
        )
