"""One view of a repository for both subjects, made by walking and re-hashing its whole history.

It covers what HEAD, branches and tags reach. Damage to an object that nothing reaches is not seen.
"""

import os
import stat
from collections.abc import Container, Iterable
from functools import cache
from hashlib import sha256
from typing import NamedTuple, Protocol

MAX_OBJECT = 512 << 20
MAX_LISTING = 32 << 20  # a tree, a commit or a list of refs, which take many times their size once parsed
MAX_INFLATED = 16 << 30  # all objects together, with the steps of their deltas
MAX_OBJECTS = 2_000_000
MAX_ENTRIES = 20_000_000  # of all distinct trees together
MAX_REFS = 100_000
MAX_REF_BYTES = 4096
MAX_PATH_BYTES = 128 << 20  # all paths of one commit together; a few nested trees can name billions
PATH_OVERHEAD = 64
KEPT_BYTES = 32 << 20  # of parsed trees; the rest are read again when they are needed
ENTRY_OVERHEAD = 256


class Corrupt(Exception):
    """What is stored is missing, malformed, or does not match its hash."""


class Missing(Corrupt):
    """An object is not there."""


class NoFolder(Corrupt):
    """A repository's own folder is not there."""


class TooLarge(Exception):
    """What is stored is past a stated limit."""


class Unsupported(Exception):
    """The repository is in a valid format that the reader does not know."""


class Commit(NamedTuple):
    tree: str
    parents: tuple[str, ...]
    founding: bool = False  # Oak's first squash onto main, whose only parent is the branch that it merged


class Child(NamedTuple):
    name: bytes
    mode: str  # tree, file, executable, link or submodule
    id: str


class Allowance:
    """A limit on a total, for work that is harmless piece by piece."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit, self._what = limit, what
        self.left: float = limit

    def spend(self, amount: int) -> None:
        self.left -= amount
        if self.left < 0:
            raise TooLarge(f"the repository has more than {self._limit} {self._what}")


class Inflation(Allowance):
    def __init__(self) -> None:
        super().__init__(MAX_INFLATED, "bytes once inflated")

    def admit(self, name: str, size: int, listing: bool) -> None:
        """To be called with an object's declared size, before it is inflated."""
        within_limit(name, size, listing)
        self.spend(size)


class Store(Protocol):
    """Raw access to one repository. Each method checks the hash of what it returns."""

    branch: str | None  # None when HEAD is detached
    head: str | None  # None before the first commit
    branches: dict[str, str]
    tagged: list[str]
    inflation: Inflation
    unverified: set[str]  # commits read so far whose own hash cannot be checked

    def commit(self, name: str) -> Commit: ...
    def tree(self, name: str) -> list[Child]: ...
    def blob(self, name: str) -> bytes: ...
    def in_order(self, blobs: Iterable[str]) -> Iterable[str]: ...  # that in which they are quickest to read


def plain_file(path: str) -> bool:
    """Whether the file exists. A link, FIFO or device in its place is never opened."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return False
    if not stat.S_ISREG(mode):
        raise Corrupt(f"{path} is not a regular file")
    return True


def read_file(path: str, listing: bool = False) -> bytes | None:
    if not plain_file(path):
        return None
    within_limit(path, os.path.getsize(path), listing)
    with open(path, "rb") as file:
        return file.read()


def is_real(path: str) -> bool:
    """Whether no link lies on the way to it. `realpath` would follow a chain of links until the stack ran out."""
    while not os.path.islink(path):
        if (parent := os.path.dirname(path)) == path:
            return True
        path = parent
    return False


def plain_folder(path: str) -> str:
    if not os.path.isdir(path) or not is_real(path):
        raise NoFolder(f"{path} is missing or is not a real folder")
    return path


def size_limit(listing: bool = False) -> int:
    return min(MAX_LISTING, MAX_OBJECT) if listing else MAX_OBJECT


def within_limit(name: str, size: int, listing: bool = False) -> None:
    if size > (limit := size_limit(listing)):
        raise TooLarge(f"{name} holds {size} bytes, and the limit is {limit}")


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder on the way to one of them."""
    return {path[:end] for path in paths for end, letter in enumerate(path) if letter == "/"}


