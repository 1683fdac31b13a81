"""A bounded memory."""

from itertools import chain, islice
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Keeps at least the last `size` entries, and at most twice as many."""

    __slots__ = ("_newer", "_older", "_size")

    def __init__(self, size: int) -> None:
        self._size = size
        self._newer: dict[K, V] = {}
        self._older: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        return self._newer[key] if key in self._newer else self._older.get(key)

    def latest(self, count: int) -> list[V]:
        """Newest first."""
        return list(islice(chain(reversed(self._newer.values()), reversed(self._older.values())), count))

    def put(self, key: K, value: V) -> None:
        if len(self._newer) >= self._size:
            self._older, self._newer = self._newer, {}
        self._newer[key] = value
