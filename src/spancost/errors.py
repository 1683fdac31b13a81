"""Errors that a user can fix. Each message is one line that names the place and the cause."""


class InputError(ValueError):
    """A file or an argument cannot be used."""


class ConfigError(InputError):
    """The configuration cannot be used."""
