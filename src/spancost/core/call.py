"""What the core gives to outputs."""

from typing import NamedTuple, Protocol

from spancost.core.price import Price
from spancost.core.totals import Share, Totals
from spancost.core.usage import Route, Usage


class Call(NamedTuple):
    """One billed request to a model. It is emitted once, however many spans describe it."""

    trace_id: int
    span_id: int
    route: Route
    usage: Usage
    price: Price
    share: Share
    tags: tuple[str | None, ...]
    """One value for each of the tag keys that `Runs` was given."""


class Output(Protocol):
    """Called in the middle of a step of the core, so it must not block, log or make spans."""

    def add_call(self, call: Call) -> None: ...

    def pile_for(self, price: Price) -> list[Share]:
        """A list to which the shares of more calls at this price can be appended, in place of `add_call`."""

    def fold(self, pile: list[Share]) -> None:
        """Shorten a pile that has grown long."""

    def add_run(self, span_id: int, name: str, totals: Totals, complete: bool) -> None:
        """A root was released with calls below it."""
