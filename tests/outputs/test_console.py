"""One line for each run."""

from tests.tracing import Tracing, call


def test_each_run_gets_a_line_that_never_shows_unknown_as_zero(monkeypatch, capsys):
    monkeypatch.setenv("SPANCOST_CONSOLE", "1")
    tracing = Tracing()
    tracing.whole("no calls")
    tracing.whole("answer", None, call())
    tracing.whole("cut\x1b[2J\n", None, call(1000, None))
    tracing.whole("mystery", None, call(model="acme-large"))
    assert capsys.readouterr().err.splitlines() == [
        "spancost: answer: $0.0035, 1 call, 1,000 tokens in, 100 out",
        r"spancost: cut\x1b[2J\n: $0.0025, 1 call (incomplete), 1,000 tokens in, 0 out",
        "spancost: mystery: cost unknown, 1 call (1 unpriced), 1,000 tokens in, 100 out",
    ]
