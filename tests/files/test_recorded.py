import random

import pytest

from tests.corpus import attributes_of, cases, check
from tests.files.otlp import lines, spans_in


@pytest.mark.parametrize("case", cases())
def test_a_trace_spread_over_lines_and_files_gives_what_was_billed(case, enrich):
    documents = [
        {"resourceSpans": [{**resource, "scopeSpans": [{**scoped, "spans": [span]}]}]}
        for resource in case["otlp"]["resourceSpans"]
        for scoped in resource["scopeSpans"]
        for span in scoped["spans"]
    ]
    random.Random(case["case"]).shuffle(documents)

    once = enrich(lines(*documents[::2]), lines(*documents[1::2]))

    spans = spans_in(once)
    assert len(spans) == len(documents)
    roots = [attributes_of(span) for span in spans if not span.get("parentSpanId")]
    check(case, roots, [attributes_of(span) for span in spans])
    assert enrich(once) == once
