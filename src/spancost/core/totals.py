"""Sums of calls."""

from spancost.core.price import ASSUMED, Price
from spancost.core.usage import Usage


class Totals:
    __slots__ = (
        "cache_read",
        "cache_write",
        "calls",
        "complete",
        "input",
        "other",
        "output",
        "tokens_in",
        "tokens_out",
        "unpriced",
    )

    def __init__(self) -> None:
        self.calls = self.unpriced = self.tokens_in = self.tokens_out = 0
        self.input = self.cache_read = self.cache_write = self.output = self.other = 0
        self.complete = True

    @property
    def tiers(self) -> tuple[int, int, int, int, int]:
        return self.input, self.cache_read, self.cache_write, self.output, self.other

    @property
    def cost(self) -> int | None:
        """None where nothing could be priced."""
        if self.calls == self.unpriced:
            return None
        return self.input + self.cache_read + self.cache_write + self.output + self.other

    def add_call(self, usage: Usage, price: Price) -> None:
        self.calls += 1
        self.tokens_in += usage.input
        self.tokens_out += usage.output
        if price.cost is None:
            self.unpriced += 1
            self.complete = False
            return
        if price.status == ASSUMED:
            self.complete = False
        fresh, cache_read, cache_write, output, other = price.tiers
        self.input += fresh
        self.output += output
        if cache_read or cache_write or other:
            self.cache_read += cache_read
            self.cache_write += cache_write
            self.other += other

    def add(self, other: "Totals") -> None:
        self.calls += other.calls
        self.unpriced += other.unpriced
        self.tokens_in += other.tokens_in
        self.tokens_out += other.tokens_out
        self.input += other.input
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.output += other.output
        self.other += other.other
        self.complete = self.complete and other.complete
