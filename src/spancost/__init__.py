"""What each agent run cost, inside the OpenTelemetry traces that you already have."""

from spancost.config import Config
from spancost.errors import ConfigError
from spancost.live.charge import charge
from spancost.live.exporter import CostSpanExporter
from spancost.live.instrument import instrument
from spancost.live.processor import CostSpanProcessor
from spancost.live.record import record
from spancost.live.run import run
from spancost.live.scope import scope

__all__ = [
    "Config",
    "ConfigError",
    "CostSpanExporter",
    "CostSpanProcessor",
    "charge",
    "instrument",
    "record",
    "run",
    "scope",
]
