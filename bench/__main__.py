"""`python -m bench [NAME...]` prints each figure as a ratio to its baseline, beside its target."""

import logging
import platform
import sys
from importlib import import_module
from importlib.metadata import version

logging.disable(logging.WARNING)
print(f"Python {platform.python_version()}, opentelemetry-sdk {version('opentelemetry-sdk')}")
for name in sys.argv[1:] or ("processor", "dialects", "scale", "budgets", "files", "ledger_writes", "ledger"):
    module = import_module(f"bench.{name}")
    print(f"\n{module.__doc__.splitlines()[0]}")
    for label, ratio, target in module.measure():
        verdict = "" if target is None else f"target {target:.2f}: {'met' if ratio <= target else 'MISSED'}"
        print(f"  {label:<62}{ratio:6.2f}  {verdict}".rstrip(), flush=True)
