import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import spancost
from tests.budgets.app import refusal
from tests.tracing import call, usage


def test_64_threads_never_overspend_and_leave_less_than_one_reservation(start):
    app = start({"limit": "3.503"})  # 1,000 calls and 0.003
    together = threading.Barrier(64)

    def race(_):
        together.wait()
        return app.spend_all()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(64) as threads:
            assert sum(threads.map(race, range(64))) == 1000
    finally:
        sys.setswitchinterval(interval)
    assert (app.meters.total("spancost.spend"), app.left()) == (3.5, 0.003)


def test_1000_tasks_never_overspend_and_leave_less_than_one_reservation(start):
    app = start()

    async def task():
        async with spancost.reserve("0.0035"):
            await asyncio.sleep(0)  # so that all have asked before any has spent
            app.call()

    async def race():
        with spancost.run("race", budget="1.403"):  # 400 calls and 0.003
            return await asyncio.gather(*(task() for _ in range(1000)), return_exceptions=True)

    assert sum(isinstance(each, spancost.BudgetExceeded) for each in asyncio.run(race())) == 600
    assert app.total("race") == (1.4, 400, True)


def test_the_real_cost_takes_the_place_of_the_reservation_whether_less_or_more(start):
    app = start({"limit": 1})
    with spancost.reserve("0.1"):
        assert app.left() == 0.9
        app.call()
        assert app.left() == 0.9
    assert app.left() == 0.9965
    with spancost.reserve("0.001"):
        app.call()
    assert app.left() == 0.993


def test_a_refusal_by_one_budget_reserves_nothing_in_another(start):
    app = start({"limit": 1}, {"name": "small", "limit": "0.1"})
    assert "no room for $0.20" in str(refusal("0.2"))
    assert app.left() == 1
    assert not refusal("0.1")


def test_a_check_inside_the_last_reservation_passes(start):
    start({"limit": 1})
    with spancost.reserve(1):
        assert not refusal()
        assert refusal("0.000001")


def test_a_reservation_outlasts_its_block_until_the_stream_ends(start):
    app = start({"limit": 1})
    with spancost.reserve("0.1"):
        stream = app.open_call()
    assert app.left() == 0.9
    stream.end()
    assert app.left() == 0.9965


def test_a_reservation_waits_for_the_call_span_around_it(start):
    app = start({"limit": 1})
    with app.span("call", call(None, None)) as span:
        with spancost.reserve("0.1"):
            pass
        assert app.left() == 0.9
        span.set_attributes(usage())
    assert app.left() == 0.9965


def test_a_reservation_waits_while_a_span_without_usage_does(start):
    app = start({"limit": 1})
    with app.span("framework", call(None, None)) as framework, app.span("step"):
        with spancost.reserve("0.1"):
            app.call(tokens_in=None, tokens_out=None)
        assert app.left() == 0.9
        framework.set_attributes(usage())
    assert app.left() == 0.9965


@pytest.mark.parametrize(
    "settings", [{"model": "house"}, {"tokens_in": None, "tokens_out": None}, {"tokens_out": None}]
)
def test_a_call_of_unknown_cost_keeps_its_reservation(start, settings):
    app = start({"limit": 1})
    with spancost.reserve("0.3"):
        app.call(**settings)
    assert app.left() == 0.7


@pytest.mark.parametrize(
    ("error", "left"), [(TimeoutError, 0.7), (asyncio.CancelledError, 0.7), (KeyError, 1)]
)
def test_a_timeout_keeps_the_reservation_and_another_error_does_not(start, error, left):
    app = start({"limit": 1})
    with pytest.raises(error), spancost.reserve("0.3"):
        raise error
    assert app.left() == left


def test_an_unpriced_model_is_not_free_under_a_stop_budget(start):
    app = start({"limit": 1}, {"name": "soft", "limit": 1, "action": "warn"}, gates={"default_cost": "0.25"})
    app.call(4, model="house")
    assert refusal()
    assert app.left("soft") == 1


def test_a_reservation_holds_across_midnight(start, set_clock):
    start({"limit": 1, "period": "day"})
    set_clock("2026-01-01T23:59:59Z")
    with spancost.reserve("0.6"):
        set_clock("2026-01-02T00:00:01Z")
        assert refusal("0.6")


def test_a_stream_that_never_ends_is_kept_and_leaves_with_its_period(start, set_clock):
    app = start({"limit": 1, "period": "day"})
    set_clock("2026-01-01T10:00Z")
    with spancost.reserve(1):
        app.open_call()
    set_clock("2026-01-01T12:00Z")
    assert refusal("0.1").spent == 1
    set_clock("2026-01-02T00:00Z")
    assert not refusal(1)
