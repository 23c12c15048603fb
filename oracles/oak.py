"""Reads Oak's SQLite database directly, in hash format v1. The `oak` binary is never run."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable
from typing import Any

import zstandard
from blake3 import blake3

from oracles.snapshot import (
    MAX_OBJECT,
    Child,
    Commit,
    Corrupt,
    Unsupported,
    plain_file,
    plain_folder,
    within_limit,
)

EMPTY = blake3(b"").hexdigest()  # the empty blob and the empty tree, which need no row
TABLES = {"blobs", "trees", "commits", "branches", "branch_heads", "metadata"}
MODES = {
    (b"tree", b"tree"): "tree",
    (b"blob", b"regular"): "file",
    (b"blob", b"executable"): "executable",
    (b"blob", b"symlink"): "link",
}
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.(\d{3}){1,3})?\+00:00")


def commit_hash(fields: Iterable[str]) -> str:
    """Over branch, parent, merge parent, tree, author, message and timestamp; absent ones are empty."""
    return blake3("\n".join(fields).encode()).hexdigest()


class Repository:
    def __init__(self, checkout: str, former_names: Iterable[str] = ()) -> None:
        """Renaming a branch relabels its commits without re-hashing them, hence `former_names`."""
        self._former_names = list(former_names)
        self._inflater = zstandard.ZstdDecompressor()
        source = plain_folder(f"{checkout}/.oak") + "/oak.db"
        if not plain_file(source):
            raise Corrupt(f"{source} is missing")
        # SQLite must write in order to replay a log that a killed process left, so it gets a copy.
        self._scratch = tempfile.TemporaryDirectory()
        copy = os.path.join(self._scratch.name, "oak.db")
        for suffix in ("", "-wal", "-journal"):
            if plain_file(source + suffix):
                shutil.copyfile(source + suffix, copy + suffix)
        self._db = sqlite3.connect(copy)
        self._query("PRAGMA trusted_schema = OFF")
        tables = self._query("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        if missing := TABLES - {name for (name,) in tables}:
            raise Corrupt(f"the database has no table {min(missing)}")

        metadata = dict(self._query("SELECT key, CAST(value AS TEXT) FROM metadata"))
        if metadata.get("hash_format", "v1") != "v1":
            self._reject_format(metadata["hash_format"])
        heads = self._query("SELECT branch_name, head_hash FROM branch_heads")
        self.branches = {str(branch): str(head) for branch, head in heads}
        self.tagged: list[str] = []
        self.branch: str | None = metadata.get("current_branch") or None
        self.head: str | None = self._inherited_head(self.branch) if self.branch else metadata.get("head")

    def commit(self, name: str) -> Commit:
        columns = "branch_name, parent_hash, merge_parent_hash, manifest_hash, author, message, timestamp"
        branch, *rest = (str(field or "") for field in self._row("commit", columns, name))
        if not any(commit_hash([label, *rest]) == name for label in (branch, *self._former_names)):
            raise Corrupt(f"commit {name} does not match its hash, or a branch made for it was renamed")
        if not TIMESTAMP.fullmatch(rest[-1]):
            raise Corrupt(f"commit {name} has a malformed timestamp")
        return Commit(rest[2], tuple(filter(None, rest[:2])))

    def tree(self, name: str) -> list[Child]:
        if name == EMPTY:
            return []
        (stored,) = self._row("tree", "CAST(content AS BLOB)", name)
        children: list[Child] = []
        for line in self._verified("tree", name, self._inflate(name, stored, MAX_OBJECT)).split(b"\n"):
            fields = line.split(b"\t")
            if len(fields) != 4 or not (mode := MODES.get((fields[0], fields[3]))):
                raise Corrupt(f"tree {name} is malformed")
            if children and fields[1] <= children[-1].name:
                raise Corrupt(f"tree {name} is out of order")
            children.append(Child(fields[1], mode, fields[2].decode("latin-1")))
        return children

    def blob(self, name: str) -> bytes:
        if name == EMPTY:
            return b""
        stored, size, codec = self._row("blob", "CAST(content AS BLOB), size, codec", name)
        if codec not in (0, 1) or not isinstance(size, int):
            raise Corrupt(f"blob {name} has an impossible size or codec")
        within_limit(f"blob {name}", size)
        data = self._inflate(name, stored, size) if codec else stored or b""
        if len(data) != size:
            raise Corrupt(f"blob {name} is not as long as it says")
        return self._verified("blob", name, data)

    def _inherited_head(self, branch: str | None) -> str | None:
        """A branch with no commit of its own stands where its parent does."""
        parents = dict(self._query("SELECT name, parent_branch FROM branches"))
        while branch and branch not in self.branches:
            branch = parents.pop(branch, None)
        return self.branches[branch] if branch else None

    def _reject_format(self, claimed: str) -> None:
        """A label alone must not turn an agent's failure into ours: the objects have to bear it out."""
        root = "SELECT manifest_hash FROM commits JOIN branch_heads ON hash = head_hash LIMIT 1"
        for name, stored in self._query(f"SELECT hash, CAST(content AS BLOB) FROM trees WHERE hash = ({root})"):
            content = self._inflate(name, stored, MAX_OBJECT)
            if claimed == "v2" and blake3(b"oak-tree\0" + content).hexdigest() == name:
                raise Unsupported("objects are hashed in format v2")
        raise Corrupt(f"the database claims hash format {claimed!r}, which its objects are not in")

    def _inflate(self, name: str, stored: bytes | None, limit: int) -> bytes:
        data = bytearray()
        try:
            reader = self._inflater.stream_reader(stored or b"", read_across_frames=True)
            while len(data) <= limit and (block := reader.read(1 << 16)):
                data += block
        except zstandard.ZstdError as error:
            raise Corrupt(f"object {name} is damaged: {error}") from error
        within_limit(f"object {name}", len(data))
        return bytes(data)

    def _verified(self, kind: str, name: str, data: bytes) -> bytes:
        if blake3(data).hexdigest() != name:
            raise Corrupt(f"{kind} {name} does not match its hash")
        return data

    def _row(self, kind: str, columns: str, name: str) -> tuple[Any, ...]:
        if not (rows := self._query(f"SELECT {columns} FROM {kind}s WHERE hash = ? LIMIT 1", name)):
            raise Corrupt(f"{kind} {name} is missing")
        return rows[0]

    def _query(self, sql: str, *parameters: str) -> list[tuple[Any, ...]]:
        try:
            return self._db.execute(sql, parameters).fetchall()
        except (sqlite3.Error, UnicodeError) as error:
            raise Corrupt(f"the database is damaged: {error}") from error
