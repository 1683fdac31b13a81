import sys

import pytest

from spancost.files import progress
from tests.files.otlp import RUN, lines


@pytest.fixture(autouse=True)
def _at_once(monkeypatch):
    monkeypatch.setattr(progress, "INTERVAL", 0)


def test_a_terminal_sees_progress_which_is_then_wiped(command, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    *said, wiped, rest = command("enrich", lines(RUN))[2].split("\r")
    assert {line.strip() for line in said} == {"", "reading 0.json: 0 MB", "pricing: 3 of 3 spans"}
    assert (wiped.strip(), rest) == ("", "")


def test_a_log_sees_none(command):
    assert command("enrich", lines(RUN))[2] == ""
