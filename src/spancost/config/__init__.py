"""The configuration: one model, filled from keywords or from a YAML file."""

from spancost.config.file import load_config
from spancost.config.keys import Config

__all__ = ["Config", "load_config"]
