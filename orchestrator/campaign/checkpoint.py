"""Remembers the fold of a long journal, so that a reader has only to fold what was appended since.

A checkpoint is kept in the user's cache and never in a campaign, so that none arrives with someone else's folder.
It is used only if the code, the plan and every byte of the journal that it covers hash as they did. Loading
a pickle can run code, so its folder must be one that nobody else can enter.
"""

import os
import pickle
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

import pydantic
import zstandard

from orchestrator.journal.fold import State
from orchestrator.journal.log import Position

LONG = 50_000_000  # bytes. Fewer are folded about as fast as a checkpoint is loaded
KEPT = 8


def code_digest(*packages: str) -> str:
    root = Path(__file__).parents[1]
    paths = sorted(path for name in packages for path in (root / name).glob("[!.]*.*"))
    return sha256(b"".join(sha256(path.read_bytes()).digest() for path in paths)).hexdigest()


class Checkpoint:
    def __init__(self, cache: Path, plan_sha256: str, journal: BinaryIO) -> None:
        self._path, self._journal, self._covered = cache / "folds" / plan_sha256, journal, 0

    def restore(self) -> tuple[State, Position] | None:
        """Leaves the journal at the position that it gives, or else at its start."""
        with suppress(OSError, ValueError):
            self._require_private()
            size, digest, packed = self._path.read_bytes().split(b"\n", 2)
            if digest == self._digest(int(size), packed):
                self._covered = int(size)
                restored: tuple[State, Position] = pickle.loads(zstandard.decompress(packed))
                return restored
        self._journal.seek(0)
        return None

    def save(self, state: State, position: Position) -> None:
        if position.size >= LONG and position.size > 1.05 * self._covered:
            with suppress(OSError):  # a cache that cannot be written costs time alone
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._require_private()
                packed = zstandard.compress(pickle.dumps((state, position)), 1)
                self._path.write_bytes(b"%d\n%s\n%s" % (position.size, self._digest(position.size, packed), packed))
                for old in sorted(self._path.parent.iterdir(), key=os.path.getmtime)[:-KEPT]:
                    old.unlink()

    def _require_private(self) -> None:
        found = self._path.parent.lstat()
        if found.st_uid != os.geteuid() or found.st_mode & 0o077:
            raise PermissionError

    def _digest(self, size: int, packed: bytes) -> bytes:
        digest = sha256(f"{sys.version} {pydantic.VERSION} {code_digest('journal', 'plan')} {size}".encode() + packed)
        self._journal.seek(0)
        while size > 0 and (chunk := self._journal.read(min(size, 1 << 20))):
            digest.update(chunk)
            size -= len(chunk)
        return digest.hexdigest().encode()
