"""Draws the spans of one trace as a tree."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

MAX_INDENT: Final = 24
"""A deeper span shows its depth as a number, or the text would grow with the square of the depth."""

_LINES: Final = ("├─ ", "└─ ", "│  ")
_ASCII: Final = ("|- ", "`- ", "|  ")
_BLANK: Final = "   "


class Row(NamedTuple):
    start: int
    span_id: int
    parent_id: int | None
    name: str
    amount: str
    remark: str
    details: Sequence[str] = ()


def draw(rows: Sequence[Row], encoding: str) -> Iterator[str]:
    """Uses box lines if the encoding has them."""
    marks = _LINES if "├".encode(encoding, "ignore") else _ASCII
    placed = list(_placed(rows, *marks))
    names = max((len(lead) + len(row.name) for row, lead, _ in placed), default=0)
    amounts = max((len(row.amount) for row in rows), default=0)
    for row, lead, below in placed:
        yield f"{lead + row.name:{names}}  {row.amount:{amounts}}  {row.remark}".rstrip()
        for line in row.details:
            yield below + line


def _placed(rows: Sequence[Row], branch: str, last: str, stem: str) -> Iterator[tuple[Row, str, str]]:
    """Each row from the top down, with what goes before its name and before its details."""
    rows = sorted(rows)
    left = {row.span_id for row in rows}
    children: defaultdict[int | None, list[Row]] = defaultdict(list)
    for row in rows:
        children[row.parent_id if row.parent_id in left else None].append(row)
    for top in (*children[None], *rows):  # whatever the roots do not reach is its own ancestor
        stack = [(top, 0, "", "")] if top.span_id in left else []
        left.discard(top.span_id)
        while stack:
            row, depth, lead, below = stack.pop()
            unseen = [child for child in children.pop(row.span_id, ()) if child.span_id in left]
            yield row, lead, below + (stem if unseen else _BLANK)
            for child in reversed(unseen):
                left.remove(child.span_id)
                if depth >= MAX_INDENT:
                    stack.append((child, depth + 1, f"{below}[{depth + 1}] ", below))
                elif child is unseen[-1]:
                    stack.append((child, depth + 1, below + last, below + _BLANK))
                else:
                    stack.append((child, depth + 1, below + branch, below + stem))
