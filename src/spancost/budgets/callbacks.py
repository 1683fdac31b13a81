"""The application's own functions, whose faults stay theirs."""

import inspect
import logging
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_log = logging.getLogger("spancost")


class Callbacks(Generic[T]):
    def __init__(self, name: str) -> None:
        self._name = name
        self._functions: dict[object, Callable[[T], object]] = {}
        self._failed: set[object] = set()

    def __bool__(self) -> bool:
        return bool(self._functions)

    def add(self, function: Callable[[T], object]) -> Callable[[], None]:
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise TypeError(f"{self._name} takes a function that is not async, not {function!r}")
        key = object()
        self._functions[key] = function

        def remove() -> None:
            self._functions.pop(key, None)
            self._failed.discard(key)

        return remove

    def call(self, value: T) -> None:
        for key, function in self._functions.copy().items():
            try:
                function(value)
            except (Exception, SystemExit):
                if key not in self._failed:
                    self._failed.add(key)
                    _log.exception("A callback given to %s failed. This is said only once.", self._name)
