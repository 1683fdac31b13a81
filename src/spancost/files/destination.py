"""Where `enrich` writes. A file is replaced only by a whole new one."""

import gzip
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from spancost.errors import InputError


def check_destination(name: str) -> None:
    """Finds the usual slips before the input is read, which may take minutes."""
    if os.path.isdir(name):
        raise InputError(f"{name}: is a folder, and the output needs a file's name")
    if not os.path.isdir(os.path.dirname(name) or "."):
        raise InputError(f"{name}: its folder does not exist")


def write_out(name: str, pieces: Iterable[bytes]) -> None:
    """`-` is standard output. A name that ends in `.gz` is gzipped."""
    if name == "-":
        sys.stdout.buffer.writelines(pieces)
        return
    # A device or a pipe must not be replaced.
    special = os.path.exists(name) and not os.path.isfile(name)
    try:
        with open(name, "wb") if special else _replacing(name) as file:
            if name.endswith(".gz"):
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as zipped:
                    zipped.writelines(pieces)
            else:
                file.writelines(pieces)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


@contextmanager
def _replacing(name: str) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(name))
    partial = target.with_name(f".spancost-{secrets.token_hex(8)}.part")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())  # it may be about to replace the only copy of its input
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
