"""Reads Oak's SQLite database directly, in hash format v1. The `oak` binary is never run."""

import io
import re
from collections.abc import Iterable, Mapping
from functools import cached_property

import zstandard
from blake3 import blake3

from oracles.oak_database import Database
from oracles.records import PROJECT, STORE
from oracles.snapshot import (
    Child,
    Commit,
    Corrupt,
    Inflation,
    Snapshot,
    TooLarge,
    Unsupported,
    plain_folder,
    size_limit,
)

EMPTY = blake3(b"").hexdigest()  # the empty blob and the empty tree, which need no row
MODES = {
    (b"tree", b"tree"): "tree",
    (b"blob", b"regular"): "file",
    (b"blob", b"executable"): "executable",
    (b"blob", b"symlink"): "link",
}
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.(\d{3}){1,3})?\+00:00")
HASH = re.compile("[0-9a-f]{64}")
COMMIT = "branch_name, parent_hash, merge_parent_hash, manifest_hash, author, message, timestamp"


def commit_hash(fields: Iterable[str]) -> str:
    """Over branch, parent, merge parent, tree, author, message and timestamp; absent ones are empty."""
    return blake3("\n".join(fields).encode()).hexdigest()


class Repository:
    """Renaming a branch relabels its commits without re-hashing them, and Oak keeps no record of the old name.

    So each commit is also tried under `former_names`. Where those map the fixture's branches to their tips, a later
    commit that fits no name is taken as `unverified` if its branch bears the mark of a rename. Its trees and files
    are verified as ever, and the fixture's own commits are never excused.
    """

    def __init__(self, checkout: str, former_names: Iterable[str] = (), store: str = ".oak/oak.db") -> None:
        self._former_names = list(former_names)
        self._tips = list(former_names.values()) if isinstance(former_names, Mapping) else []
        self._inflater = zstandard.ZstdDecompressor()
        folder, _, name = f"{checkout}/{store}".rpartition("/")
        self._db = Database(f"{plain_folder(folder)}/{name}")
        self._v2 = False
        self.inflation = Inflation()
        self.unverified: set[str] = set()
        self.tagged: list[str] = []
        heads = self._db.listing("branch_heads", "branch_name, head_hash")
        self.branches = {str(branch): str(head) for branch, head in heads}
        self.branch = self._setting("current_branch") or None
        self.head = self._inherited_head(self.branch) if self.branch else self._setting("head")
        if (claimed := self._setting("hash_format")) not in (None, "v1"):
            self._reject_format(claimed)

    def commit(self, name: str) -> Commit:
        branch, *rest = fields = [str(field or "") for field in self._db.object("commit", COMMIT, name)]
        parent, merged, tree, author, _, timestamp = rest
        parents = tuple(filter(None, [parent, merged]))
        for label in (branch, *self._former_names):
            self.inflation.spend(sum(map(len, fields)))
            if commit_hash([label, *rest]) == name:
                break
        else:
            if not self._v2 and not (self._tips and branch in self._renamed and name not in self._fixture):
                raise Corrupt(f"commit {name} does not match its hash")
            self.unverified.add(name)
        # A line break in any field but the message would let one hash stand for two different commits.
        if "\n" in branch + author or not all(map(HASH.fullmatch, [name, tree, *parents])):
            raise Corrupt(f"commit {name} is malformed")
        if not TIMESTAMP.fullmatch(timestamp):
            raise Corrupt(f"commit {name} has a malformed timestamp")
        return Commit(tree, parents, founding=bool(merged and not parent))

    def tree(self, name: str) -> list[Child]:
        if name == EMPTY:
            return []
        (stored,) = self._db.object("tree", "CAST(content AS BLOB)", name)
        data = self._inflate(name, stored, limit := size_limit(listing=True))  # a tree does not declare its size
        if len(data) > limit:
            raise TooLarge(f"tree {name} holds more than the limit of {limit} bytes")
        self.inflation.spend(len(data))
        children: list[Child] = []
        for line in self._verified("tree", name, data).split(b"\n"):
            fields = line.split(b"\t")
            if len(fields) != 4 or len(fields[2]) != 64 or not (mode := MODES.get((fields[0], fields[3]))):
                raise Corrupt(f"tree {name} is malformed")
            if children and fields[1] <= children[-1].name:
                raise Corrupt(f"tree {name} is out of order")
            children.append(Child(fields[1], mode, fields[2].decode("latin-1")))
        return children

    def blob(self, name: str) -> bytes:
        if name == EMPTY:
            return b""
        stored, size, codec = self._db.object("blob", "CAST(content AS BLOB), size, codec", name)
        if codec not in (0, 1) or not isinstance(size, int) or size < 0:
            raise Corrupt(f"blob {name} has an impossible size or codec")
        self.inflation.admit(f"blob {name}", size, listing=False)
        data = self._content(name, stored, size, codec)
        if len(data) != size:
            raise Corrupt(f"blob {name} is not as long as it says")
        return self._verified("blob", name, data)

    def in_order(self, blobs: Iterable[str]) -> Iterable[str]:
        return sorted(blobs)  # as in the index

    @cached_property
    def _renamed(self) -> set[str]:
        """A rename adds a row to `branches` and deletes an earlier one, which leaves a gap in the row numbers."""
        rows = self._db.listing("branches", "rowid, name")
        rows = sorted((number, str(name)) for number, name in rows if isinstance(number, int))
        return {name for place, (number, name) in enumerate(rows, 1) if number > place}

    @cached_property
    def _fixture(self) -> set[str]:
        """The tips, and the commits that their rows lead to."""
        seen, pending = set(), list(self._tips)
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                parents = self._db.row("commits", "parent_hash, merge_parent_hash", "hash", name) or ()
                pending += (parent for parent in map(str, parents) if HASH.fullmatch(parent))
        return seen

    def _setting(self, key: str) -> str | None:
        row = self._db.row("metadata", "CAST(value AS TEXT)", "key", key)
        return row[0] if row else None

    def _inherited_head(self, branch: str | None) -> str | None:
        """A branch with no commit of its own stands where its parent does."""
        parents = dict(self._db.listing("branches", "name, parent_branch"))
        while branch and branch not in self.branches:
            branch = parents.pop(branch, None)
        return self.branches[branch] if branch else None

    def _reject_format(self, claimed: str | None) -> None:
        """A label must not turn an agent's failure into ours: every tree and file has to bear it out.

        Commits cannot, as v2 hashes file modes that the database does not keep.
        """
        self._v2 = claimed == "v2"
        try:
            borne_out = self._v2 and self.head and Snapshot(self).files(self.head)
        except Corrupt:
            borne_out = False
        if borne_out and self._tips:
            raise Corrupt("the fixture was in hash format v1, and its objects have been replaced by some in v2")
        if borne_out:
            raise Unsupported("objects are hashed in format v2")
        raise Corrupt(f"the database claims hash format {claimed!r}, which its objects are not in")

    def _content(self, name: str, stored: bytes | None, size: int, codec: int) -> bytes:
        return self._inflate(name, stored, size) if codec else stored or b""

    def _inflate(self, name: str, stored: bytes | None, limit: int) -> bytes:
        """Stops one byte past the limit."""
        try:
            return self._inflater.stream_reader(stored or b"", read_across_frames=True).read(limit + 1)
        except zstandard.ZstdError as error:
            raise Corrupt(f"object {name} is damaged: {error}") from error

    def _hash(self, kind: str, data: bytes) -> str:
        return blake3(b"oak-%s\0" % kind.encode() if self._v2 else b"").update(data).hexdigest()

    def _verified(self, kind: str, name: str, data: bytes) -> bytes:
        if self._hash(kind, data) != name:
            raise Corrupt(f"{kind} {name} does not match its hash")
        return data


class Served(Repository):
    """A server keeps a large file only as chunks, and prefers a file's chunks wherever it has any."""

    def _content(self, name: str, stored: bytes | None, size: int, codec: int) -> bytes:
        joined = io.BytesIO()
        for chunk in self._db.chunks(name):
            if not joined.write(chunk) or joined.tell() > size:
                raise Corrupt(f"the chunks of blob {name} are not as long as it says")
        return joined.getvalue() or super()._content(name, stored, size, codec)


def served(workspace: str, former_names: Iterable[str]) -> Repository:
    """The server keeps a commit's own label through a rename, so no commit of its is excused."""
    return Served(workspace, list(former_names), f"{STORE}/{PROJECT}.oakdb")


def beside(first: str, checkout: str, former_names: Iterable[str]) -> Repository:
    return Repository(checkout, former_names)
