"""With no tracing and no backend: record responses, and print each run's cost at your own prices."""

from pathlib import Path

import spancost

spancost.instrument(Path(__file__).with_name("own_prices.yaml"))

with spancost.run("triage"):
    # A client's response object works in the same way as these dicts.
    spancost.record({"model": "house-model", "usage": {"prompt_tokens": 4000, "completion_tokens": 500}})
    spancost.record({"model": "gpt-4o", "usage": {"prompt_tokens": 1000, "completion_tokens": 100}})