class Snapshot:
    """Whatever is wrong with the repository is raised while this is made, and not by its methods."""

    def __init__(self, store: Store) -> None:
        self.branch, self.head, self.branches = store.branch, store.head, store.branches
        self.unverified = store.unverified
        self.commits: dict[str, Commit] = {}
        self.store = store
        self._objects = Allowance(MAX_OBJECTS, "objects")
        self._entries = Allowance(MAX_ENTRIES, "entries in its trees")
        self._trees: dict[str, list[Child]] = {}
        self._parsed = 0
        self._extents: dict[str, tuple[int, int]] = {}  # how many paths a tree holds, and their bytes
        self._digests: dict[str, str] = {}
        self._names: dict[str, str] = {}
        pending = [*store.branches.values(), *store.tagged, *filter(None, [store.head])]
        while pending:
            if (name := pending.pop()) not in self.commits:
                commit = self.commits[name] = store.commit(name)
                self._objects.spend(len(commit.parents) or 1)
                pending += commit.parents
                self._walk(commit.tree)
        if self.unverified:
            self._refuse_cycles()
        for name in store.in_order(self._digests):
            self._digests[name] = sha256(store.blob(name)).hexdigest()
        store.inflation.left = float("inf")

    def _refuse_cycles(self) -> None:
        """Hashes rule them out, but only where each one is checked."""
        from graphlib import CycleError, TopologicalSorter

        try:
            TopologicalSorter({name: commit.parents for name, commit in self.commits.items()}).prepare()
        except CycleError as error:
            raise Corrupt(f"commit {error.args[1][0]} is its own ancestor") from error

    def _walk(self, root: str) -> None:
        """Reads each tree once, and adds up the paths of the whole without listing them."""
        paths = size = 0
        pending: list[tuple[str, int, tuple[int, int] | None]] = [(root, 0, None)]
        while pending:
            name, prefix, before = pending.pop()
            if before:
                self._extents[name] = paths - before[0], size - before[1] - (paths - before[0]) * prefix
                continue
            if not (extent := self._extents.get(name)):
                children = self._read_tree(name)
                pending.append((name, prefix, (paths, size)))
                pending += [(c.id, prefix + len(c.name) + 1, None) for c in children if c.mode == "tree"]
                extent = len(children), sum(len(child.name) for child in children)
            paths, size = paths + extent[0], size + extent[1] + extent[0] * prefix
            if size + paths * PATH_OVERHEAD > MAX_PATH_BYTES:
                raise TooLarge(f"tree {root} has too many paths")

    def _read_tree(self, name: str) -> list[Child]:
        children = self.store.tree(name)
        self._entries.spend(len(children))
        names = {child.name for child in children}
        joined = b"".join(names)
        if len(names) < len(children) or names & {b"", b".", b".."} or b"/" in joined or b"\0" in joined:
            raise Corrupt(f"tree {name} has a repeated or impossible name")
        known = len(self._digests)
        self._digests.update({child.id: "" for child in children if child.mode not in ("tree", "submodule")})
        self._objects.spend(1 + len(self._digests) - known)
        self._parsed += len(joined) + len(children) * ENTRY_OVERHEAD
        if self._parsed <= KEPT_BYTES:
            self._trees[name] = children
        return children

    def files(self, commit: str, folders: Container[str] | None = None) -> dict[str, str]:
        """The commit's whole tree, or its top and these folders. Names that are not UTF-8 keep their bytes."""
        files, read = {}, cache(self.store.tree)
        pending = [(b"", self.commits[commit].tree)]
        while pending:
            prefix, tree = pending.pop()
            for name, mode, target in self._trees.get(tree) or read(tree):
                if mode != "tree":
                    files[os.fsdecode(prefix + name)] = f"{mode} {self._digests.get(target, target)}"
                elif folders is None or os.fsdecode(prefix + name) in folders:
                    pending.append((prefix + name + b"/", target))
        return files

    def ancestors(self, tips: Iterable[str | None]) -> set[str]:
        """Those of the tips that it holds, and all that came before them."""
        seen, pending = set(), [tip for tip in tips if tip and tip in self.commits]
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += self.commits[name].parents
        return seen

    def holds(self, name: str) -> bool:
        return name in self.commits or name in self._extents or name in self._digests

    def contents(self, but: set[str]) -> set[str]:
        """The SHA-256 of every file, apart from those with these names in the store."""
        return {digest for name, digest in self._digests.items() if name not in but}

    def content(self, digest: str) -> bytes | None:
        self._names = self._names or {known: name for name, known in self._digests.items()}
        return self.store.blob(self._names[digest]) if digest in self._names else None
