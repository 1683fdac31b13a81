"""Reads an `Observation` from a span's attributes, in any dialect."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final

from spancost.core import keys
from spancost.core.dialects import LITELLM
from spancost.core.keys import KEYS, TYPES, Text
from spancost.core.library import first_gap, library_of
from spancost.core.observation import FULL, NO_USAGE, PARTIAL, Observation
from spancost.core.price import ASSUMED, FAILED, INVALID_USAGE, MISSING_USAGE
from spancost.core.roles import AGENT, CALL, UNSTATED
from spancost.core.usage import Route, Usage
from spancost.core.values import Details, add_detail, coerce, read_text

if TYPE_CHECKING:
    from spancost.core.node import Node

MAX_TOKENS: Final = 2**40 - 1

_NOTHING: Final = Usage()
_BLANK: Final[list[Any]] = [None] * len(TYPES)
_PLACES: Final = {key: (place, TYPES[place]) for key, place in KEYS.items() if type(place) is int}
_RARE: Final = {key: target for key, target in KEYS.items() if key not in _PLACES}
_RARE_KEYS: Final = frozenset(_RARE)
_MAYBE_ANSWERED: Final = re.compile(r"(?<!connect)time.?out|timed out|cancel|GeneratorExit", re.IGNORECASE)
_new: Final = tuple.__new__  # half the time of a named tuple's own constructor


def read(node: "Node", role: int) -> Observation | None:
    """None if the span turns out to describe no call."""
    attributes = node.attributes
    fields = _BLANK.copy()
    for key in attributes:
        if key in _PLACES:
            place, kind = _PLACES[key]
            value = attributes[key]
            if type(value) is not kind:
                value = coerce(kind, value)
            if value or fields[place] is None:
                fields[place] = value
    library = node.library
    details: Details = {}
    if not _RARE_KEYS.isdisjoint(attributes):
        _read_rare(attributes, _RARE, fields, details)
    (
        tokens_in,
        tokens_out,
        old_in,
        old_out,
        fresh_in,
        cache_read,
        cache_write,
        reasoning,
        total,
        port,
        _,
        provider,
        old_provider,
        request_model,
        response_model,
        other_model,
        address,
        response_id,
        served_tier,
        requested_tier,
        speed,
        _,
        litellm_call,
        prior,
        streamed,
        cache_hit,
        finished,
        stated_usd,
    ) = fields
    if tokens_in is None:
        tokens_in = fresh_in if old_in is None else old_in
    if tokens_out is None:
        tokens_out = old_out
    provider = provider or old_provider
    if not response_model:
        response_model = other_model
        if not (response_model or request_model):
            _read_rare(attributes, keys.MODEL_TEXTS, fields, details)
            request_model = fields[keys.OTHER_MODEL]
    if cache_write and "output.value" in attributes and "cache_write_1h_tokens" not in details:
        _read_rare(attributes, keys.LIFETIME_TEXTS, fields, details)
    if litellm_call:  # LiteLLM may write onto the application's own span
        if library.dialect is not LITELLM:
            library = library_of("litellm", None)
        if role == UNSTATED:
            role = CALL
    elif role == UNSTATED and library.dialect.client and request_model:
        role = CALL
    if role != CALL and not prior:
        if not (tokens_in or tokens_out or (total and role == UNSTATED)):
            if role == AGENT or not (provider and request_model) or "gen_ai.operation.name" in attributes:
                return None
        elif not (request_model or response_model):
            role = AGENT

    seen = Observation()
    seen.node = node
    seen.library = library
    seen.role = role
    seen.start = node.start - library.dialect.follows
    seen.end, error = node.outcome()
    seen.route = _new(
        Route, (provider, request_model, response_model, address, port, served_tier or requested_tier, speed)
    )
    seen.response_id = None if cache_hit else response_id
    seen.stated_usd = stated_usd
    seen.cache_hit = cache_hit is True
    seen.prior = prior
    seen.witnesses = ()
    seen.usage = _NOTHING
    seen.quality = NO_USAGE

    if not (tokens_in or tokens_out or cache_read or cache_write or details):
        _explain_absence(seen, fields, error)
        return seen

    note = None
    if tokens_out is None:
        if total and tokens_in and total > tokens_in and not (cache_read or cache_write):
            tokens_out = total - tokens_in
        else:
            tokens_out = 0
            if tokens_in and not _is_embedding(seen):
                note = "the span has no output count, so only input is priced; read the stream to its end"
    elif error is not None and streamed and not finished:
        note = "the stream broke off, so the output count is too low"
    if not tokens_in:
        tokens_in = 0
        if not (cache_read or cache_write) and tokens_out:
            note = "the span has no input count, so only output is priced"
    cache_read = cache_read or 0
    cache_write = cache_write or 0
    reasoning = reasoning or 0
    # A negative count makes the whole of this negative.
    if not 0 <= tokens_in | tokens_out | cache_read | cache_write | reasoning <= MAX_TOKENS or (
        details and not all(0 < count <= MAX_TOKENS for count in details.values())
    ):
        seen.status = INVALID_USAGE
        seen.note = "a token count is negative, too large or no whole number; check the instrumentation"
        return seen

    # The counts are believed where they show what is left out. Otherwise the dialect is.
    quirks = library.quirks(provider) if library.known else None
    if cached := cache_read + cache_write:
        if fresh_in is not None:
            beside = tokens_in == fresh_in
        else:
            beside = (
                cached > tokens_in
                or total == tokens_in + cached + tokens_out
                or (quirks is not None and quirks.input_leaves_out_cache)
            )
        if beside:
            tokens_in += cached
    unexplained = total - tokens_in - tokens_out if total else 0
    if reasoning:
        if (
            reasoning > tokens_out
            or unexplained == reasoning
            or (quirks and quirks.output_leaves_out_reasoning)
        ):
            tokens_out += reasoning
    elif unexplained > 0:
        if "gemini" in f"{request_model} {response_model}".lower():  # only its total shows its thinking
            tokens_out += unexplained
            reasoning = unexplained
        elif note is None:
            note = "the total count is more than input and output, and the rest is not priced"
    if note is None and quirks is not None and (gap := first_gap(quirks.gaps, fields, attributes, tokens_in)):
        note = f"{gap.problem}; {gap.fix}"

    seen.usage = _new(Usage, (tokens_in, tokens_out, cache_read, cache_write, reasoning, details or None))
    seen.note = note
    if note is None or prior:  # whoever priced a call first owns it
        seen.quality = FULL
        seen.status = None
    else:
        seen.quality = PARTIAL
        seen.status = ASSUMED
    return seen


def _read_rare(
    attributes: dict[str, Any], table: Mapping[str, Any], fields: list[Any], details: Details
) -> None:
    for key in sorted(table.keys() & attributes.keys()):
        if type(target := table[key]) is Text:
            read_text(target, attributes[key], fields, details)
        elif value := attributes[key]:
            add_detail(details, target, value)


def _is_embedding(seen: Observation) -> bool:
    """Whether the call is of a kind that has no output."""
    attributes = seen.node.attributes
    kinds = (attributes.get(key) for key in keys.KIND_KEYS)
    words = f"{seen.route.request_model} {seen.route.response_model} {' '.join(map(str, kinds))}".lower()
    return "embed" in words or "rerank" in words


def _explain_absence(seen: Observation, fields: list[Any], error: str | None) -> None:
    """A refused request costs nothing. Anything else was probably billed, for an unknown amount."""
    seen.status = MISSING_USAGE
    error_type, http_status = fields[keys.ERROR_TYPE], fields[keys.HTTP_STATUS] or 0
    if error is None and not error_type:
        if fields[keys.TOTAL]:
            seen.note = "the span has only a total count; record input and output tokens"
        else:
            seen.note = f"the span has no token counts; for a stream, {seen.library.dialect.stream_fix}"
        return
    answered = http_status == 200 or (seen.response_id and not seen.library.dialect.after_the_fact)
    if (http_status < 400 and answered) or _MAYBE_ANSWERED.search(f"{error_type} {(error or '')[:200]}"):
        seen.note = "the call broke off or timed out before its usage came, and may have been billed"
    else:
        seen.status = FAILED
        seen.note = "the provider refused the request"
