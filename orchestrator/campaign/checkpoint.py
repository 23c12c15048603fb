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
from typing import BinaryIO, NamedTuple

import pydantic
import zstandard

from orchestrator.journal.fold import State
from orchestrator.journal.log import Position

LONG, EACH_ROW = 5_000_000, 4500
KEPT = 8


def code_digest(*packages: str) -> str:
    root = Path(__file__).parents[1]
    paths = sorted(path for name in packages for path in (root / name).glob("[!.]*.*"))
    return sha256(b"".join(sha256(path.read_bytes()).digest() for path in paths)).hexdigest()


def pays(size: int, state: State) -> bool:
    """Whether a journal has LONG bytes, beyond those that are folded in the time that its rows take to load."""
    return size >= LONG + EACH_ROW * len(state.finished)


class Folded(NamedTuple):
    plan_sha256: str
    state: State
    position: Position


class Checkpoint:
    def __init__(self, cache: Path, plan: bytes, journal: BinaryIO) -> None:
        self._path, self._journal, self._covered = cache / "folds" / sha256(plan).hexdigest(), journal, 0

    def restore(self) -> Folded | None:
        """Leaves the journal at the position that it gives, or else at its start."""
        with suppress(OSError, ValueError):
            self._require_private()
            size, digest, packed = self._path.read_bytes().split(b"\n", 2)
            if digest == self._digest(int(size), packed):
                self._covered = int(size)
                restored: Folded = pickle.loads(zstandard.decompress(packed))
                return restored
        self._journal.seek(0)
        return None

    def save(self, folded: Folded) -> None:
        size = folded.position.size
        if pays(size, folded.state) and size > 1.05 * self._covered:
            with suppress(OSError):  # a cache that cannot be written costs time alone
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._require_private()
                packed = zstandard.compress(pickle.dumps(folded), 1)
                self._path.write_bytes(b"%d\n%s\n%s" % (size, self._digest(size, packed), packed))
                for old in sorted(self._path.parent.iterdir(), key=os.path.getmtime)[:-KEPT]:
                    old.unlink()

    def _require_private(self) -> None:
        found = self._path.parent.lstat()
        if found.st_uid != os.geteuid() or found.st_mode & 0o077:
            raise PermissionError

    def _digest(self, size: int, packed: bytes) -> bytes:
        code = f"{sys.version} {pydantic.VERSION} {code_digest('journal', 'plan', 'campaign')}"
        digest = sha256(f"{code} {self._path.name} {size}".encode() + packed)
        self._journal.seek(0)
        while size > 0 and (chunk := self._journal.read(min(size, 1 << 20))):
            digest.update(chunk)
            size -= len(chunk)
        return digest.hexdigest().encode()
