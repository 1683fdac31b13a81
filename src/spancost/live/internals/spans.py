"""Takes over the end of each span.

A processor's public hooks can neither write to an ended span nor delay it. So each span's
`_span_processor` is swapped for one of ours, which gets the span first when it ends, lets the core write to
the dict behind its attributes, and passes it to the provider's processors when the core releases it.

Most spans end before anything depends on their place in the tree. So a span that starts only joins its
`LiveRun`'s list, and it becomes a node, a `LiveSpan`, just before the next step that looks at that tree.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, Final, cast

from opentelemetry import trace
from opentelemetry.context import Context, get_current
from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.sdk.trace.sampling import Sampler

from spancost.core.library import Library, library_of
from spancost.core.node import Node
from spancost.core.roles import AGENT, role_of
from spancost.core.run import Run
from spancost.core.runs import Runs
from spancost.core.shortcut import Shortcut
from spancost.live.late import LateLibraries
from spancost.live.steps import Steps

_MOST_UNPLACED: Final = 32
_MOST_GONE: Final = 512
_ERROR: Final = trace.StatusCode.ERROR
TRACE_ID, SPAN_ID, IS_REMOTE = range(3)  # a span context is a tuple, and its properties are slow


class LiveSpan(Node):
    __slots__ = ("downstream", "ended", "steps")

    run: "LiveRun"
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
            if run.unplaced:
                run.catch_up()
            if self.up is None and run.interceptor.late.in_use():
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
        return self.ended.resource.attributes if self.ended else {}


class LiveRun(Run):
    __slots__ = ("_on_ending", "downstream", "gone", "interceptor", "unplaced")

    def __init__(self, interceptor: "Interceptor", runs: Runs, trace_id: int) -> None:
        Run.__init__(self, runs, trace_id)
        self.interceptor = interceptor
        self.downstream, self._on_ending = interceptor.downstream
        self.unplaced: list[Any] = []  # open spans, oldest first
        self.gone: list[Any] = []  # spans that ended unplaced, in case one is yet to be a parent

    def on_end(self, ended: Any) -> None:
        """The newest span of a trace has nothing open below it, so it can take a short way."""
        unplaced, passed = self.unplaced, False
        try:
            span = unplaced[-1]
            if (
                span._context is ended._context
                and span._parent is not None
                and (self.nodes or span is not unplaced[0])
                and not self.runs.linger
            ):
                attributes = ended._attributes._dict
                role = role_of(attributes)
                if role >= AGENT:
                    passed = self._end_call(span, ended, role, attributes)
                elif len(self.gone) < _MOST_GONE:
                    self.gone.append(ended)
                    unplaced.remove(span)  # atomic, and so it needs no lock
                    passed = True
        except (IndexError, ValueError):  # another thread has placed it meanwhile
            pass
        if passed:
            self.downstream.on_end(ended)
        else:
            self.interceptor.steps.run(self._end, ended, own=ended)

    def forget_ended(self) -> None:
        self.gone.clear()

    def catch_up(self) -> None:
        while self.unplaced:
            try:
                span = self.unplaced.pop(0)
            except IndexError:
                break
            self.interceptor.place(span, self.downstream, self, None)

    def _end_call(self, span: Any, ended: Any, role: int, attributes: dict[str, Any]) -> bool:
        interceptor = self.interceptor
        steps = interceptor.steps
        with steps.lock:
            if steps.busy or ended._status._status_code is _ERROR:
                return False
            self.unplaced.remove(span)
            steps.busy = True
            try:
                if self.unplaced:
                    self.catch_up()
                library = interceptor.libraries.get(span._instrumentation_scope._name)
                counted = interceptor.shortcut.count(
                    self, library or interceptor.library(span), role, attributes,
                    span._context[SPAN_ID], span._parent[SPAN_ID], span._start_time, span._end_time,
                )  # fmt: skip
                if not counted:
                    interceptor.place(span, self.downstream, self, None)
            except Exception:
                steps.fault()
                counted = True
            finally:
                steps.busy = False
        if steps.postponed or steps.unsaid:
            steps.tidy()
        return counted

    def _end(self, ended: Any) -> None:
        if len(self.gone) >= _MOST_GONE:
            del self.gone[: _MOST_GONE // 2]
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
            span_id = ended._context[SPAN_ID]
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
        self.shortcut = Shortcut(steps.runs)
        self.late = LateLibraries()
        self.libraries: dict[str, Library] = {}
        self.downstream: tuple[Any, Any] = None, None
        self._runs = runs = steps.runs
        self._by_trace = cast("dict[int, LiveRun]", runs.by_trace)
        runs.recall = node_in
        runs.new_run = partial(LiveRun, self)

    def on_start(self, span: Any, parent_context: Context | None = None) -> None:
        run = self._by_trace.get(span._context[TRACE_ID])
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
        self._start(node, span._context[TRACE_ID], span._parent, run, context)
        span._span_processor = node

    def _start_otherwise(self, span: Any, context: Context | None, run: LiveRun | None) -> LiveRun | None:
        """Returns the run whose list the span should join, if any."""
        downstream, parent, runs = span._span_processor, span._parent, self._runs
        if downstream is not self.downstream[0]:
            if isinstance(downstream, LiveSpan | LiveRun):  # added twice
                return None
            self.downstream = downstream, getattr(downstream, "_on_ending", None)
            self.provider_met(downstream, span._sampler)
        if run is None and (parent is None or parent[IS_REMOTE]) and runs.until_sweep > 0:
            run = LiveRun(self, runs, span._context[TRACE_ID])
            runs.until_sweep -= 1
            fits = run.downstream is downstream and not self.library(span).watched
            if fits and self._by_trace.setdefault(run.trace_id, run) is run:
                return run
        span._span_processor = node = self._node(span, downstream)
        self.steps.run(self._start_now, node, span, get_current() if context is None else context)
        return None

    def _start_now(self, node: LiveSpan, span: Any, context: Context) -> None:
        run = self._by_trace.get(span._context[TRACE_ID])
        if run is not None:
            run.catch_up()
        self._start(node, span._context[TRACE_ID], span._parent, run, context)

    def _node(self, span: Any, downstream: Any) -> LiveSpan:
        node = LiveSpan(span._context[SPAN_ID], span._start_time, self.library(span), span._attributes._dict)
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
        if run is not None and run.gone and parent[SPAN_ID] not in run.nodes:
            self._bring_back(run, parent[SPAN_ID])
        self._runs.start(node, trace_id, parent[SPAN_ID], parent[IS_REMOTE], context)

    def _bring_back(self, run: LiveRun, span_id: int) -> None:
        """A span has started below one that ended unplaced. Put that one, and its like above, in the tree."""
        gone = {span._context[SPAN_ID]: span for span in run.gone}
        chain = []
        while span_id in gone and span_id not in run.nodes:
            chain.append(gone.pop(span_id))
            span_id = chain[-1]._parent[SPAN_ID]
        for span in reversed(chain):
            node = self._node(span, None)
            self._runs.start(node, run.trace_id, span._parent[SPAN_ID], span._parent[IS_REMOTE], None)
            node.run.end(node)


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
