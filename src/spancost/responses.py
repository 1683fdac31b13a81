"""Reads a provider's response into the attributes that a span for its call would have."""

import re
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

from pydantic.alias_generators import to_camel

from spancost.core.keys import RECORDED_DETAILS
from spancost.prices.catalog import PROVIDERS


class _Shape(NamedTuple):
    """One kind of response, known by a key in its usage, and genai-prices' extractor for it."""

    usage_key: str
    extractor: tuple[str, str]
    operation: str
    provider: str | None
    """None where other vendors answer in the same shape, so that the model's name must decide."""


_SHAPES: Final = (
    _Shape("promptTokenCount", ("google", "default"), "generate_content", "gcp.gemini"),
    _Shape("inputTokens", ("aws", "default"), "chat", "aws.bedrock"),
    _Shape("completion_tokens", ("openai", "chat"), "chat", None),
    _Shape("prompt_tokens", ("openai", "embeddings"), "embeddings", None),
    _Shape("input_tokens_details", ("openai", "responses"), "chat", None),
    _Shape("input_tokens", ("anthropic", "default"), "chat", None),
)
_RESELLERS: Final = {"msg_bdrk_": "aws.bedrock", "msg_vrtx_": "gcp.vertex_ai", "gen-": "openrouter"}
_KEYS: Final = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_write.input_tokens",
    "output_reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
    **RECORDED_DETAILS,
}
_WANTED: Final = re.compile(
    "id|model|usage|usage_?metadata|model_?version|response_?id|service_?tier", re.IGNORECASE
)


def response_attributes(
    response: object, model: str | None = None, provider: str | None = None
) -> dict[str, Any]:
    """`response` is an object or a dict. Where its usage cannot be read, the attributes have no counts."""
    body = _body(response)
    usage = body.get("usage") or body.get("usageMetadata")
    usage = usage if isinstance(usage, Mapping) else {}
    shape = next((shape for shape in _SHAPES if shape.usage_key in usage), None)
    response_id = body.get("id") or body.get("responseId")
    response_model = body.get("model") or body.get("modelVersion")
    reseller = next((name for start, name in _RESELLERS.items() if str(response_id).startswith(start)), None)
    operation = shape.operation if shape else "chat"
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": provider or reseller or (shape and shape.provider),
        "gen_ai.request.model": model or response_model,
        "gen_ai.response.model": response_model,
        "gen_ai.response.id": response_id,
        "openai.response.service_tier": body.get("service_tier"),
        "anthropic.response.service_tier": usage.get("service_tier"),
        "anthropic.response.speed": usage.get("speed"),
        "gen_ai.usage.total_tokens": usage.get("total_tokens"),
        "gen_ai.usage.cost": usage.get("cost"),
        **(_counts(shape, body) if shape else {}),
    }
    return {key: value for key, value in attributes.items() if isinstance(value, str | int | float)}


def _body(response: object) -> dict[str, Any]:
    """The few fields that matter, spelled as on the wire. Content is never touched."""
    fields = response if isinstance(response, Mapping) else getattr(response, "__dict__", {})
    fields = {**fields, **(getattr(response, "model_extra", None) or {})}
    body = {key: value for key, value in fields.items() if isinstance(key, str) and _WANTED.fullmatch(key)}
    return _plain(body, camel="usage_metadata" in body)  # type: ignore[no-any-return]


def _plain(value: Any, camel: bool) -> Any:
    """Gemini's client spells in snake case what its API spells in camel case."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json", warnings=False)
    if isinstance(value, Mapping):
        items = ((key, item) for key, item in value.items() if item is not None)
        return {to_camel(key) if camel else key: _plain(item, camel) for key, item in items}
    return [_plain(item, camel) for item in value] if isinstance(value, list) else value


def _counts(shape: _Shape, body: dict[str, Any]) -> dict[str, Any]:
    provider, flavor = shape.extractor
    try:
        _, usage = PROVIDERS[provider].extract_usage(body, api_flavor=flavor)
    except (ValueError, TypeError):
        return {}
    return {key: count for unit, key in _KEYS.items() if (count := vars(usage).get(unit)) is not None}
