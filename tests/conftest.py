import os

import pytest

from tests.tracing import Tracing


@pytest.fixture(autouse=True)
def no_settings_from_the_shell(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OTEL_", "SPANCOST_")):
            monkeypatch.delenv(name)


@pytest.fixture
def tracing():
    tracing = Tracing()
    yield tracing
    tracing.provider.shutdown()
