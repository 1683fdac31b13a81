"""Gathers more items than fit in memory into groups, and gives the groups back in order."""

import marshal
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, Final

MAX_IN_MEMORY: Final = 16_000_000
"""The weight, roughly in bytes, at which the items go to disk."""

LAST: Final = 2**63 - 1
"""The highest rank, as SQLite has no higher integer."""

Item = tuple[Any, ...]
"""Plain values only. The first is its rank, a whole number."""

_IN_ORDER: Final = "SELECT key, rowid FROM parts ORDER BY min(rank) OVER (PARTITION BY key), key, rowid"
_first: Final = itemgetter(0)


class Groups:
    """Groups come back by the least rank in each, then by key. Items keep the order of their adding."""

    def __init__(self) -> None:
        self._groups: defaultdict[int, list[Item]] = defaultdict(list)
        self._weight = 0
        self._disk: sqlite3.Connection | None = None

    def add(self, key: int, item: Item, weight: int) -> None:
        self._groups[key].append(item)
        self._weight += weight
        if self._weight > MAX_IN_MEMORY:
            self._spill()

    def drain(self) -> Iterator[Iterator[Item]]:
        if self._disk is None:
            order = sorted((_rank(items), key) for key, items in self._groups.items())
            for _, key in order:
                yield iter(self._groups.pop(key))
            return
        self._spill()
        # Only the keys are sorted. Their items are fetched afterwards, and so are not copied again.
        fetch = self._disk.cursor().execute
        for _, parts in groupby(self._disk.execute(_IN_ORDER), _first):
            rows = (fetch("SELECT items FROM contents WHERE rowid = ?", (part,)) for _, part in parts)
            yield chain.from_iterable(marshal.loads(row.fetchone()[0]) for row in rows)

    def close(self) -> None:
        if self._disk is not None:
            self._disk.close()

    def _spill(self) -> None:
        if self._disk is None:
            # With no name, SQLite makes a private file that the system removes, however the process ends.
            self._disk = sqlite3.connect("")
            self._disk.executescript(
                "PRAGMA temp_store = FILE; PRAGMA page_size = 16384; PRAGMA journal_mode = OFF;"
                "CREATE TABLE parts (key, rank); CREATE TABLE contents (items)"
            )
        groups, self._groups, self._weight = self._groups, defaultdict(list), 0
        parts = ((f"{key:040x}", _rank(items)) for key, items in groups.items())
        self._disk.executemany("INSERT INTO parts VALUES (?, ?)", parts)
        self._disk.executemany("INSERT INTO contents VALUES (?)", zip(map(marshal.dumps, groups.values())))


def _rank(items: list[Item]) -> int:
    return min(LAST, *map(_first, items))
