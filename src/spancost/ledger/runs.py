"""Questions about whole runs. A run is in the period in which its first call started."""

import math
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, Select, func, select

from spancost.core.call import CHARGE
from spancost.ledger.keys import Where, conditions
from spancost.ledger.periods import Period, moment_of
from spancost.ledger.row import Row
from spancost.ledger.schema import MICRO, calls, run_ends, run_totals
from spancost.ledger.store import rows_from
from spancost.ledger.sums import Spend, cost_halves, cost_in_micros, summed, to_decimal


class Run(NamedTuple):
    trace_id: str
    name: str | None
    """None until the run has ended, as is `failed`."""
    failed: bool | None
    session: str | None
    start: datetime
    seconds: float
    """From the start of its first call to the end of its last."""
    spend: Spend


class RunStats(NamedTuple):
    runs: int
    incomplete_runs: int
    """Those with an unpriced call. Their costs are not known, and so are not in the three below."""
    mean: Decimal | None
    p50: Decimal | None
    p95: Decimal | None
    calls_per_run: float | None
    failed_runs: int
    failed: Spend


class Step(NamedTuple):
    number: int
    trace_id: str | None
    span_id: str | None
    start: datetime
    seconds: float
    provider: str | None
    model: str | None
    status: str
    note: str | None
    price: str | None
    """Which price entry, and which version of the price book."""
    tool: str | None
    labels: dict[str, str]
    context_growth: int | None
    """Its input tokens less those of its agent's call before. None for an agent's first call."""
    spend: Spend


def run_stats(connection: Connection, period: Period, where: Where) -> RunStats:
    chosen = _chosen(period, where)
    micros, picos = cost_halves(run_totals.c)
    query = select(micros, picos, run_totals.c.calls, run_totals.c.unpriced_calls).where(*chosen)
    costs: list[int] = []
    runs = all_calls = 0
    # One pass and a sort here are several times as fast as having the database sort for each percentile.
    for micro, pico, count, unpriced in connection.execute(query.execution_options(yield_per=10_000)):
        runs += 1
        all_calls += count
        if not unpriced:
            costs.append(micro * MICRO + pico)
    costs.sort()

    def percentile(percent: int) -> Decimal | None:
        """By nearest rank, so it is what some run really cost."""
        return to_decimal(costs[math.ceil(len(costs) * percent / 100) - 1]) if costs else None

    has_failed = run_totals.c.run_id.in_(select(run_ends.c.run_id).where(run_ends.c.failed))
    of_failed = select(func.count().label("runs"), *summed(run_totals)).where(*chosen, has_failed)
    failed = connection.execute(of_failed).mappings().one()
    return RunStats(
        runs,
        runs - len(costs),
        to_decimal(round(Fraction(sum(costs), len(costs)))) if costs else None,
        percentile(50),
        percentile(95),
        all_calls / runs if runs else None,
        failed["runs"],
        Spend.of(failed),
    )


def dearest_runs(
    connection: Connection, period: Period, where: Where, zone: ZoneInfo, limit: int
) -> list[Run]:
    order = (cost_in_micros(run_totals.c).desc(), run_totals.c.run_id)
    top = select(run_totals.c.run_id).where(*_chosen(period, where)).order_by(*order).limit(limit)
    return _runs(connection, _with_ends(run_totals.c.run_id.in_(top.correlate(None))).order_by(*order), zone)


def rounds_of(connection: Connection, session: str, zone: ZoneInfo) -> list[Run]:
    query = _with_ends(_has_call({"session": session}))
    return _runs(connection, query.order_by(run_totals.c.start_ns, run_totals.c.run_id), zone)


def steps_of(connection: Connection, run_id: str, zone: ZoneInfo) -> list[Step]:
    # Numbered afresh, since each process that took part in a run counts its own steps from one.
    query = select(calls).where(calls.c.run_id == run_id).order_by(calls.c.start_ns, calls.c.step, calls.c.id)
    steps = []
    contexts: dict[tuple[str | None, ...], int] = {}
    for number, row in enumerate(rows_from(connection, connection.execute(query).mappings()), 1):
        growth = None
        if row.has_usage and row.source != CHARGE:
            whose = row.labels.get("agent"), row.labels.get("purpose")
            growth = row.usage.input - contexts[whose] if whose in contexts else None
            contexts[whose] = row.usage.input
        price = row.price
        steps.append(
            Step(
                number,
                row.trace_id,
                row.span_id,
                moment_of(row.start, zone),
                (row.end - row.start) / 1e9,
                price.provider or None,
                price.model or None,
                price.status,
                price.note,
                price.entry,
                row.tool,
                dict(row.labels),
                growth,
                spend_of(row),
            )
        )
    return steps


def spend_of(row: Row) -> Spend:
    price = row.price
    return Spend(1, int(price.cost is None), *row.usage[:5], (*price.tiers, price.savings))


def _chosen(period: Period, where: Where) -> Sequence[ColumnElement[bool]]:
    within = (run_totals.c.start_ns >= period.since, run_totals.c.start_ns < period.until)
    return (*within, _has_call(where, calls.c.start_ns >= period.since)) if where else within


def _has_call(where: Where, *more: ColumnElement[bool]) -> ColumnElement[bool]:
    return run_totals.c.run_id.in_(select(calls.c.run_id).where(*conditions(calls, where), *more))


def _with_ends(condition: ColumnElement[bool]) -> Select[Any]:
    # The empty text keeps the database from walking the index of all sessions to find the least.
    session = select(func.min(calls.c.session_id + "")).where(calls.c.run_id == run_totals.c.run_id)
    return (
        select(run_totals, run_ends.c.name, run_ends.c.failed, session.scalar_subquery().label("session"))
        .outerjoin_from(run_totals, run_ends, run_ends.c.run_id == run_totals.c.run_id)
        .where(condition)
    )


def _runs(connection: Connection, query: Select[Any], zone: ZoneInfo) -> list[Run]:
    return [
        Run(
            record["run_id"],
            record["name"],
            record["failed"],
            record["session"],
            moment_of(record["start_ns"], zone),
            (record["end_ns"] - record["start_ns"]) / 1e9,
            Spend.of(record),
        )
        for record in connection.execute(query).mappings()
    ]
