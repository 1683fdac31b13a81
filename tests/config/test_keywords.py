from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from spancost.config import Config
from spancost.errors import ConfigError

ENTRY = {"model": "m", "input": 1}


def test_the_defaults():
    config = Config()
    assert (config.tags, config.metric_tags) == (("team", "project", "purpose"), ())
    assert (config.console, config.metrics, config.meter_unsampled) == (False, True, True)
    assert (config.hold.seconds, config.hold.spans) == (60, 1024)
    assert (config.currency.code, config.currency.per_usd) == ("USD", 1)


def test_python_values_mean_what_they_read_as():
    (entry,) = Config(prices=[{"model": "m", "input": 0.1, "from": date(2026, 6, 1), "until": None}]).prices
    assert (entry.input, entry.start, entry.until) == (Decimal("0.1"), datetime(2026, 6, 1, tzinfo=UTC), None)


def test_entries_may_meet_or_differ_in_a_condition():
    conditions = [
        {"until": "2026-06-01"},
        {"from": "2026-06-01"},
        {"provider": "groq"},
        {"service_tier": "batch"},
        {"above": 1000},
        {"hours": "22:00-06:00"},
        {"hours": "06:00-08:00"},
    ]
    assert len(Config(prices=[ENTRY | each for each in conditions]).prices) == 7


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"price": []}, "price: unknown key; the nearest valid key is 'prices'"),
        ({"prices": ENTRY}, "prices: expected a list"),
        ({"prices": [{"model": "m"}]}, "prices[0]: the entry for 'm' has no rate"),
        ({"prices": [ENTRY | {"input": True}]}, "prices[0].input: expected a plain number"),
        ({"prices": [ENTRY | {"hours": "9-5"}]}, "prices[0].hours: expected a part of the day"),
        (
            {"prices": [ENTRY | {"from": "2026-06-01", "until": "2026-06-01"}]},
            "'until' must be later than 'from'",
        ),
        ({"prices": [ENTRY, ENTRY | {"from": "2026-06-01"}]}, "end one with 'until' (see prices[0])"),
        ({"prices": [ENTRY | {"hours": "22:00-06:00"}, ENTRY | {"hours": "05:00-07:00"}]}, "overlaps"),
        ({"discounts": [{"percent": 101}]}, "discounts[0].percent: should be less than or equal to 100"),
        ({"discounts": [{"percent": 1}, {"percent": 2}]}, "discounts[1]: a second discount"),
        ({"aliases": {"a": "b", "b": "gpt-4o"}}, "aliases.a: must name a model, not an alias"),
        ({"aliases": {"a": "gpt-4o", "A": "o3"}}, "aliases.A: differs from another only in case"),
        ({"currency": {"per_usd": 2}}, "currency: 'per_usd' needs the 'code'"),
        ({"currency": {"code": "€", "per_usd": 2}}, "currency: 'code' is three letters"),
        ({"hold": {"spans": -1}}, "hold.spans: should be greater than or equal to 0"),
    ],
)
def test_bad_keywords_are_refused_in_one_line(keys, message):
    with pytest.raises(ConfigError) as error:
        Config(**keys)
    assert message in str(error.value)
    assert "\n" not in str(error.value)
