"""The spans that are being held, and since when."""

from dataclasses import dataclass
from typing import Final

from spancost.core.node import Node

BRIEFLY: Final = 2.0
"""Seconds to wait for a span that is due at any moment."""


@dataclass(slots=True)
class Hold:
    """The core reads no clock, so a wait is timed from the first tick that finds it."""

    briefly: bool
    since: float | None = None
    briefly_since: float | None = None


class Holds(dict[Node, Hold]):
    """Oldest first."""

    def add(self, node: Node, briefly: bool) -> None:
        hold = self.get(node)
        if hold is None:
            self[node] = Hold(briefly)
        elif hold.briefly != briefly:
            hold.briefly, hold.briefly_since = briefly, None

    def discard(self, node: Node) -> None:
        self.pop(node, None)

    def tick(self, now: float, seconds: float) -> bool:
        """Release what has waited long enough. True if the wait for a call ran out."""
        ran_out = False
        for node, hold in list(self.items()):
            if node not in self:
                continue
            if hold.since is None:
                hold.since = now
            if hold.briefly_since is None:
                hold.briefly_since = now
            if now - hold.since >= seconds:
                ran_out = ran_out or not hold.briefly
                node.run.give_up(node)
            elif hold.briefly and now - hold.briefly_since >= BRIEFLY:
                node.run.end_brief_wait(node)
        return ran_out
