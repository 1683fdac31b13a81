"""Puts the core, the price book and the outputs together as the configuration says."""

from collections.abc import Callable, Sequence

from opentelemetry.metrics import MeterProvider

from spancost.config import Config
from spancost.core.labels import Labeller
from spancost.core.runs import Runs
from spancost.core.stamp import Stamp
from spancost.outputs import Outputs
from spancost.outputs.console import amount_text
from spancost.outputs.listener import Listener
from spancost.outputs.metrics import Tally
from spancost.outputs.problems import Problems
from spancost.prices import PriceBook


class Stage:
    """What one processor, exporter wrapper or command enriches spans with."""

    def __init__(
        self,
        config: Config,
        tally: type[Tally] | None = None,
        meter_provider: MeterProvider | None = None,
        max_held: int | None = None,
        listeners: Sequence[Listener] = (),
    ) -> None:
        self.book = PriceBook(config)
        stamp = Stamp(config.currency.code, config.currency.per_usd)
        console: Callable[[int], str] | None = None
        if config.console:
            console = lambda money: amount_text(stamp.amount(money), stamp.currency)  # noqa: E731
        metered = tally(meter_provider, stamp, config.metric_tags) if tally and config.metrics else None
        self.outputs = Outputs(Problems(self.book), metered, console, listeners)
        needs_labels = listeners or (metered and config.metric_tags)
        labeller = Labeller((*config.tags, *config.metric_tags)) if needs_labels else None
        self.runs = Runs(self.book, stamp, self.outputs, labeller, max_held)


def listeners_of(config: Config) -> list[Listener]:
    """Those that the configuration asks for in a running application."""
    if config.ledger is None:
        return []
    from spancost.ledger.writer import LedgerWriter

    return [LedgerWriter(config)]
