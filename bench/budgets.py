"""Gates in memory, against starting and ending one span without spancost."""

from opentelemetry.sdk.trace import TracerProvider

import spancost
from bench.timing import meters, ratios

TIMES = 2000
WIDE = [
    {"name": "run", "per": "run", "limit": 1, "action": "stop"},
    {"name": "month", "period": "month", "limit": 1000, "action": "stop"},
]
USER = {"name": "user", "per": "user", "period": "day", "limit": 5, "action": "stop"}


def reserve():
    with spancost.reserve("0.01"):
        pass


def measure():
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("app")

    def spans():
        for _ in range(TIMES):
            tracer.start_span("step").end()

    for label, gate, budgets, budget, target in (
        ("check, in a run with a budget", spancost.check, [], "1", 0.2),
        ("check, with budgets for the run and the month", spancost.check, WIDE, None, 0.2),
        ("check, with one for the user too", spancost.check, [*WIDE, USER], None, 0.2),
        ("reserve and give back, with those three", reserve, [*WIDE, USER], None, None),
    ):
        provider = TracerProvider(shutdown_on_exit=False)
        config = spancost.Config(budgets=budgets)
        provider.add_span_processor(spancost.CostSpanProcessor(config, meter_provider=meters()[0]))

        def gates(gate=gate, budget=budget):
            with spancost.scope(user="ann"), spancost.run("agent", budget=budget):
                spancost.charge("search", "0.01")
                for _ in range(TIMES):
                    gate()

        yield label, *ratios(spans, gates, rounds=21), target
        provider.shutdown()
