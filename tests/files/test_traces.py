import random

import pytest

from spancost.files import traces
from tests.files.otlp import RUN, call, document, lines, span, values


@pytest.mark.usefixtures("_any_size")
def test_a_span_sent_twice_counts_once_and_both_copies_are_enriched(enrich):
    once = enrich(lines(RUN))
    assert enrich(lines(RUN), lines(RUN)) == once + once


def test_of_two_copies_the_enriched_one_owns_the_price(enrich):
    earlier = enrich(lines(document(call(1, None)))).replace("0.0035", "0.0045").replace("0.001}", "0.002}")
    assert values(enrich(lines(document(call(1, None))), earlier), "gen_ai.usage.cost") == [0.0045, 0.0045]


@pytest.mark.usefixtures("_any_size")
def test_interleaved_traces_each_get_their_own_total(enrich):
    spans = [span(1, trace=trace) for trace in range(1, 6)]
    spans += [call(2 + step, 1, trace=trace) for trace in range(1, 6) for step in range(trace)]
    random.Random(0).shuffle(spans)
    out = enrich(lines(*map(document, spans)))
    assert sorted(values(out, "spancost.total.cost")) == [0.0035, 0.007, 0.0105, 0.014, 0.0175]


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_in_two_traces_counts_once_and_the_agents_run_has_it(order, enrich, show):
    same = {"gen_ai.response.id": "chatcmpl-1"}
    agent = document(
        call(2, 1, same, trace=9), span(1, trace=9), scope="openinference.instrumentation.langchain"
    )
    client = document(call(3, None, same, trace=1), scope="openinference.instrumentation.openai")
    text = lines(*[agent, client][::order])
    assert values(enrich(text), "spancost.status")[::order] == ["priced", "duplicate"]
    assert show(text).endswith("total: $0.0035, 1 call in 2 traces\n")


def test_a_trace_too_large_to_take_whole_gives_the_same_spans(enrich, monkeypatch):
    spans = [span(1, end=5)]  # it ends before its calls do
    for agent in range(100, 2100, 100):
        spans.append(span(agent, 1, end=agent + 50))
        spans += [call(number, agent, end=number + 1) for number in range(agent + 1, agent + 11)]
    spans += spans[:30]
    random.Random(0).shuffle(spans)
    text = lines(document(*spans), document(call(1, None, trace=2)))
    whole = enrich(text)

    monkeypatch.setattr(traces, "MAX_WHOLE", 20_000)
    monkeypatch.setattr(traces, "PIECE", 5_000)

    assert enrich(text) == whole
    assert max(values(whole, "spancost.total.cost")) == 0.7
