"""What one span says about a call."""

from typing import TYPE_CHECKING, Final

from spancost.core.library import Library
from spancost.core.usage import Route, Usage

if TYPE_CHECKING:
    from spancost.core.node import Node

# How well a span describes its call. Of several spans for one call, a better one carries it.
NO_USAGE: Final = 0
PARTIAL: Final = 1
FULL: Final = 2


class Observation:
    __slots__ = (
        "cache_hit",
        "end",
        "library",
        "node",
        "note",
        "prior",
        "quality",
        "response_id",
        "role",
        "route",
        "start",
        "stated_usd",
        "status",
        "usage",
        "witnesses",
    )

    node: "Node"
    library: Library
    role: int
    start: int
    end: int
    route: Route
    response_id: str | None
    usage: Usage
    """All zero where `quality` is `NO_USAGE`."""
    quality: int
    status: str | None
    """What is wrong, where the usage is not `FULL`: `assumed`, `failed`, or missing or invalid usage."""
    note: str | None
    stated_usd: float | None
    cache_hit: bool
    prior: str | None
    """The status that an earlier stage gave the span."""
    witnesses: tuple[str, ...]
    """On the span that carries a call: the instrumentors of the other spans that describe it."""
