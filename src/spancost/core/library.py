"""Finds the dialect of one instrumentation scope, and which of its quirks apply."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from spancost.core.dialects import CONVENTIONS, DIALECTS, Dialect, Gap, Version
from spancost.core.keys import STREAMED


class Quirks(NamedTuple):
    input_leaves_out_cache: bool
    output_leaves_out_reasoning: bool
    gaps: tuple[Gap, ...]


class Library:
    """One instrumentor. Two spans are from different instrumentors if their `name` differs."""

    __slots__ = ("dialect", "known", "name", "quirks")

    def __init__(self, name: str, version: str | None) -> None:
        self.name = name
        release = tuple(int(part) for part in re.findall(r"\d{1,9}", version or ""))
        self.dialect = dialect = _dialect_of(name, release)
        self.known = dialect is not CONVENTIONS
        gaps = [
            gap for gap in dialect.gaps if gap.since <= release and not (gap.before and gap.before <= release)
        ]

        @lru_cache(maxsize=64)
        def quirks(provider: str | None) -> Quirks | None:
            def applies(pattern: str | None) -> bool:
                return pattern is not None and re.search(pattern, provider or "", re.IGNORECASE) is not None

            found = Quirks(
                applies(dialect.input_leaves_out_cache),
                applies(dialect.output_leaves_out_reasoning),
                tuple(gap for gap in gaps if applies(gap.provider)),
            )
            return found if any(found) else None

        self.quirks = quirks


@lru_cache(maxsize=1024)
def library_of(name: str, version: str | None) -> Library:
    return Library(name, version)


def _dialect_of(name: str, release: Version) -> Dialect:
    for dialect in DIALECTS:
        if dialect.before is not None and dialect.before <= release:
            continue
        if any(name == scope or (scope.endswith(".") and name.startswith(scope)) for scope in dialect.scopes):
            return dialect
    return CONVENTIONS


def first_gap(
    gaps: tuple[Gap, ...], fields: list[Any], attributes: Mapping[str, Any], tokens_in: int
) -> Gap | None:
    for gap in gaps:
        if gap.absent is not None:
            value = fields[gap.absent]
            if value or (value == 0 and not gap.or_zero):
                continue
        if gap.streamed is not None and gap.streamed != bool(fields[STREAMED]):
            continue
        if gap.attribute is not None and gap.attribute[1] not in str(attributes.get(gap.attribute[0])):
            continue
        if tokens_in >= gap.min_input:
            return gap
    return None
