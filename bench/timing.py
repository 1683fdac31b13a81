"""Times contenders in alternating rounds, so that a busy machine slows them all alike."""

import statistics
import time

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult


class Discard(SpanExporter):
    def export(self, spans):
        return SpanExportResult.SUCCESS


def tracer_provider(exporter=None, **settings):
    """Its queue is long enough that a round's spans are exported by the flush that ends the round."""
    provider = TracerProvider(shutdown_on_exit=False, **settings)
    provider.add_span_processor(BatchSpanProcessor(exporter or Discard(), max_queue_size=1 << 20))
    return provider


def meters():
    reader = InMemoryMetricReader()
    return MeterProvider([reader], shutdown_on_exit=False), reader


def ratios(baseline, *contenders, rounds=25):
    """For each contender, the median over rounds of its CPU time, on all threads, over the baseline's."""
    everyone = (baseline, *contenders)
    times = [[_cpu_time(run) for run in everyone] for _ in range(rounds + 2)][2:]
    return [statistics.median(row[place] / row[0] for row in times) for place in range(1, len(everyone))]


def _cpu_time(run):
    start = time.process_time()
    run()
    return time.process_time() - start
