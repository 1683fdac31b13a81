"""What is said of a budget, and the thread that takes it to callbacks and the webhook."""

import logging
import threading
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from math import inf
from typing import Final, NamedTuple

from spancost.budgets.callbacks import Callbacks
from spancost.budgets.money import to_amount
from spancost.budgets.pool import Pool
from spancost.config import Config
from spancost.config.keys import Currency
from spancost.outputs.console import amount_text, plain_text

_MOST_WAITING: Final = 1000

_log = logging.getLogger("spancost")


class Alert(NamedTuple):
    """A budget reached one of its thresholds, or refused a call. Amounts are in `currency`."""

    budget: str
    per: str
    whose: str | None
    """The session, the user or the tag's value, or a run's trace id."""
    action: str
    percent: Decimal
    limit: Decimal
    spent: Decimal
    currency: str
    resets_at: datetime | None
    message: str


callbacks: Final[Callbacks[Alert]] = Callbacks("on_alert")


def describe(pool: Pool, currency: Currency, level: int, resets: float, event: str | None = None) -> Alert:
    """`event` says what happened, if not that the mark at `level` was reached."""
    budget = pool.rule.budget
    percent, spent = pool.rule.percents[level - 1], to_amount(pool.spent, currency)
    whose = (f"{pool.whose:032x}" if isinstance(pool.whose, int) else pool.whose) if pool.whose else None
    resets_at = None if resets == inf else datetime.fromtimestamp(resets, UTC)

    def text(amount: Decimal) -> str:
        return amount_text(float(amount), currency.code)

    held = pool.reserved + pool.elsewhere
    message = (
        f"Budget '{budget.name}'"
        + (f" for {'run' if isinstance(pool.whose, int) else budget.per} {whose}" if whose else "")
        + f" {event or ('has reached its limit' if percent == 100 else f'has reached {percent:f}%')}: "
        + f"{text(spent)} of {text(budget.limit)} is spent"
        + (" on one call" if budget.per == "call" else "")
        + (f", and {text(to_amount(held, currency))} is reserved" if held else "")
        + (f". It resets at {resets_at:%Y-%m-%d %H:%M:%S} UTC." if resets_at else ". It does not reset.")
    )
    facts = budget.name, budget.per, whose, budget.action, percent, budget.limit, spent, currency.code
    return Alert(*facts, resets_at, plain_text(message))


class Courier:
    """Its thread runs only while alerts wait."""

    def __init__(self, config: Config) -> None:
        self._webhook = config.webhook
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[Alert] = deque()  # the first is the one on its way
        self._running = self._lost = self._said_full = False

    def send(self, alert: Alert) -> None:
        if self._webhook is None and not callbacks:
            return
        with self._changed:
            if fits := len(self._waiting) < _MOST_WAITING:
                self._waiting.append(alert)
            else:
                self._lost = True
            if not self._running:
                with suppress(RuntimeError):  # the interpreter is exiting, and its flush delivers
                    threading.Thread(target=self._deliver, name="spancost-alerts", daemon=True).start()
                    self._running = True
        if not fits and not self._said_full:
            self._said_full = True
            _log.warning("%d budget alerts are waiting to be sent, so more are only logged.", _MOST_WAITING)

    def flush(self, timeout: float) -> bool:
        """False too if an alert was given up since the last flush."""
        with self._changed:
            stranded = bool(self._waiting) and not self._running
            self._running |= stranded
        if stranded:
            self._deliver()
        with self._changed:
            done = self._changed.wait_for(lambda: not self._waiting, timeout)
            lost, self._lost = self._lost, False
        return done and not lost

    def _deliver(self) -> None:
        while True:
            alert = self._waiting[0]
            callbacks.call(alert)
            failure = None
            if self._webhook is not None:
                from spancost.budgets.webhook import post

                if failure := post(self._webhook.get_secret_value(), alert):
                    _log.error("The webhook did not take the alert for '%s': %s.", alert.budget, failure)
            with self._changed:
                self._waiting.popleft()
                self._lost |= failure is not None
                if not self._waiting:
                    self._running = False
                    self._changed.notify_all()
                    return
