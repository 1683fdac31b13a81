"""Copies an ended span with other attributes, through the SDK's public API."""

from typing import Any

from opentelemetry.sdk.trace import ReadableSpan


class _Copy(ReadableSpan):
    """A plain `ReadableSpan` would lose the counts of what the original dropped."""

    original: ReadableSpan

    @property
    def dropped_attributes(self) -> int:
        return self.original.dropped_attributes

    @property
    def dropped_events(self) -> int:
        return self.original.dropped_events

    @property
    def dropped_links(self) -> int:
        return self.original.dropped_links


def with_attributes(span: ReadableSpan, attributes: dict[str, Any]) -> ReadableSpan:
    copy = _Copy(
        name=span.name,
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes=attributes,
        events=span.events,
        links=span.links,
        kind=span.kind,
        status=span.status,
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
    copy.original = span
    return copy
