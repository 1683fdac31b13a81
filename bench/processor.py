"""What spancost adds to a trace of one root, five calls and five tools."""

import itertools
import tempfile

from genai_otel.cost_enriching_exporter import CostEnrichingSpanExporter
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio

import spancost
from bench.timing import Discard, meters, ratios, tracer_provider

TRACES = 100
CALL = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.response.model": "gpt-4o-2024-08-06",
    "gen_ai.response.id": "",
    "gen_ai.usage.input_tokens": 1200,
    "gen_ai.usage.output_tokens": 150,
    "gen_ai.usage.cache_read.input_tokens": 1024,
}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
REQUEST = {"http.request.method": "GET", "url.path": "/orders", "http.response.status_code": 200}

_ids = itertools.count()


def traces(provider, call=CALL, tool=TOOL, scope=("app",), then=None):
    app, library = provider.get_tracer("app"), provider.get_tracer(*scope)
    id_keys = [key for key in call if key.endswith("response.id")]

    def run():
        for _ in range(TRACES):
            with app.start_as_current_span("run"):
                for _ in range(5):
                    attributes = {**call, **dict.fromkeys(id_keys, f"id-{next(_ids)}")} if id_keys else call
                    with library.start_as_current_span("chat", attributes=attributes):
                        pass
                    with app.start_as_current_span("tool", attributes=tool):
                        pass
        provider.force_flush()
        if then:
            then()

    return run


def with_processor(collect=False, **trace):
    provider, (meter_provider, reader) = tracer_provider(), meters()
    provider.add_span_processor(spancost.CostSpanProcessor(meter_provider=meter_provider))
    return traces(provider, then=reader.get_metrics_data if collect else None, **trace)


def instrumented(config=None, **settings):
    provider = tracer_provider(**settings)
    spancost.instrument(config, tracer_provider=provider, meter_provider=meters()[0])
    return traces(provider)


def measure():
    wrapper = spancost.CostSpanExporter(Discard(), meter_provider=meters()[0])
    processor, collected, one_line, wrapped, peer = ratios(
        traces(tracer_provider()),
        with_processor(),
        with_processor(collect=True),
        instrumented(),
        traces(tracer_provider(wrapper)),
        traces(tracer_provider(CostEnrichingSpanExporter(Discard()))),
    )
    plain = {"call": REQUEST, "tool": REQUEST}
    (no_calls,) = ratios(traces(tracer_provider(), **plain), with_processor(**plain))
    sampler = ParentBasedTraceIdRatio(0.01)
    metered, unmetered = ratios(
        traces(tracer_provider(sampler=sampler)),
        instrumented(sampler=sampler),
        instrumented(spancost.Config(meter_unsampled=False), sampler=sampler),
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        budget = {"name": "runaway", "per": "run", "limit": 5, "action": "warn"}
        tagged, budgeted, stored = ratios(
            traces(tracer_provider()),
            instrumented(spancost.Config(metric_tags=["team"])),
            instrumented(spancost.Config(budgets=[budget])),
            instrumented(spancost.Config(ledger=f"{folder}/costs.db")),
            rounds=11,
        )
    return [
        ("CostSpanProcessor, metrics on", processor, 1.30),
        ("  with metrics collected every 100 traces", collected, None),
        ("instrument(), metrics on", one_line, 1.30),
        ("CostSpanExporter, metrics on", wrapped, None),
        ("peer: genai-otel-instrument's CostEnrichingSpanExporter", peer, None),
        ("a trace with no model calls", no_calls, None),
        ("1% sampling, instrument()", metered, None),
        ("1% sampling, meter_unsampled: false", unmetered, None),
        ("instrument() with a tag on metrics", tagged, None),
        ("instrument() with a budget", budgeted, None),
        ("instrument() with a SQLite ledger, its thread included", stored, None),
    ]
