import pytest


@pytest.fixture
def location(tmp_path):
    """A new ledger. `e2e/test_ledger.py` runs the tests that take this on PostgreSQL too."""
    return str(tmp_path / "costs.db")
