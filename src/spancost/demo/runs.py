"""Sets tracing up as an application would, runs the agent, and prints what each run cost."""

import os
import sys
from collections.abc import Iterator, Sequence

from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

import spancost
from spancost.config import load_config
from spancost.demo.agent import Chat, travel_agent
from spancost.demo.clients import plain_client, traced_client
from spancost.demo.provider import PACKING, TRIP, stand_in
from spancost.errors import InputError
from spancost.files.explain import name_text, observe, summary
from spancost.files.tree import Row, draw
from spancost.live import otlp
from spancost.live.exporter import library_behind


def run_demo() -> None:
    config = load_config()
    resource = Resource.create({SERVICE_NAME: os.environ.get("OTEL_SERVICE_NAME") or "spancost-demo"})
    provider = TracerProvider(ALWAYS_ON, resource)
    finished = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(finished))
    if backend := otlp.from_environment("traces"):
        provider.add_span_processor(BatchSpanProcessor(backend.exporter))
        print(f"spancost: also exporting to {backend.place} over OTLP", file=sys.stderr)
    trace.set_tracer_provider(provider)

    spancost.instrument(config)

    trees = []
    with stand_in() as base_url:
        chat = _client(base_url)
        for name, question in (("plan a trip", TRIP), ("ask about the weather", PACKING)):
            with spancost.run(name):
                travel_agent(chat, question)
            if not (spans := finished.get_finished_spans()):
                raise InputError(
                    "OTEL_SDK_DISABLED: tracing is switched off, so the demo has nothing to show"
                )
            trees.append("\n".join(draw([*_rows(spans, config.currency.code)], sys.stdout.encoding)))
            finished.clear()
    print(*trees, sep="\n\n", flush=True)
    provider.shutdown()


def _client(base_url: str) -> Chat:
    try:
        return traced_client(base_url)
    except ImportError:
        print(
            'spancost: using spancost.record(); install "spancost[demo]" to trace the real openai client',
            file=sys.stderr,
        )
        return plain_client(base_url)


def _rows(spans: Sequence[ReadableSpan], currency: str) -> Iterator[Row]:
    # Siblings end in the order in which they started, and a coarse clock may give them equal times.
    for order, span in enumerate(spans):
        attributes, library = dict(span.attributes or {}), library_behind(span)
        amount, remark = summary(attributes, observe(attributes, library, 0), currency)
        parent_id = span.parent.span_id if span.parent else None
        yield Row(order, span.context.span_id, parent_id, name_text(span.name), amount, remark)
