"""What the stand-in's calls cost, worked out by hand, and the check that a span says so."""

from dataclasses import dataclass

import pytest

from e2e.backend import Span


@dataclass(frozen=True)
class Amount:
    microdollars: int
    calls: int = 1

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.microdollars + other.microdollars, self.calls + other.calls)

    def __mul__(self, times: int) -> "Amount":
        return Amount(self.microdollars * times, self.calls * times)

    @property
    def usd(self) -> object:
        return pytest.approx(self.microdollars / 1e6, abs=1e-12)


NO_CALLS = Amount(0, calls=0)

# Tokens at dollars per million: fresh input + cache read + cache write + output.
OPENAI = Amount(3100)  # 200 x 2 + 3000 x 0.50 + 150 x 8
OPENAI_AFTER_TOOL = Amount(3280)  # 250 x 2 + 3000 x 0.50 + 160 x 8
EMBEDDING = Amount(10)  # 500 x 0.02
CLAUDE = Amount(5250)  # 200 x 3 + 3000 x 0.30 + 400 x 3.75 + 150 x 15
CLAUDE_AFTER_TOOL = Amount(5550)  # 250 x 3 + 3000 x 0.30 + 400 x 3.75 + 160 x 15
CLAUDE_AMBIGUOUS = Amount(19650)  # 5000 x 3 + 3000 x 0.30 + 400 x 3.75 + 150 x 15
CLAUDE_CACHE_1H = Amount(17250)  # 200 x 3 + 3000 x 0.30 + 400 x 3.75 + 2000 x 6 + 150 x 15
BEDROCK = Amount(5775)  # 200 x 3.30 + 3000 x 0.33 + 400 x 4.125 + 150 x 16.50
GEMINI = Amount(525)  # 200 x 0.30 + 3000 x 0.03 + 150 x 2.50

OPENAI_AGENT = OPENAI + OPENAI_AFTER_TOOL
CLAUDE_AGENT = CLAUDE + CLAUDE_AFTER_TOOL


def assert_total(span: Span, amount: Amount, *, complete: bool = True) -> None:
    found = {key: span.attributes.get(f"spancost.total.{key}") for key in ("cost", "calls", "complete")}
    assert found == {"cost": amount.usd, "calls": amount.calls, "complete": complete}


def assert_billed(trace: list[Span], amount: Amount) -> None:
    """The root has the total, and so does a backend that sums the calls' costs for itself."""
    (root,) = (span for span in trace if not span.proto.parent_span_id)
    assert_total(root, amount)
    costs = [span.attributes["gen_ai.usage.cost"] for span in trace if "gen_ai.usage.cost" in span.attributes]
    assert (sum(costs), len(costs)) == (amount.usd, amount.calls)
