"""The file commands in a process of their own, with real pipes."""

import gzip
import os
import subprocess
import sys

from tests.files.otlp import RUN, call, document, lines, span, values


def spancost(*words, given, **variables):
    command = [sys.executable, "-m", "spancost", *words]
    return subprocess.run(command, input=given, capture_output=True, env=os.environ | variables, timeout=60)


def test_gzip_on_standard_input_is_enriched_to_standard_output():
    done = spancost("enrich", "-", given=gzip.compress(lines(RUN).encode()))
    assert (done.returncode, done.stderr) == (0, b"")
    assert values(done.stdout.decode(), "spancost.total.cost") == [0.007]


def test_bad_standard_input_exits_with_status_2_and_one_line():
    done = spancost("enrich", "-", given=lines(RUN, RUN).encode()[:-9])
    assert (done.returncode, done.stdout) == (2, b"")
    (message,) = done.stderr.decode().splitlines()
    assert message.startswith("spancost: standard input: line 2, column ")


def test_a_windows_code_page_gets_a_plain_tree_and_escapes():
    given = lines(document(span(1, name="café 計画"), call(2, 1))).encode()
    out = spancost("show", "-", given=given, PYTHONIOENCODING="cp1252").stdout.decode("cp1252")
    assert r"café \u8a08\u753b" in out
    assert "`- chat" in out
