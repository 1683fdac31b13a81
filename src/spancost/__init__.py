"""What each agent run cost, inside the OpenTelemetry traces that you already have."""

from spancost.config import Config
from spancost.errors import ConfigError
from spancost.live.exporter import CostSpanExporter
from spancost.live.instrument import instrument
from spancost.live.processor import CostSpanProcessor
from spancost.live.record import record
from spancost.live.run import run

__all__ = ["Config", "ConfigError", "CostSpanExporter", "CostSpanProcessor", "instrument", "record", "run"]
