"""Settles what each span is: the carrier of a call, which is priced and emitted, a duplicate, or a failure."""

from collections import deque
from collections.abc import Sequence
from typing import Any, Final

from spancost.core import names
from spancost.core.call import Call, Output
from spancost.core.node import DIRECT_CALL, HELD, RELEASED, SOME_CALL, Node
from spancost.core.observation import FULL, NO_USAGE, Observation
from spancost.core.once import NEAR, awaits_report, best_match, repeats_calls_below, same_id, witness
from spancost.core.price import ASSUMED, DUPLICATE, FAILED, FREE, PRICED, REPORTED, Price, Pricer
from spancost.core.recent import Recent
from spancost.core.roles import AGENT
from spancost.core.stamp import Stamp
from spancost.core.totals import Totals

REMEMBERED_CALLS: Final = 2048
"""How many calls back a duplicate is looked for."""

_DESCRIBED: Final = SOME_CALL | DIRECT_CALL
_new: Final = tuple.__new__


class Counter:
    def __init__(self, pricer: Pricer, stamp: Stamp, output: Output, tag_keys: Sequence[str]) -> None:
        self._pricer = pricer
        self._stamp = stamp
        self._output = output
        self._tag_keys = tag_keys
        self._by_id: Recent[str, Observation] = Recent(REMEMBERED_CALLS)
        self._framework_calls: deque[Observation] = deque(maxlen=REMEMBERED_CALLS)
        self.stray_calls: deque[Observation] = deque(maxlen=REMEMBERED_CALLS)

    def count(self, seen: Observation) -> bool:
        """True if the span carries its call."""
        node = seen.node
        run = node.run
        attributes = node.attributes if node.state == HELD else {}
        up = node.up if node.state == HELD else node.unreleased_above()
        if (seen.quality != FULL or seen.prior) and self._is_no_call(seen, attributes):
            return False
        if up is not None:
            up.below |= _DESCRIBED
        if seen.prior == DUPLICATE:
            return False

        first = self.find(seen)
        if first is not None:
            witness(seen, first)
            if seen.response_id:
                self._by_id.put(seen.response_id, first)
            # A call that another trace counted still belongs in this run's total, unless this is a stray.
            if first.node.run.trace_id == run.trace_id or run.stray:
                self._mark_duplicate(seen, attributes, "another span carries this call", first.node.span_id)
                return False
        elif node.below and repeats_calls_below(seen):
            self._mark_duplicate(seen, attributes, "the calls below it carry its usage")
            return False

        if seen.prior:
            price = self._stamp.earlier_price(attributes, seen.prior)
        else:
            price = self._price(seen)
            self._stamp.price(attributes, price)
            if run.closed if node.root is None else node.root.state == RELEASED:
                attributes[names.LATE] = True
            if first is None:
                tags = self._tags(node) if self._tag_keys else ()
                self._output.add_call(
                    _new(Call, (run.trace_id, node.span_id, seen.route, seen.usage, price, tags))
                )
            else:
                attributes[names.DUPLICATE_OF] = f"{first.node.span_id:016x}"

        # A span gets totals of its own only as a root, or with something below it.
        holder = node if node.state == HELD and (up is None or node.children or node.below) else up
        if holder is not None:
            if holder.totals is None:
                holder.totals = Totals()
            holder.totals.add_call(seen.usage, price)

        if node.children:
            run.tangled = True
        if run.calls is None:
            run.calls = deque(maxlen=REMEMBERED_CALLS)
        run.calls.append(seen)
        if seen.response_id:
            self._by_id.put(seen.response_id, seen)
        if seen.library.dialect.detached:
            self._framework_calls.append(seen)
        return True

    def find(self, seen: Observation) -> Observation | None:
        """The call, already counted, that a span describes."""
        node = seen.node
        run = node.run
        if seen.role == AGENT and node.below:
            return None
        if seen.response_id:
            first = self._by_id.get(seen.response_id)
            if first is not None and same_id(seen, first):
                return first
        if calls := run.calls:
            if calls[-1].library is not seen.library or seen.quality == NO_USAGE:
                run.tangled = True
            if (run.tangled or node.below) and (first := best_match(seen, reversed(calls))):
                return first
        if run.stray and (first := best_match(seen, reversed(self._framework_calls), across=True)):
            return first
        if self.stray_calls and (seen.library.dialect.detached or seen.library.dialect.follows):
            return best_match(seen, reversed(self.stray_calls), across=True)
        return None

    def provisional(self, seen: Observation) -> None:
        """Give its likeliest status to a span without usage that must leave before it is settled."""
        node = seen.node
        if node.up is not None:
            node.up.below |= _DESCRIBED
        if awaits_report(seen):
            self._stamp.duplicate(node.attributes, "its library reports this call on a later span")
        elif not seen.prior:
            self._stamp.price(node.attributes, self._price(seen))

    def _is_no_call(self, seen: Observation, attributes: dict[str, Any]) -> bool:
        if seen.prior:
            return seen.prior == FAILED
        if seen.status != FAILED or seen.node.below & DIRECT_CALL:
            return False
        self._stamp.price(attributes, Price(FAILED, "", "", note=seen.note))
        return True

    def _mark_duplicate(
        self, seen: Observation, attributes: dict[str, Any], note: str, carrier: int | None = None
    ) -> None:
        if seen.prior:
            seen.node.run.demoted = True
        self._stamp.duplicate(attributes, note, carrier)

    def _price(self, seen: Observation) -> Price:
        stated = seen.stated_usd
        if stated is not None and seen.library.dialect.estimates_cost:
            stated = None
        price = self._pricer.price(seen.route, seen.usage, seen.node.start, stated, seen.cache_hit)
        if seen.status is None or price.status in (REPORTED, FREE):
            return price
        if seen.quality == NO_USAGE:
            return Price(seen.status, price.provider, price.model, note=seen.note)
        if price.status == PRICED:
            return price._replace(status=ASSUMED, note=seen.note)
        if price.status == ASSUMED:
            return price._replace(note=f"{seen.note}. Also, {price.note}")
        return price

    def _tags(self, node: Node) -> tuple[str | None, ...]:
        """Each tag from the span itself, else its nearest ancestor, else the resource."""
        places = [node.attributes, *(above.attributes for above in node.ancestors(NEAR))]
        places += [root.attributes for root in ((node.root,) if node.root else node.run.roots)]
        resource = node.resource()
        values = (
            next((value for place in places if (value := place.get(key)) is not None), resource.get(key))
            for key in self._tag_keys
        )
        return tuple(None if value is None else str(value) for value in values)
