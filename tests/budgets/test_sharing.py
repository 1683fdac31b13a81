import sqlite3
from decimal import Decimal

import pytest

import spancost
from spancost.budgets import sharing
from tests.budgets.app import refusal
from tests.tracing import eventually


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "costs.db"


def test_spend_and_alerts_survive_a_restart(start, ledger, alerts):
    for expected in (3, 0):
        app = start({"per": "user", "period": "month", "limit": "0.01"}, ledger=ledger)
        with spancost.scope(user="ann"):
            assert app.calls_until_stopped() == expected
            assert refusal().spent == Decimal("0.0105")
        app.provider.shutdown()
    assert len(alerts) == 1


def test_one_processor_sees_what_another_has_reserved_and_then_spent(start, ledger):
    one, other = (start({"limit": 1}, ledger=ledger) for _ in range(2))
    with one.span("one"), spancost.reserve("0.6"), other.span("other"):
        assert "$0.60 is reserved" in str(refusal("0.6"))
    with one.span("one"):
        one.call()
    assert one.provider.force_flush()
    with other.span("other"):
        assert refusal(1).spent == Decimal("0.0035")
        assert not refusal("0.9965")


@pytest.mark.parametrize(("ledger_down", "admitted"), [("continue", 2), ("refuse", 0)])
def test_while_the_database_is_locked(start, ledger, monkeypatch, caplog, ledger_down, admitted):
    monkeypatch.setattr(sharing, "_RETRY", 0.01)
    app = start({"limit": "0.0105"}, ledger=ledger, gates={"ledger_down": ledger_down})
    app.call()
    assert app.provider.force_flush()
    monkeypatch.setattr(sharing, "_PATIENCE", 0.01)
    intruder = sqlite3.connect(ledger, timeout=30)
    intruder.execute("BEGIN IMMEDIATE")
    assert app.spend_all() == admitted
    assert caplog.text.count("Budgets cannot reach the ledger") == 1
    monkeypatch.undo()
    intruder.close()
    eventually(app.provider.force_flush)
    assert start({"limit": "0.0105"}, ledger=ledger).spend_all() == 2 - admitted
