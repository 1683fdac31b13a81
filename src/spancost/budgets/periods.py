"""When money stops counting against a budget. Times are seconds since 1970."""

from calendar import monthrange
from datetime import date, datetime, time, timedelta
from math import ceil, inf
from typing import Final
from zoneinfo import ZoneInfo

from spancost.config.budgets import WEEKDAYS, Budget

_SLICES: Final = 60
"""A window is kept in this many parts, so money counts for up to one part longer than the window."""


def expiry(budget: Budget, zone: ZoneInfo | None, now: float) -> float:
    """For money that is spent now."""
    if budget.window:
        seconds = budget.window.total_seconds()
        return (ceil(now * _SLICES / seconds) + _SLICES) * seconds / _SLICES
    if not budget.period:
        return inf
    # Where clocks skip or repeat midnight, this gives the first instant of the day.
    day = datetime.fromtimestamp(now, zone).date()
    while not (
        _begins_period(budget, day) and (end := datetime.combine(day, time(), zone).timestamp()) > now
    ):
        day += timedelta(days=1)
    return end


def _begins_period(budget: Budget, day: date) -> bool:
    if budget.period == "week":
        return WEEKDAYS[day.weekday()] == (budget.reset_day or WEEKDAYS[0])
    if budget.period == "month":
        return day.day == min(int(budget.reset_day or 1), monthrange(day.year, day.month)[1])
    return True
