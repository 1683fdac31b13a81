"""Finds what is valid in a configuration but is probably not what was meant."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from spancost.config import Config
from spancost.config.entries import PriceEntry
from spancost.core.usage import Route
from spancost.prices import vendors
from spancost.prices.book import PriceBook


def doubts(config: Config) -> Iterator[str]:
    book = PriceBook(config)
    for alias, target in config.aliases.items():
        if not book.card(Route(request_model=alias)).match.known:
            remedy = book.remedy(Route(request_model=target))
            yield f"the alias {alias} stands for {target}, which has no price. {remedy}"
    own_providers = {entry.provider for entry in config.prices}
    for discount in config.discounts:
        word = discount.provider
        if (
            word
            and "." not in word
            and word not in own_providers
            and not vendors.is_vendor(vendors.spelling(word))
        ):
            yield f"a discount is for {word}, which is not a known provider"
        elif discount.model and not book.card(Route(word, discount.model)).match.known:
            yield f"a discount is for {discount.model}, which has no price"
    histories: defaultdict[object, list[PriceEntry]] = defaultdict(list)
    for entry in config.prices:
        histories[entry.conditions(), entry.hours].append(entry)
        match = book.card(Route(entry.provider, entry.model)).match
        if not match.listed and not any(each.input is not None for each in match.entries):
            yield f"{entry.model} is not in the catalog, and its entries have no input rate"
    for history in histories.values():
        history.sort(key=lambda entry: (entry.start is not None, entry.start))
        for earlier, later in pairwise(history):
            if earlier.until != later.start:
                gap = f"from {earlier.until:%Y-%m-%d %H:%M} until {later.start:%Y-%m-%d %H:%M} UTC"
                yield f"no entry for {later.model} holds {gap}; an entry ends as its 'until' begins"
