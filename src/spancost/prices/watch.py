"""Notices when the configuration file says something new."""

import logging
from pathlib import Path

from spancost.config import Config
from spancost.config.file import parse_config, read_config
from spancost.errors import ConfigError

_log = logging.getLogger("spancost")


class Watch:
    """Compares content, because a swapped symlink or a quick edit can leave size and times as they were."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # A file that starts out empty is not one that is being saved.
        self._content: bytes | None = None if path.stat().st_size else b""
        self._complaint: str | None = None

    def changed(self) -> Config | None:
        """The file's configuration, if it is usable and is not the one last seen."""
        last, self._content = self._content, None
        try:
            self._content = content = read_config(self._path)
            if content == last:
                return None
            if not content:
                raise ConfigError(f"{self._path}: the file is empty, as it is while being saved")
            config = parse_config(content, self._path)
        except ConfigError as error:
            if str(error) != self._complaint:
                _log.warning("Keeping the prices in use, since the configuration cannot be read: %s", error)
            self._complaint = str(error)
            return None
        self._complaint = None
        return config
