"""The exporter wrapper prices spans on the exporting thread, through the SDK's public API alone."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import spancost

backend = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(spancost.CostSpanExporter(backend)))

tracer = provider.get_tracer("my-app")
with tracer.start_as_current_span("summarize"), tracer.start_as_current_span("chat") as span:
    span.set_attribute("gen_ai.request.model", "claude-sonnet-4-5")
    span.set_attribute("gen_ai.usage.input_tokens", 12_000)
    span.set_attribute("gen_ai.usage.cache_read.input_tokens", 10_000)
    span.set_attribute("gen_ai.usage.output_tokens", 500)
provider.shutdown()

root = backend.get_finished_spans()[-1]
for key in ("tier.input", "tier.cache_read", "tier.output", "cost"):
    print(key, root.attributes[f"spancost.total.{key}"])
