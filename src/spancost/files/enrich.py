"""`spancost enrich`: the same documents, with costs."""

import math
from collections.abc import Sequence
from contextlib import closing

from spancost.files.destination import check_destination, write_out
from spancost.files.edits import Draft, written_in
from spancost.files.otlp import ATTRIBUTES, PLACE
from spancost.files.progress import Progress
from spancost.files.traces import enriched
from spancost.stage import Stage


def enrich(paths: Sequence[str], stage: Stage, output: str) -> None:
    """Writes nothing until all the input has proved good."""
    check_destination(output)
    with closing(Draft()) as draft:
        with closing(Progress()) as progress:
            for batch in enriched(paths, stage, progress, draft):
                for span, found, size, earlier, copies in batch:
                    if earlier or len(span.attributes) != size:
                        draft.edit(found[PLACE], size, earlier, span.attributes)
                    for copy in copies:
                        now = written_in(span.attributes) or {}
                        if now != (had := written_in(copy[ATTRIBUTES]) or {}):
                            draft.replace(copy[PLACE], had, now)
        stage.runs.place_calls()
        stage.outputs.flush(math.inf)
        write_out(output, draft.lines())
