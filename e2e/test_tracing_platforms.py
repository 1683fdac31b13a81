"""`spancost.instrument()` joins other libraries' tracer providers, and displaces nothing."""

from collections import Counter

import pytest

from e2e.amounts import OPENAI_AGENT, assert_billed, assert_total

# Each platform's set-up, and the options with which it traces a LangGraph agent.
PLATFORMS = {
    "phoenix": ("phoenix", "openai"),
    "phoenix-not-global": ("phoenix_not_global", "openai"),
    "logfire": ("logfire logfire_clients", "openai"),
    "logfire-langsmith": ("logfire langsmith", "openai"),
    "traceloop": ("traceloop", "openai"),
    "langfuse": ("langfuse", "openai langfuse"),
    "langfuse-wrapper": ("langfuse langfuse_openai", "openai langfuse"),
}
on_every_platform = pytest.mark.parametrize(("setups", "options"), PLATFORMS.values(), ids=PLATFORMS)


def shapes(outcome):
    """The exported spans, less their ids, times and values, and less what spancost adds."""
    names = {span.proto.span_id: span.proto.name for span in outcome.backend.spans}
    return Counter(
        (
            span.scope.name,
            span.proto.name,
            names.get(span.proto.parent_span_id),
            frozenset(
                key for key in span.attributes if not key.startswith(("spancost.", "gen_ai.usage.cost"))
            ),
        )
        for span in outcome.backend.spans
    )


@on_every_platform
def test_the_same_spans_are_exported(run, setups, options):
    task = f"langchain.agent {options}"

    without = shapes(run(setups, task))

    assert without.total() >= 3
    assert shapes(run(f"{setups} instrument", task)) == without


@on_every_platform
def test_the_root_has_the_agents_cost(run, setups, options):
    task = f"langchain.agent {options}"

    assert_billed(run(f"{setups} instrument", task).trace(task), OPENAI_AGENT)


@pytest.mark.parametrize("platform", ["logfire", "traceloop"])
def test_metrics_go_to_the_platforms_meter_provider(run, platform):
    setups, options = PLATFORMS[platform]

    outcome = run(f"{setups} instrument", f"langchain.agent {options}")

    assert outcome.backend.total("spancost.spend") == OPENAI_AGENT.usd


@pytest.mark.parametrize(
    ("setups", "options"),
    [
        PLATFORMS["phoenix"],
        PLATFORMS["phoenix-not-global"],
        ("logfire otel_openai", "openai"),  # Logfire's own span for a stream does not stay open.
        PLATFORMS["traceloop"],
        ("traceloop traceloop_flush", "openai"),
        PLATFORMS["langfuse"],
    ],
)
def test_a_flush_releases_a_root_that_is_held_for_an_open_stream(run, setups, options):
    task = f"langchain.agent_then_open_stream {options}"

    root = run(f"{setups} instrument flush_and_die", task).root(task).attributes

    assert root["spancost.total.cost"] == OPENAI_AGENT.usd
    assert root["spancost.total.complete"] is False


def test_langfuse_still_filters_out_a_plain_root(run):
    outcome = run("langfuse plain_root instrument", "langchain.agent openai langfuse")

    assert {span.scope.name for span in outcome.backend.spans} == {"langfuse-sdk"}
    assert_total(outcome.root("LangGraph"), OPENAI_AGENT)


def test_a_call_that_phoenix_puts_in_two_traces_counts_once(run):
    outcome = run("phoenix meters instrument", "langchain.agent openai rootless")

    assert len({span.proto.trace_id for span in outcome.backend.spans}) == 3  # the agent's, and one per call
    assert_total(outcome.root("LangGraph"), OPENAI_AGENT)
    assert outcome.backend.total("spancost.spend") == OPENAI_AGENT.usd
    assert outcome.backend.total("spancost.calls") == OPENAI_AGENT.calls
