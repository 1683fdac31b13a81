"""Puts the core, the price book and the outputs together as the configuration says."""

from collections.abc import Callable

from opentelemetry.metrics import MeterProvider

from spancost.config import Config
from spancost.core.runs import Runs
from spancost.core.stamp import Stamp
from spancost.outputs import Outputs
from spancost.outputs.console import amount_text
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
    ) -> None:
        self.book = PriceBook(config)
        stamp = Stamp(config.currency.code, config.currency.per_usd)
        console: Callable[[int], str] | None = None
        if config.console:
            console = lambda money: amount_text(stamp.amount(money), stamp.currency)  # noqa: E731
        metered = tally(meter_provider, stamp, config.metric_tags) if tally and config.metrics else None
        self.outputs = Outputs(Problems(self.book), metered, console)
        self.runs = Runs(self.book, stamp, self.outputs, config.metric_tags if metered else (), max_held)
