"""Makes the traces in `tests/recorded`."""
