"""The span processor: runs the core on the application's threads, and sends on what it releases."""

import contextvars
import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakSet

from opentelemetry.context import Context
from opentelemetry.metrics import MeterProvider
from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.sdk.trace.sampling import Sampler

from spancost.config import Config, load_config
from spancost.live import internals, lifecycle
from spancost.live.internals import Interceptor, LiveSpan
from spancost.live.late import LateLibraries
from spancost.live.sampling import hides_spans
from spancost.live.ticker import Ticker
from spancost.outputs.metrics import Tally, reset_meters
from spancost.stage import Stage

_log = logging.getLogger("spancost")


class CostSpanProcessor(Interceptor):
    """Prices each model call and puts the total on every span above it.

    Add it before or after the processors that export. `config` is a path or a `Config`. Metrics go to
    `meter_provider`, or else to the global one.
    """

    def __init__(
        self,
        config: Config | str | os.PathLike[str] | None = None,
        *,
        meter_provider: MeterProvider | None = None,
    ) -> None:
        super().__init__()
        internals.check()
        self.config = load_config(config)
        stage = Stage(self.config, Tally, meter_provider, self.config.hold.spans)
        self.own_meter_provider: Any = None  # one that `instrument` made, which flushes and stops with this
        self._book = stage.book
        self._outputs = stage.outputs
        self._runs = stage.runs
        self._runs.recall = internals.node_in
        self._late = LateLibraries()
        self._met: WeakSet[SpanProcessor] = WeakSet()
        self._said: set[str] = set()
        # A finalizer or a signal handler can start or end a span in the middle of a step, on the same
        # thread. The lock lets it in, `_busy` tells it so, and it leaves its own step for afterwards.
        self._lock = threading.RLock()
        self._busy = False
        self._postponed: deque[Callable[[], object]] = deque()
        self._sending = threading.RLock()  # makes a flush wait for spans that the ticker is sending
        self._ticker = Ticker(self._tick)
        if self.config.path is not None:
            self._ticker.start()
        lifecycle.watch(self)

    def span_started(
        self, node: LiveSpan, trace_id: int, parent_id: int | None, remote: bool, context: Context | None
    ) -> None:
        with self._lock:
            if self._busy:
                self._postponed.append(partial(self._runs.start, node, trace_id, parent_id, remote, context))
                return
            self._busy = True
            try:
                self._runs.start(node, trace_id, parent_id, remote, context)
            except Exception:
                self._fault()
            finally:
                self._busy = False
        if self._postponed or self._runs.released:
            self._step(None)

    def span_ended(self, node: LiveSpan) -> None:
        runs = self._runs
        if node.up is None and self._late.in_use():
            runs.linger = True
        with self._lock:
            if self._busy:
                self._postponed.append(partial(self._end, node))
                return
            self._busy = True
            try:
                node.run.end(node)
            except Exception:
                self._fault(node)
            finally:
                self._busy = False
            released = runs.released
            alone = len(released) == 1 and released[0] is node and not self._postponed
            if alone:
                released.pop()
        if alone:
            span, node.ended = node.ended, None
            if self._outputs.unsaid:
                self._outputs.speak()
            node.downstream.on_end(span)
        else:
            self._step(None)

    def provider_met(self, processors: SpanProcessor, sampler: Sampler) -> None:
        if processors in self._met:
            return
        self._met.add(processors)
        others = [
            other for other in internals.members(processors) if not isinstance(other, CostSpanProcessor)
        ]
        for processor in (processors, *others):
            internals.call_first(processor, self.release_held)
        if internals.members(processors) and not others and not self.config.console:
            self._say_once(
                "spancost found no exporter on its tracer provider, so priced spans go nowhere. Add one with "
                "provider.add_span_processor(BatchSpanProcessor(exporter)). Phoenix drops its own exporter "
                "unless add_span_processor gets replace_default_processor=False; spancost.instrument() keeps it."
            )
        if self.config.metrics and self.config.meter_unsampled and hides_spans(sampler):
            self._say_once(
                f"The sampler {sampler.get_description()} hides calls from spancost, so cost metrics count only "
                "sampled traces. Call spancost.instrument() to count them all."
            )

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Release every held span, marked incomplete where a call below it is still open."""
        released = self.release_held(timeout_millis / 1000)
        if self.own_meter_provider is not None:
            self.own_meter_provider.force_flush(timeout_millis)
        return released

    def shutdown(self) -> None:
        self.release_held()
        self._ticker.stop()
        self.stop_own_meter_provider()

    def stop_own_meter_provider(self) -> None:
        meter_provider, self.own_meter_provider = self.own_meter_provider, None
        if meter_provider is not None:
            meter_provider.shutdown()

    def release_held(self, timeout: float = 30) -> bool:
        if not self._sending.acquire(timeout=max(timeout, 0)):
            return False
        try:
            return self._step(self._runs.flush)
        finally:
            self._sending.release()

    def _tick(self) -> None:
        def expire() -> None:
            if self._runs.holds.tick(time.monotonic(), self.config.hold.seconds):
                self._outputs.unsaid.append(self._say_hold_ran_out)

        self._book.refresh()
        with self._sending:
            self._step(expire)

    def _end(self, node: LiveSpan) -> None:
        try:
            node.run.end(node)
        except Exception:
            self._fault(node)

    def _step(self, step: Callable[[], object] | None) -> bool:
        """Run one step of the core and any that were postponed, then send on what they released."""
        runs = self._runs
        with self._lock:
            if step is not None:
                self._postponed.append(step)
            if self._busy:
                return False
            self._busy = True
            try:
                while self._postponed:
                    try:
                        self._postponed.popleft()()
                    except Exception:
                        self._fault()
                released: list[Any] = runs.released
                runs.released = []
            finally:
                self._busy = False
        if runs.holds:
            self._ticker.start()
        self._outputs.speak()
        for node in released:
            span, node.ended = node.ended, None
            if span is not None:
                try:
                    # The caller's context is not this span's, and Logfire drops spans in a suppressed one.
                    contextvars.Context().run(node.downstream.on_end, span)
                except Exception:
                    _log.exception("A span processor failed on a span that spancost had held")
        return True

    def _fault(self, node: LiveSpan | None = None) -> None:
        """A bug here must not cost the application a span."""
        if node is not None:
            self._runs.holds.discard(node)
            self._runs.released.append(node)
        if "fault" not in self._said:
            self._said.add("fault")
            message = "spancost failed on a span, which is exported as it is. Please report this."
            self._outputs.unsaid.append(partial(_log.error, message, exc_info=sys.exception()))

    def _say_hold_ran_out(self) -> None:
        self._say_once(
            f"A call was still open {self.config.hold.seconds:g} s after the span above it ended, so that span's "
            "total is incomplete. Read streams to their end or close them, or raise hold.seconds."
        )

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            _log.warning(message)

    def before_fork(self) -> None:
        """The child must not get a core that another thread is halfway through a step of."""
        self._lock.acquire()

    def after_fork_in_parent(self) -> None:
        self._lock.release()

    def after_fork_in_child(self) -> None:
        """The parent exports what it held. Open spans stay, since the child may be the one to end them."""
        self._lock, self._sending = threading.RLock(), threading.RLock()
        self._runs.flush()
        self._runs.released.clear()
        reset_meters()  # again, since the flush may have counted calls that the parent will count
        self._outputs.unsaid.clear()
        self._ticker = Ticker(self._tick)
        if self.config.path is not None:
            self._ticker.start()
