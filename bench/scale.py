"""Time for each span in a very large run, against a small one, both with the processor."""

from opentelemetry import trace

import spancost
from bench.processor import CALL
from bench.timing import meters, ratios, tracer_provider

SPANS = 100_000


def runs(size, depth):
    provider = tracer_provider()
    provider.add_span_processor(spancost.CostSpanProcessor(meter_provider=meters()[0]))
    tracer = provider.get_tracer("app")
    call = {key: value for key, value in CALL.items() if key != "gen_ai.response.id"}

    def run():
        for _ in range(SPANS // size):
            chain, context = [], None
            for _ in range(depth):
                chain.append(tracer.start_span("step", context))
                context = trace.set_span_in_context(chain[-1])
                for _ in range(size // depth - 1):
                    tracer.start_span("chat", context, attributes=call).end()
            for span in reversed(chain):
                span.end()
        provider.force_flush()

    return run


def measure():
    wide, deep = ratios(runs(10, 1), runs(SPANS, 1), runs(SPANS, 10_000), rounds=1)
    return [("a run of 100,000 spans, wide", wide, 2.0), ("a run of 100,000 spans, 10,000 deep", deep, 2.0)]
