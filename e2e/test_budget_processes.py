"""Processes share a budget through the ledger. Each call costs $0.0035, as in `tests.tracing`."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from decimal import Decimal

import pytest

import spancost
from e2e.environments import PROJECT
from tests.budgets.app import App, refusal
from tests.tracing import eventually

PRELUDE = """
import json, os, sys
import spancost
from tests.budgets.app import App
app = App(spancost.Config(**json.loads(sys.argv[1])))
"""


@pytest.fixture(params=["sqlite", "postgres"])
def ledger(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "costs.db")
    return request.getfixturevalue("postgres").new_database()


def settings(ledger, limit, **gates):
    return {"ledger": ledger, "budgets": [{"name": "cap", "limit": limit, "action": "stop"}], "gates": gates}


def worker(script, keys):
    variables = {
        key: value for key, value in os.environ.items() if not key.startswith(("OTEL_", "SPANCOST_"))
    }
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = sys.executable, "-c", PRELUDE + script, json.dumps(keys)
    return subprocess.Popen(command, cwd=PROJECT, env=variables, text=True, **pipes)


def test_8_processes_never_overspend_and_leave_less_than_one_reservation(ledger):
    keys = settings(ledger, "0.703")  # 200 calls and 0.003
    script = "spancost.check(); print(flush=True); input(); print(app.spend_all())"
    with ExitStack() as stack:
        racers = [stack.enter_context(worker(script, keys)) for _ in range(8)]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            print(file=racer.stdin, flush=True)
        made, logs = zip(*(racer.communicate(timeout=120) for racer in racers), strict=True)
    assert sum(map(int, made)) == 200, logs
    assert "".join(logs).count("Budget 'cap'") == 1
    app = App(spancost.Config(**keys))
    assert refusal("0.0035").spent == Decimal("0.7")
    assert not refusal("0.003")
    app.provider.shutdown()


def test_the_reservation_of_a_process_that_died_expires(ledger):
    keys = settings(ledger, "1", expiry="6s")
    app = App(spancost.Config(**keys))
    with worker("with spancost.reserve(1): print(flush=True); input()", keys) as holder:
        holder.stdout.readline()
        assert refusal("0.5")
        holder.kill()
    eventually(lambda: not refusal("0.5"), 30)
    app.provider.shutdown()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_neither_repeats_its_parents_spend_nor_takes_its_reservation(ledger):
    script = """
app.call(2)
with spancost.reserve("0.007"):
    if not (child := os.fork()):
        print(app.spend_all(), flush=True)
        app.provider.force_flush()
        os._exit(0)
    os.waitpid(child, 0)
print(app.spend_all())
"""
    with worker(script, settings(ledger, "0.035")) as parent:
        made, log = parent.communicate(timeout=120)
    assert made.split() == ["6", "2"], log


def test_while_postgres_is_down_a_process_enforces_what_it_knew_and_catches_up(postgres, caplog):
    keys = settings(postgres.new_database(), "0.0175")
    app = App(spancost.Config(**keys))
    app.call(2)
    assert app.provider.force_flush()
    postgres.stop()
    try:
        assert app.spend_all() == 3
    finally:
        postgres.start()
    assert "this process enforces what it last knew" in caplog.text
    assert "not-for-any-log" not in caplog.text
    eventually(app.provider.force_flush, 60)
    app.provider.shutdown()
    restarted = App(spancost.Config(**keys))
    assert refusal().spent == Decimal("0.0175")
    restarted.provider.shutdown()
