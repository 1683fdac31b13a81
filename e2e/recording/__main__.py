"""Usage: python -m e2e.recording [LIBRARY...]

Records the named files of `tests/recorded` again, or all of them.
"""

import json
import sys

from e2e.environments import PROJECT
from e2e.launch import launch
from e2e.recording.case import to_case
from e2e.recording.takes import TAKES

for library in sys.argv[1:] or TAKES:
    lines = []
    for take in TAKES[library]:
        # A batch groups its spans by scope, which would lose the order in which they ended.
        outcome = launch(
            take.setups, *take.tasks, within=take.environment, OTEL_BSP_MAX_EXPORT_BATCH_SIZE="1"
        )
        lines += [json.dumps(to_case(take, task, outcome), separators=(",", ":")) for task in take.tasks]
    (PROJECT / f"tests/recorded/{library}.jsonl").write_text("\n".join(lines) + "\n", newline="\n")
    print(f"{library}: {len(lines)} cases", file=sys.stderr)
