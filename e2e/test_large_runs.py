"""A million live spans, at the real limits, leave memory flat."""

import subprocess
import sys

import pytest

from e2e.environments import PROJECT

PROGRAM = """
import gc, sys
from tests.tracing import Tracing, call

tracing = Tracing()
root = tracing.start("root")
for number in range(1_000_000):
    {step}
    if number % 1000 == 0:
        tracing.exporter.clear()
    if number in (99_999, 999_999):
        gc.collect()
        print(sys.getallocatedblocks())
root.end()
tracing.provider.force_flush()
print(tracing.total("root")[0])
"""


@pytest.mark.parametrize(
    ("step", "total"),
    [
        ('tracing.whole("call", root, call(id=f"id-{number}"))', "3500.0"),  # $0.0035 each
        ('tracing.start("never ends", root if number % 2 else None, call())', "None"),
    ],
    ids=["one run", "spans that never end"],
)
def test_ten_times_the_spans_take_little_more_memory(step, total):
    command = [sys.executable, "-c", PROGRAM.format(step=step)]
    early, late, cost = subprocess.check_output(command, cwd=PROJECT, text=True).split()
    print(f"memory blocks: {early} at 100,000 spans, {late} at a million")
    assert int(late) < 1.25 * int(early)
    assert cost == total
