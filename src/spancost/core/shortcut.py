"""The short way for the usual call: one with nothing below it, in a run with a single instrumentor.

It decides nothing. Where any rule of `once` or `undecided` could apply, or the span is the first of its
kind, it declines and the span goes the long way. It makes no node and no observation either: it leaves a
receipt, from which `Counter.unfold` makes both if a later span has to be compared with the call.
"""

from typing import TYPE_CHECKING, Any, Final

from spancost.core import names
from spancost.core.form import Form, Shape, shape_of
from spancost.core.library import Library
from spancost.core.node import DESCRIBED, OPEN, Node
from spancost.core.once import NEAR
from spancost.core.price import ASSUMED, PRICED, Price
from spancost.core.reader import make_inclusive
from spancost.core.roles import CALL, UNSTATED
from spancost.core.values import Details

if TYPE_CHECKING:
    from spancost.core.run import Run
    from spancost.core.runs import Runs

_MOST_RECEIPTS: Final = 64
_MOST_SHARES: Final = 256
_MOST_PLANS: Final = 1024


class Shortcut:
    __slots__ = ("_ids", "_runs", "_stamp_money", "plans")

    def __init__(self, runs: "Runs") -> None:
        self._runs = runs
        self._ids = runs.counter.by_id
        self._stamp_money = runs.stamp.money
        self.plans: dict[Form | tuple[Form, str], tuple[Any, ...] | None] = {}
        """What all calls share that have one form, or one form and note. Cleared when prices change."""

    def count(
        self, run: "Run", library: Library, role: int, attributes: dict[str, Any],
        span_id: int, parent_id: int, start: int, end: int,
    ) -> bool:  # fmt: skip
        """For a span that ended without an error. False, with nothing changed, if it must go the long way."""
        shape = shape_of(tuple(attributes))
        key: Any
        try:
            parent = run.nodes[parent_id]
            values, keys = attributes, shape.varying
            if (form := shape.forms.get((library, role, shape.words(attributes)))) is None:
                form, values, keys = _parse(shape, library, role, attributes)
            input_key, output_key, read_key, write_key, reasoning_key, total_key, fresh_key, id_key, _ = keys
            tokens_in = values[input_key]
            tokens_out = values[output_key] if output_key else 0
            read = values[read_key] if read_key else 0
            written = values[write_key] if write_key else 0
            response_id = values[id_key] if id_key else None
            bits = tokens_in | tokens_out | read | written  # as in `reader.read`
            key, reasoning = form, 0
            if form.has_quirks or read + written > tokens_in:
                reasoning, total, fresh = (
                    values.get(reasoning_key, 0),
                    values.get(total_key, 0),
                    values.get(fresh_key, 0),
                )
                bits |= reasoning | total | fresh
                tokens_in, tokens_out, reasoning, note = make_inclusive(
                    form, tokens_in, tokens_out, read, written, reasoning, total, fresh
                )
                if note is not None:
                    key = form, note
                    if _may_be_bettered(run, library, parent):
                        return False
            if response_id in self._ids or (shape.has_rare and shape.needs_reading(attributes, written)):
                return False
        except (KeyError, TypeError):
            return False
        plan = self.plans.get(key)
        if plan is None:
            return self._draw_plan(key, start)
        valid_from, valid_until, least_out, bill, inexact, labels, pile = plan
        if not valid_from <= start < valid_until:
            del self.plans[key]
            return False
        receipts = run.receipts
        if (
            not (tokens_in > 1 and tokens_out >= least_out and bits > 0)
            or run.tangled
            or parent.state != OPEN
            or len(receipts) >= _MOST_RECEIPTS
            or (run.caller is not library and not self._admits(run, library))
            or (share := bill(tokens_in, tokens_out, read, written, reasoning, inexact)) is None
        ):
            return False

        if names.COST in attributes:
            attributes[names.REPORTED_COST] = attributes[names.COST]
        attributes.update(labels)
        self._stamp_money(attributes, share)
        if parent.shares is None:
            parent.shares = [share]
        else:
            parent.shares.append(share)
        parent.below |= DESCRIBED
        receipts.append((form, span_id, parent_id, start, end, share, response_id))
        if response_id:
            self._ids[response_id] = run
        pile.append(share)
        if len(pile) > _MOST_SHARES:
            self._runs.output.fold(pile)
        return True

    def _admits(self, run: "Run", library: Library) -> bool:
        """Whether no other span, in this run or in a stray one, could describe this library's call."""
        last = (
            run.receipts[-1][0].library if run.receipts else run.calls[-1].library if run.calls else library
        )
        if last is not library or run.undecided or run.stray or run.closed:
            return False
        run.modelled = True
        if library.watched:
            return run in self._runs.detached and not (self._runs.strays or self._runs.counter.stray_calls)
        run.caller = library  # no need to ask again until the long way is taken in this run
        return True

    def _draw_plan(self, key: Form | tuple[Form, str], start: int) -> bool:
        """Always False: the first call of its kind goes the long way, where any problem is reported."""
        if key in self.plans:
            return False
        if len(self.plans) >= _MOST_PLANS:
            self.plans.clear()
        self.plans[key] = None
        runs = self._runs
        form, note = key if isinstance(key, tuple) else (key, None)
        dialect = form.library.dialect
        if (
            (form.role not in (CALL, UNSTATED) or form.prior or form.cache_hit or form.error_type)
            or (form.has_cost or dialect.after_the_fact or dialect.follows or runs.tag_keys)
            or not (form.has_output or form.is_outputless)
        ):
            return False
        tariff = runs.pricer.tariff(form.route, start)
        if tariff is None or (note is not None and tariff.status != PRICED):
            return False
        status = ASSUMED if note else tariff.status
        price = Price(status, tariff.provider, tariff.model, 0, entry=tariff.entry, note=note or tariff.note)
        inexact = int(status == ASSUMED)
        least_out = 0 if form.is_outputless else 2  # True would pass for 1
        labels, pile = runs.stamp.labels(price), runs.output.pile_for(price)
        self.plans[key] = tariff.start, tariff.end, least_out, tariff.bill, inexact, labels, pile
        return False


def _parse(shape: Shape, library: Library, role: int, attributes: dict[str, Any]) -> tuple[Form, Any, Any]:
    """For a span with usage in text: its form, its fields that vary, and the keys to those."""
    details: Details = {}
    form, fields = shape.read(library, role, attributes, details)
    if details:
        raise KeyError
    values = {str(field): value for field, value in enumerate(fields) if value is not None}
    return form, values, [str(field) if value is not None else "" for field, value in enumerate(fields)]


def _may_be_bettered(run: "Run", library: Library, parent: Node) -> bool:
    """Whether an open span might describe the call with less missing."""
    if any(other is not library for other in run.libraries):
        return True
    return any(node.likely_role() >= UNSTATED for node in (parent, *parent.ancestors(NEAR)))
