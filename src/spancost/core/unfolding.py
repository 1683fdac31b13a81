"""Takes into the core a trace that an input has so far handled the short way."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from spancost.core.form import Form
from spancost.core.library import library_of
from spancost.core.node import PAST_TOOL, RELEASED, Node
from spancost.core.observation import FULL, Observation
from spancost.core.reader import usable_id
from spancost.core.roles import TOOL
from spancost.core.totals import Share
from spancost.core.usage import Usage

if TYPE_CHECKING:
    from spancost.core.run import Run

Ids = Sequence[Any]
"""A trace id, a span id, and whether that span is remote."""

Receipt = tuple[Ids, Ids, int, tuple[Form, int, int, Share, Any] | None]
"""An ended span's ids, its parent's and its role, and for a call its form, times, share and response id."""


class Folded(Protocol):
    def unfold(self) -> "Run": ...


def restore(run: "Run", opened: Sequence[tuple[Node, Ids | None]], receipts: Sequence[Receipt]) -> None:
    """Give a new run its open spans, oldest first with their parents, and those that have ended."""
    runs = run.runs
    ended = {ids[1]: Node(ids[1], 0, library_of("", None), {}) for ids, _, _, _ in receipts}
    parents = {**ended, **{node.span_id: node for node, _ in opened}}
    for ids, parent, role, _ in receipts:
        node = run.nodes[ids[1]] = ended[ids[1]]
        node.run, node.state, node.role = run, RELEASED, role
        node.parent = node.up = parents.get(parent[1])
        node.root = opened[0][0] if opened else None
    for node, above in opened:
        runs.start(
            node, run.trace_id, None if above is None else above[1], above is not None and above[2], None
        )
    runs.until_sweep -= len(receipts)
    for ids, _, _, call in receipts:
        if call is not None:
            run.modelled = True
            _restore_call(ended[ids[1]], *call)


def _restore_call(node: Node, form: Form, start: int, end: int, share: Share, response_id: object) -> None:
    seen = Observation()
    seen.node, seen.form, seen.library, seen.role = node, form, form.library, form.role
    seen.start, seen.end, seen.response_id = start, end, usable_id(response_id)
    seen.usage, seen.quality, seen.witnesses = Usage._make((*share[5:9], 0, None)), FULL, ()
    seen.stands_in = False
    node.run.runs.counter.remember(seen)
    below, above = form.below, node.parent
    while above is not None and above.state == RELEASED:
        below, above = below & PAST_TOOL if above.role == TOOL else below, above.parent
    if above is not None:
        above.below |= below
