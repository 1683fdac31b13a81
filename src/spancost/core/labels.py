"""Whose a call is. For each label the first of these wins:

a gateway's virtual key, `spancost.scope`, the call's span, its nearest ancestor, baggage or LangChain's
metadata, the resource.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Final

from spancost.core import keys, names
from spancost.core.call import IDENTITY, NO_LABELS, Labels
from spancost.core.node import Node

_MOST_ANCESTORS: Final = 64
_LONGEST: Final = 256

# Where libraries put what the application passes as metadata.
_METADATA: Final = (
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
    "langfuse.trace.metadata.",
    "langfuse.observation.metadata.",
    "langsmith.metadata.",
)
_METADATA_AS_JSON: Final = "metadata"  # OpenInference's
_LONGEST_JSON: Final = 16_384
_CONVERSATION: Final = "gen_ai.conversation.id"
AGENT_NAME: Final = "gen_ai.agent.name"


def _in_metadata(*words: str) -> tuple[str, ...]:
    return tuple(prefix + word for word in words for prefix in _METADATA)


# Where a span has several spellings of a label, the first wins.
_SPELLINGS: Final = {
    "session": (
        "session.id",
        "langfuse.session.id",
        *_in_metadata("session_id", "sessionId", "thread_id"),
        _CONVERSATION,
        "group_id",
    ),
    "user": (
        "user.id",
        "enduser.id",
        "langfuse.user.id",
        *_in_metadata("user_id", "userId"),
        "gen_ai.request.user",
        "llm.user",
    ),
    "agent": (
        AGENT_NAME,
        "agent.name",
        "agent_name",
        *_in_metadata("lc_agent_name"),
        "ai.telemetry.functionId",
    ),
    "service": ("service.name",),
    "environment": ("deployment.environment.name", "deployment.environment", "langfuse.environment"),
}
_VIRTUAL_KEY: Final = {
    label: tuple(
        f"{prefix}user_api_key_{word}" for word in words for prefix in ("metadata.", "litellm.metadata.")
    )
    for label, words in (
        ("team", ("team_alias", "team_id")),
        ("key", ("alias", "hash")),
        ("user", ("end_user_id",)),
    )
}
_KEY_SPELLINGS: Final = frozenset(key for spellings in _VIRTUAL_KEY.values() for key in spellings)

_NO_VALUE: Final = re.compile(
    r"|none|null|unknown_service.*|\W*redacted\W*|\[scrubbed.*", re.IGNORECASE | re.DOTALL
)
_UUID: Final = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Labeller:
    def __init__(self, tags: Sequence[str]) -> None:
        self._spellings = {
            **{tag: (tag, *_in_metadata(tag)) for tag in tags},
            **{label: (*_SPELLINGS[label], *((label,) if label in tags else ())) for label in IDENTITY},
        }
        self._ranks = {
            key: (rank, label)
            for label, spellings in self._spellings.items()
            for rank, key in enumerate(spellings)
        }
        self._kept = {*self._ranks, *_KEY_SPELLINGS, *keys.KIND_KEYS}

    def keep(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """What must outlive a span for the labels of calls below it."""
        return self._in_json(attributes) | {
            key: attributes[key] for key in tuple(attributes) if key in self._kept or key.startswith(_OURS)
        }

    def from_metadata(self, metadata: Mapping[str, Any]) -> dict[str, str]:
        """The attributes for a span that starts where a framework has this metadata."""
        spelled = {f"{_METADATA[0]}{key}": value for key, value in metadata.items()}
        return {names.METADATA + label: value for label, _, value in reversed([*self._read(spelled)])}

    def labels(self, spans: Sequence[Node], resource: Mapping[str, Any]) -> Labels:
        """For a call that `spans` describe, the one that carries it first."""
        scoped: dict[str, str] = {}
        found: dict[str, str] = {}
        carried: dict[str, str] = {}
        made_up = None
        for node in lineage(spans):
            # A copy, since an open span may be written to meanwhile.
            attributes = self._in_json(node.attributes) | node.attributes
            for key in attributes:
                if key.startswith(_OURS) and (value := _text(attributes[key])):
                    where = scoped if key.startswith(names.SCOPE) else carried
                    where.setdefault(key.split(".", 2)[2], value)
            for label, key, value in self._read(attributes):
                if key == _CONVERSATION and node.library.dialect.invents_session and _UUID.fullmatch(value):
                    made_up = value  # each sub-agent makes up its own, so the outermost is the run's
                elif value != "default" or label not in ("service", "environment"):
                    found.setdefault(label, value)
        labels = {label: value for label, _, value in reversed([*self._read(resource)])}
        if made_up:
            labels.setdefault("session", made_up)
        for key, value in carried.items():
            labels[self._ranks.get(key, (0, key))[1]] = value
        labels |= found | scoped
        for node in reversed(spans):
            labels |= key_labels(node.attributes)
        return labels

    def _in_json(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """The labels in metadata that is one JSON object, under keys that `_read` knows."""
        text = attributes.get(_METADATA_AS_JSON)
        if not (isinstance(text, str) and text.startswith("{") and len(text) <= _LONGEST_JSON):
            return {}
        try:
            metadata = json.loads(text)
        except (ValueError, RecursionError):
            return {}
        return {
            key: value for word, value in metadata.items() if (key := _METADATA[-1] + word) in self._ranks
        }

    def _read(self, attributes: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
        for key in sorted(self._ranks.keys() & attributes.keys(), key=self._ranks.__getitem__):
            if value := _text(attributes[key]):
                yield self._ranks[key][1], key, value


_OURS: Final = (names.SCOPE, names.BAGGAGE, names.METADATA)


def key_labels(attributes: Mapping[str, Any]) -> Labels:
    """What a LiteLLM gateway's virtual key says. Its client library writes the same keys, empty."""
    if _KEY_SPELLINGS.isdisjoint(attributes):
        return NO_LABELS
    values = {
        label: [*filter(None, (_text(attributes.get(key)) for key in spellings))]
        for label, spellings in _VIRTUAL_KEY.items()
    }
    if not (values["key"] or values["team"]):
        return NO_LABELS
    return {label: found[0] for label, found in values.items() if found}


def lineage(spans: Sequence[Node]) -> Iterator[Node]:
    yield from spans
    for span in spans:
        yield from span.ancestors(_MOST_ANCESTORS)
    yield from (spans[0].root,) if spans[0].root else islice(spans[0].run.roots, 1)


def _text(value: object) -> str | None:
    """None for a value that is empty, or that a library has scrubbed."""
    if not isinstance(value, str | int | float):
        return None
    text = str(value)[:_LONGEST].strip('"')
    return None if _NO_VALUE.fullmatch(text) else text
