"""Money is spent whether or not a trace is sampled, so unsampled spans are recorded, and not exported."""

from typing import Any

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, DEFAULT_ON, Decision, Sampler, SamplingResult

from spancost.live.internals import tracers_of

_DROP = Decision.DROP


class RecordUnsampled(Sampler):
    """As the SDK's `AlwaysRecordSampler`, which older SDKs lack."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler

    def should_sample(
        self,
        parent_context: Any,
        trace_id: int,
        name: str,
        kind: Any = None,
        attributes: Any = None,
        *more: Any,
        **named: Any,
    ) -> SamplingResult:
        result = self._sampler.should_sample(parent_context, trace_id, name, kind, attributes, *more, **named)
        if result.decision is _DROP:
            # Older SDKs take a span's first attributes from this result, and a drop has none.
            return SamplingResult(Decision.RECORD_ONLY, attributes, result.trace_state)
        return result

    def get_description(self) -> str:
        return f"AlwaysRecordSampler{{{self._sampler.get_description()}}}"


def record_unsampled(provider: TracerProvider) -> None:
    """Each tracer has its own reference to the sampler."""
    for holder in (provider, *tracers_of(provider)):
        if not _records_all(holder.sampler):
            holder.sampler = RecordUnsampled(holder.sampler)


def hides_spans(sampler: Sampler) -> bool:
    description = sampler.get_description().replace("TraceIdRatioBased{1.0}", ALWAYS_ON.get_description())
    return not _records_all(sampler) and description not in (
        ALWAYS_ON.get_description(),
        DEFAULT_ON.get_description(),
    )


def _records_all(sampler: Sampler) -> bool:
    return sampler is ALWAYS_ON or sampler.get_description().startswith("AlwaysRecordSampler")
