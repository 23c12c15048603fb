"""One view of a repository for both subjects, made by walking and re-hashing its whole history.

It covers what HEAD, branches and tags reach. Damage to an object that nothing reaches is not seen.
"""

import os
import stat
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple, Protocol

MAX_OBJECT = 512 << 20
MAX_PATH_BYTES = 128 << 20  # all paths of one tree together; a few nested trees can name billions


class Corrupt(Exception):
    """What is stored is missing, malformed, or does not match its hash."""


class TooLarge(Exception):
    """What is stored is past a stated limit."""


class Unsupported(Exception):
    """The repository is in a valid format that the reader does not know."""


class Commit(NamedTuple):
    tree: str
    parents: tuple[str, ...]


class Child(NamedTuple):
    name: bytes
    mode: str  # tree, file, executable, link or submodule
    id: str


class Store(Protocol):
    """Raw access to one repository. Each method checks the hash of what it returns."""

    branch: str | None  # None when HEAD is detached
    head: str | None  # None before the first commit
    branches: dict[str, str]
    tagged: list[str]

    def commit(self, name: str) -> Commit: ...
    def tree(self, name: str) -> list[Child]: ...
    def blob(self, name: str) -> bytes: ...


def plain_file(path: str) -> bool:
    """Whether the file exists. A link, FIFO or device in its place is never opened."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return False
    if not stat.S_ISREG(mode):
        raise Corrupt(f"{path} is not a regular file")
    return True


def is_real(path: str) -> bool:
    """Whether no link lies on the way to it."""
    return os.path.realpath(path) == os.path.abspath(path)


def plain_folder(path: str) -> str:
    if not os.path.isdir(path) or not is_real(path):
        raise Corrupt(f"{path} is missing or is not a real folder")
    return path


def within_limit(name: str, size: int) -> None:
    if size > MAX_OBJECT:
        raise TooLarge(f"{name} holds {size} bytes, and the limit is {MAX_OBJECT}")


class Snapshot:
    def __init__(self, store: Store) -> None:
        self.branch, self.head, self.branches = store.branch, store.head, store.branches
        self.commits: dict[str, Commit] = {}
        self._store = store
        self._trees: dict[str, list[Child]] = {}
        self._digests: dict[str, str] = {}
        pending = [*store.branches.values(), *store.tagged, *filter(None, [store.head])]
        while pending:
            if (name := pending.pop()) not in self.commits:
                commit = self.commits[name] = store.commit(name)
                pending += commit.parents
                self._verify(commit.tree)

    def _verify(self, root: str) -> None:
        pending = [root]
        while pending:
            if (name := pending.pop()) in self._trees:
                continue
            children = self._trees[name] = self._store.tree(name)
            names = {child.name for child in children}
            if len(names) < len(children) or names & {b"", b".", b".."} or any(b"/" in n for n in names):
                raise Corrupt(f"tree {name} has a repeated or impossible name")
            for child in children:
                if child.mode == "tree":
                    pending.append(child.id)
                elif child.mode != "submodule" and child.id not in self._digests:
                    self._digests[child.id] = sha256(self._store.blob(child.id)).hexdigest()

    def files(self, commit: str) -> dict[str, str]:
        """The commit's whole tree. Names that are not UTF-8 keep their bytes as surrogates."""
        files, room = {}, MAX_PATH_BYTES
        pending = [(b"", self.commits[commit].tree)]
        while pending:
            prefix, tree = pending.pop()
            for name, mode, target in self._trees[tree]:
                path = prefix + name
                if (room := room - len(path) - 64) < 0:
                    raise TooLarge(f"the tree of {commit} has too many paths")
                if mode == "tree":
                    pending.append((path + b"/", target))
                else:
                    files[os.fsdecode(path)] = f"{mode} {self._digests.get(target, target)}"
        return files

    def ancestors(self, tips: Iterable[str]) -> set[str]:
        """The tips, and all that came before them."""
        seen, pending = set(), list(tips)
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += self.commits[name].parents
        return seen

    def content(self, digest: str) -> bytes | None:
        name = next((name for name, known in self._digests.items() if known == digest), None)
        return self._store.blob(name) if name else None
