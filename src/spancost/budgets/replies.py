"""Finds the id, the model and the usage in the body of a reply, whole or streamed."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any


def read_reply(content: bytes) -> dict[str, Any]:
    """As the API would have answered without streaming. A stream that was cut short has no usage."""
    if content.lstrip().startswith(b"{"):
        return _object(content)
    if content.startswith(b"\0"):
        events = [*_bedrock_events(content)]
    else:
        events = [line[5:] for line in content.splitlines() if line.startswith(b"data:")]
    reply: dict[str, Any] = {}
    usage: dict[str, Any] = {}
    is_final = False
    for data in (*events[:1], *(data for data in events[1:] if b'"usage"' in data)):
        event = _object(data)
        inner = event.get("response") or event.get("message")
        body = inner if isinstance(inner, dict) else event
        reply |= {key: value for key, value in body.items() if value}
        if isinstance(counts := body.get("usage"), dict):
            # Anthropic's first event has the input, and its last has what has changed.
            usage |= {key: count for key, count in counts.items() if count is not None}
            is_final = event.get("type") != "message_start"
    return reply | {"usage": usage if is_final else None}


def _bedrock_events(content: bytes) -> Iterator[bytes]:
    """Each of AWS's frames is its length, that of its headers, a checksum, headers, JSON and a checksum."""
    start = 0
    while 16 <= (length := int.from_bytes(content[start : start + 4])) <= len(content) - start:
        payload = start + 12 + int.from_bytes(content[start + 4 : start + 8])
        start += length
        with suppress(KeyError, TypeError, ValueError):
            yield base64.b64decode(_object(content[payload : start - 4])["bytes"])


def _object(text: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {}
