"""Writes that survive a crash."""

import os
import tempfile
from pathlib import Path


def sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def replace(path: Path, data: bytes) -> None:
    """Afterwards the file holds the old bytes or the new, never a part."""
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.write_bytes(data)
        sync(draft)
        draft.replace(path)
    sync(path.parent)
