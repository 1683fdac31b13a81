"""The processor's tests pass on the oldest SDK, on the first with `_on_ending`, and on the newest."""

import os
import subprocess
import sys

import pytest

from e2e.environments import PROJECT, uv

TESTS = (
    "tests/budgets",
    "tests/core",
    "tests/live",
    "tests/outputs",
    "tests/test_promises.py",
    "tests/test_corpus.py",
)


@pytest.mark.parametrize("version", ["==1.27.0", "==1.40.0", ">1.40"])
def test_an_sdk(version, tmp_path):
    python = tmp_path / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    uv("venv", "--python", sys.executable, tmp_path)
    uv("pip", "install", "--python", python, "--editable", PROJECT, "pytest", f"opentelemetry-sdk{version}")
    done = subprocess.run([python, "-m", "pytest", "-q", *TESTS], cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
