"""`spancost.scope`, and the labels that a span takes from its context as it starts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Final

from opentelemetry import baggage, context

from spancost.core import names

_KEY: Final = context.create_key("spancost.scope")

used: list[bool] = []
"""Empty until the first scope or run with a budget, so that other programs do not pay to look for one."""


@contextmanager
def scope(**labels: object) -> Iterator[None]:
    """Label the calls that are made inside: `session`, `user`, `agent`, and any other keyword as a tag.

    It makes no span. Its labels win over those on spans, and an inner scope's over an outer one's.
    """
    used[:] = [True]
    given = {names.SCOPE + name: str(value) for name, value in labels.items() if value is not None}
    token = context.attach(context.set_value(_KEY, {**_current(None), **given}))
    try:
        yield
    finally:
        context.detach(token)


def inherited(parent: context.Context | None, baggage_keys: Sequence[str]) -> dict[str, str]:
    """The attributes for a span that starts now. A library may pass a context that lacks the scope."""
    attributes = {**_current(None), **(_current(parent) if parent else {})}
    for key in baggage_keys:
        if (value := baggage.get_baggage(key, parent) or baggage.get_baggage(key)) is not None:
            attributes[names.BAGGAGE + key] = str(value)
    return attributes


def _current(where: context.Context | None) -> Mapping[str, str]:
    labels: Any = context.get_value(_KEY, where)
    return labels or {}
