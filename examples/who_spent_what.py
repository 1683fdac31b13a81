"""Three runs in two sessions go into a ledger, which then says what each run, session and tool cost."""

import tempfile
from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

import spancost
from spancost.ledger import Ledger

provider = TracerProvider()
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("agent")


def call_model(tokens_in, tokens_out):
    spancost.record(
        {"model": "house-model", "usage": {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}}
    )


def run_agent(*tools):
    with spancost.run("answer"):
        for tool in tools:
            call_model(260, 90)
            attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
            tracer.start_span(f"execute_tool {tool}", attributes=attributes).end()
        call_model(120, 40)


with tempfile.TemporaryDirectory() as folder:
    path = str(Path(folder, "costs.db"))
    spancost.instrument(
        spancost.Config(ledger=path, prices=[{"model": "house-model", "input": 3, "output": 15}])
    )

    with spancost.scope(session="A"):
        run_agent("search")
        run_agent("search", "read")
    with spancost.scope(session="B"):
        run_agent("search")
    provider.shutdown()

    with Ledger(path) as ledger:
        for session in ("A", "B"):
            print(f"runs of {session}:", *(run.spend.cost for run in ledger.rounds(session)))
        for key in ("session", "tool"):
            report = ledger.report([key])
            for keys, spend in report.rows:
                print(key, keys[key], spend.cost)
        print(
            "total",
            report.total.cost,
            "for",
            report.total.input_tokens,
            "in and",
            report.total.output_tokens,
            "out",
        )
