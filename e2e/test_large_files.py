"""Memory does not grow with the input. A call costs $0.0035, as in tests/files/otlp.py."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pytest

from tests.files.otlp import call, document, lines, span

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads a process's peak memory from /proc")

TOTAL = re.compile(rb'"spancost.total.cost","value":\{"doubleValue":([\d.]+)\}')
MEASURED = """
import re, sys
from spancost.cli import main
status = main()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr)
sys.exit(status)
"""


def enrich(text: Iterable[str]) -> tuple[Counter[float], int]:
    """How many spans have each total, and the peak memory in megabytes. No file holds the text."""
    pipe = subprocess.PIPE
    command = [sys.executable, "-c", MEASURED, "enrich", "-"]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        process.stdin.writelines(map(str.encode, text))
        process.stdin.close()
        totals: Counter[float] = Counter()
        rest = b""
        while block := process.stdout.read(1 << 20):
            whole, key, rest = (rest + block).rpartition(b'"key"')
            totals.update(map(float, TOTAL.findall(whole)))
            rest = key + rest
        totals.update(map(float, TOTAL.findall(rest)))
        messages = process.stderr.read()
    assert process.returncode == 0, messages
    return totals, int(messages) // 1024


def one_document(spans: Iterable[dict[str, Any]]) -> Iterator[str]:
    yield '{"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {"name": "app"}, "spans": [\n'
    for number, each in enumerate(spans):
        yield (",\n  " if number else "  ") + json.dumps(each)
    yield "\n]}]}]}\n"


def test_a_document_of_two_gigabytes_whose_roots_come_last() -> None:
    traces = range(1, 100_001)
    prompt = {"gen_ai.input.messages": "word " * 2000}
    calls = (call(number, 1, prompt, trace=trace) for number in (2, 3) for trace in traces)
    totals, megabytes = enrich(one_document(chain(calls, (span(1, trace=trace) for trace in traces))))
    print(f"{megabytes} MB")
    assert totals == {0.007: 100_000}
    assert megabytes < 200


def test_one_trace_of_a_million_spans() -> None:
    def agents() -> Iterator[str]:
        yield lines(document(span(1)))
        for agent in range(100, 1_000_100, 100):
            calls = (call(number, agent, end=number + 1) for number in range(agent + 1, agent + 100))
            yield lines(document(*calls, span(agent, 1, end=agent + 100)))

    totals, megabytes = enrich(agents())
    print(f"{megabytes} MB")
    assert totals == {0.3465: 10_000, 3465.0: 1}
    assert megabytes < 400


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_it_leaves_no_temporary_file(stop: int, tmp_path: Path) -> None:
    command = [sys.executable, "-m", "spancost", "enrich", "-", "-o", tmp_path / "out.jsonl"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),  # a shell's background job ignores SIGINT
    ) as process:
        assert process.stdin
        for trace in range(1, 5000):  # enough to go to disk
            process.stdin.write(
                lines(document(call(1, None, {"text": "word " * 2000}, trace=trace))).encode()
            )
        process.stdin.flush()
        process.send_signal(stop)
    assert process.returncode != 0
    assert not list(tmp_path.iterdir())
