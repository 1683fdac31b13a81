"""Decides which catalog model, own entries and discount a route stands for.

The response's model wins. The request's name counts only where it is the same model, and so may add a
route or a region, or where the response gives no model's name at all.
"""

from collections import defaultdict
from hashlib import sha256
from typing import NamedTuple, TypeVar

from genai_prices.types import ModelInfo

from spancost.config import Config
from spancost.config.entries import Discount, PriceEntry
from spancost.core.usage import Route
from spancost.prices import catalog, names, vendors
from spancost.prices.vendors import Destination

_Rule = TypeVar("_Rule", PriceEntry, Discount)


class Match(NamedTuple):
    provider: str
    model: str
    listed: ModelInfo | None = None
    entries: tuple[PriceEntry, ...] = ()
    """The user's, from the one that names the call most loosely to the one that names it most closely."""
    discount: Discount | None = None
    self_hosted: bool = False
    assumption: str | None = None

    @property
    def known(self) -> bool:
        return bool(self.listed or self.entries or self.self_hosted)


class Matcher:
    def __init__(self, config: Config) -> None:
        self.config = config
        own = (config.prices, config.aliases, config.discounts, config.self_hosted)
        self.version = f"config {sha256(repr(own).encode()).hexdigest()[:8]}"
        self._aliases = {alias.lower(): target.lower() for alias, target in config.aliases.items()}
        self._self_hosted = {each.lower() for each in config.self_hosted}
        self._entries = _by_model(config.prices)
        self._discounts = _by_model(config.discounts)

    def match(self, route: Route) -> Match:
        to = vendors.destination(route, self._self_hosted)
        asked, answered = (route.request_model or "").strip(), (route.response_model or "").strip()
        if not answered or (asked and answered.lower() in catalog.PROVIDERS):
            answered = asked
        request, response = self._meaning(asked), self._meaning(answered)
        written = [answered.lower()]
        sellers = _sellers(to, request, response)
        if request != response and names.stem(request) == names.stem(response):
            written.append(asked.lower())
            if sellers[:1] == ["aws"] and names.is_bedrock(vendors.spellings(request)[-1]):
                response = request  # Only the request says which region's rate applies.
        if response != answered.lower():
            # An alias says whose model it means, whoever the span says was called.
            sellers = [*sellers, *vendors.candidates(Destination(None, None, None), response)]
        match = self._find(to, sellers, response, written)
        if match.known:
            return match
        if request != response and self._stands_in(to, sellers, asked, response):
            note = f"the response's model is not known, so it is taken to be {asked}, as requested"
            requested = self.match(route._replace(response_model=None))
            if requested.known:
                return requested._replace(assumption=note)
        return match._replace(model=answered)

    def _meaning(self, name: str) -> str:
        name = name.lower()
        forms = vendors.spellings(name) if self._aliases else ()
        return next((self._aliases[form] for form in forms if form in self._aliases), name)

    def _stands_in(self, to: Destination, sellers: list[str], asked: str, response: str) -> bool:
        """Whether an unknown response model may be a deployment's name for the model that was requested."""
        if catalog.maker(response):
            return False
        users_own = asked.lower() in self._aliases or (
            asked.lower() in self._entries and not catalog.maker(asked.lower())
        )
        return users_own or sellers[:1] == ["azure"] or response.startswith("arn:")

    def _find(self, to: Destination, sellers: list[str], name: str, written: list[str]) -> Match:
        forms = vendors.spellings(name)
        own_names = [*written, *forms, *map(names.undated, forms)]
        if not sellers:
            # Nothing says who serves the model, so the user's entry may.
            named = (entry.provider for each in own_names for entry in self._entries.get(each, ()))
            sellers = [vendors.spelling(provider) for provider in named if provider]
        provider = sellers[0] if sellers else to.label or ""
        self_hosted = vendors.is_self_hosted(provider, to, name)
        listed, assumption = None, None
        if not self_hosted and (found := _in_catalog(sellers, forms)):
            provider, listed, assumption = found
            own_names.append(listed.id.lower())
        own_names = [form for each in own_names for form in (f"{provider}/{each}", each)]
        # A label such as `openai` no longer names a call that the catalog prices under another vendor.
        label = None if listed and to.label in catalog.PROVIDERS else to.label
        own_providers = [each for each in (to.host, provider, label, *(() if listed else sellers)) if each]
        entries = _closest_last(self._entries, own_names, own_providers)
        discounts = _closest_last(self._discounts, [*own_names, ""], own_providers)
        if entries and entries[-1].model.lower() in forms:
            assumption = None
        model = listed.id if listed else entries[-1].model if entries else forms[-1]
        return Match(
            provider, model, listed, entries, discounts[-1] if discounts else None, self_hosted, assumption
        )


def _sellers(to: Destination, request: str, response: str) -> list[str]:
    """Who may have billed, most likely first. A response seldom repeats the request's routing prefix."""
    sellers = vendors.candidates(to, response)
    if request == response:
        return sellers
    routed = vendors.resells(to, request)
    if routed == vendors.OPENROUTER:
        return [routed]
    if vendors.resells(to, response):
        return sellers
    if names.stem(request) == names.stem(response):
        return vendors.candidates(to, request) or sellers
    # The response may be a deployment's model, or come from a fallback that the prefix has no part in.
    if routed and (routed in catalog.PROVIDERS or not _in_catalog(sellers, vendors.spellings(response))):
        return [routed, *sellers]
    return sellers


def _in_catalog(sellers: list[str], forms: list[str]) -> tuple[str, ModelInfo, str | None] | None:
    # Vertex writes after `@` the version that others write after `-` or leave out.
    forms = [*forms, forms[-1].replace("@", "-"), forms[-1].rpartition("@")[0]]
    exact = dict.fromkeys(filter(None, forms))
    for seller in sellers:
        for form in exact:
            if model := catalog.find(seller, form):
                return seller, model, None
        for form in map(names.undated, exact):
            if form not in exact and (model := catalog.find(seller, form)):
                return seller, model, f"the catalog lacks this snapshot, so it is priced as {model.id}"
    return None


def _by_model(rules: tuple[_Rule, ...]) -> dict[str, list[_Rule]]:
    index = defaultdict(list)
    for rule in rules:
        index[(rule.model or "").lower()].append(rule)
    return dict(index)


def _closest_last(
    index: dict[str, list[_Rule]], models: list[str], providers: list[str]
) -> tuple[_Rule, ...]:
    """The rules that name the call. Both lists of its names run from the closest to the loosest."""
    return tuple(
        rule
        for model in reversed(dict.fromkeys(models))
        if model in index
        for provider in (None, *reversed(dict.fromkeys(providers)))
        for rule in index[model]
        if provider == _provider_of(rule, providers)
    )


def _provider_of(rule: PriceEntry | Discount, providers: list[str]) -> str | None:
    word = rule.provider and rule.provider.lower()
    return word if word is None or word in providers else vendors.spelling(word)
