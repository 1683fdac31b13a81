"""Decides whether two spans describe one call.

1. Equal response ids are one call, and different ones are two. An id that a library made up proves no
   difference. One instrumentor that gives an id twice, with different input, met a server that reuses ids.
2. Without ids, two spans with equal input are one call if one is the other's ancestor with no tool between
   them, or if they overlap in time, come from different instrumentors and do not name different models.
   An instrumentor describes a call once, which pairs off identical parallel calls.
3. A span without usage joins the call that it encloses, lies within, or that its library reports next.
4. Across traces, the spans must also overlap, have equal counts and come from different instrumentors.
   Without ids, one must be a stray client span and the other from a library that leaves strays.
5. A span that holds usage never joins a call that has none: its money would be lost.
"""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Final

from spancost.core.node import DIRECT_CALL, OPEN, SOME_CALL, Node
from spancost.core.observation import NO_USAGE, Observation
from spancost.core.roles import AGENT, CALL, TOOL
from spancost.core.totals import add_up

NEAR: Final = 32
"""How many levels apart two spans of one call can be."""

_STRAGGLERS: Final = 8
"""Calls are listed roughly as they ended. This many that ended too early stop a search."""

_MADE_UP: Final = re.compile(r"^(aitxt-|aiobj-|lc_|run-)|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
_AROUND_MODEL: Final = re.compile(
    r"^.*/|^([a-z-]+\.)+(?=[a-z])|[-@]\d{4}-?\d\d-?\d\d.*|-latest$|-v\d+:\d+$|\W"
)

_APART, _DIRECT, _THROUGH_TOOL = range(3)


def same_id(seen: Observation, call: Observation) -> bool:
    """Whether a span is the call that has its response id."""
    if call.quality == NO_USAGE and seen.quality != NO_USAGE:
        return False
    repeated = _has_described(seen, call)
    if seen.node.run.trace_id != call.node.run.trace_id:
        return not repeated and same_elsewhere(seen, call)
    if not repeated or seen.quality == NO_USAGE:
        return True
    return seen.usage.input == call.usage.input and (_is_real(seen) or _overlap(seen, call))


def same_elsewhere(seen: Observation, call: Observation) -> bool:
    counts_agree = seen.quality == NO_USAGE or seen.usage[:2] == call.usage[:2]
    return counts_agree and _overlap(seen, call)


def best_match(seen: Observation, calls: Iterable[Observation], across: bool = False) -> Observation | None:
    """The call that a span describes, of `calls` with the latest first. Equal ids are looked up elsewhere."""
    best, best_rank, stragglers = None, None, 0
    has_usage, tokens_in = seen.quality != NO_USAGE, seen.usage.input
    for call in calls:
        if call.end < seen.start:
            stragglers += 1
            if stragglers > _STRAGGLERS:
                break
        if call.role == AGENT and call.node in seen.node.ancestors(NEAR):
            return call  # the agent was billed for it, since it came too late
        if has_usage and (call.usage.input != tokens_in or call.quality == NO_USAGE):
            continue
        if call.form.is_outputless != seen.form.is_outputless:
            continue
        if _is_real(seen) and _is_real(call) and seen.response_id != call.response_id:
            continue
        if across and (call.node.run.trace_id == seen.node.run.trace_id or not same_elsewhere(seen, call)):
            continue
        kinship = _APART if across else _kinship(seen.node, call.node)
        if kinship == _THROUGH_TOOL or (kinship == _APART and not _side_by_side(seen, call)):
            continue
        # Spans that end later can still pair with the later calls, so take the earliest.
        rank = (kinship == _DIRECT, call.usage.output == seen.usage.output, -call.end)
        if best_rank is None or rank > best_rank:
            best, best_rank = call, rank
    return best


def repeats_calls_below(seen: Observation) -> bool:
    """Whether a span only encloses or adds up the calls below it."""
    node = seen.node
    if not node.below & SOME_CALL:
        return False
    if seen.role == AGENT:
        return True
    if seen.quality == NO_USAGE:
        return bool(node.below & DIRECT_CALL) or seen.role != CALL
    below = add_up(node.shares or ())
    if not below.calls or below.tokens_in != seen.usage.input:
        return False
    return seen.role != CALL or (below.calls > 1 and below.tokens_out == seen.usage.output)


def witness(seen: Observation, call: Observation) -> None:
    """Record that a span describes a call, so that its instrumentor's next span looks for another."""
    call.witnesses += (_source(seen),)
    if seen.quality != NO_USAGE and _is_real(seen) and not _is_real(call):
        call.response_id = seen.response_id


def awaits_report(seen: Observation) -> bool:
    """Whether a span is only the request of a stream. The report is a span of no length."""
    return (
        seen.library.dialect.reports_later
        and seen.quality == NO_USAGE
        and not seen.response_id
        and seen.start != seen.end
    )


def _source(seen: Observation) -> str:
    return f"{seen.library.name} request" if awaits_report(seen) else seen.library.name


def _has_described(seen: Observation, call: Observation) -> bool:
    source = _source(seen)
    return source == _source(call) or source in call.witnesses


def _is_real(seen: Observation) -> bool:
    if not seen.response_id or seen.library.dialect.after_the_fact:
        return False
    return _MADE_UP.search(seen.response_id) is None


def _overlap(seen: Observation, call: Observation) -> bool:
    return seen.start <= call.end and call.start <= seen.end


def _side_by_side(seen: Observation, call: Observation) -> bool:
    if _has_described(seen, call) or (seen.quality == NO_USAGE and _has_open_kin(seen.node)):
        return False
    reported = call.start == call.end >= seen.start and call.library is seen.library and awaits_report(seen)
    return reported or (_overlap(seen, call) and _models_agree(seen, call))


def _has_open_kin(node: Node) -> bool:
    """Whether a call's span is open right above or below: a better guess than one that only overlaps."""
    kin = (*islice(node.children or (), NEAR), *node.ancestors(1))
    return any(other.state == OPEN and other.likely_role() == CALL for other in kin)


def _models_agree(seen: Observation, call: Observation) -> bool:
    ours, theirs = _model_stems(seen), _model_stems(call)
    return not ours or not theirs or not ours.isdisjoint(theirs)


def _model_stems(seen: Observation) -> set[str]:
    route = seen.route
    models = {route.request_model, route.response_model} - {route.provider}
    return {_AROUND_MODEL.sub("", model[:256].lower()) for model in models if model}


def _kinship(one: Node, other: Node) -> int:
    for lower, upper in ((other, one), (one, other)):
        between: list[Node] = []
        for node in lower.ancestors(NEAR):
            if node is upper:
                return _THROUGH_TOOL if any(n.likely_role() == TOOL for n in between) else _DIRECT
            between.append(node)
    return _APART
