"""The price book. A route becomes a `Match`, a match and a time a `Card`, and a card and usage a bill."""

from spancost.prices.bill import Line
from spancost.prices.book import PriceBook

__all__ = ["Line", "PriceBook"]
