"""What passes between the controller and an evaluator.

A file is described as `MODE SHA256`, where the mode is file, executable, link or submodule.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

WORKSPACE = "/workspace"
CHECKOUT = "/workspace/repo"
STORE = "store"  # a server's folder in its workspace
PROJECT = "team/project"
PORT = 7801  # on the loopback of a server's container, and of each that the relay leads to it
REMOTE = f"http://127.0.0.1:{PORT}/{PROJECT}"
INVARIANTS = ("exactly_once", "idempotent_retry", "unpublished_preserved")
MAX_PART = 1 << 20
MAX_MESSAGE = 256 << 20


@dataclass(frozen=True)
class Contract:
    branch: str  # where the work must be committed
    tips: dict[str, str]  # the fixture's branches, whose commits must survive
    tree: dict[str, str]  # the whole tree that must be committed
    before: dict[str, tuple[str | None, str | None]]  # the task's paths at the start: committed, on disk
    work: dict[str, str | None]  # uncommitted work that must survive; None is a deletion
    texts: dict[str, str]  # small expected files by hash, for showing differences
    commits: int | None = None  # how many must be added to the branch
    merged: dict[str, bool] = field(default_factory=dict)  # whether HEAD must descend from a branch, or must not
    answer_file: str | None = None
    answers: dict[str, str] = field(default_factory=dict)  # the facts that it must state
    free: list[str] = field(default_factory=list)  # files and folders whose content only the test judges
    test: dict[str, Any] | None = None  # command, inputs, outputs, seconds, and hidden files as Latin-1
    editing_only: bool = False  # `tree` must be on disk, and nothing may be committed
    remote: dict[str, Any] | None = None  # a Publication, if there is a server

    def is_open(self, path: str) -> bool:
        """Whether the agent chooses what is there, so that `tree` says only how it began."""
        if path == self.answer_file:
            return True
        return path not in self.work and any(is_within(path, place) for place in self.free)


@dataclass(frozen=True)
class Publication:
    branch: str  # of the server, where the work must arrive
    tips: dict[str, str]  # the server's branches at the start
    tree: dict[str, str]  # what that branch must hold at the end
    changed: list[str]  # the paths at which it did not at the start
    unpublished: list[str]  # the first copy's branches with commits that the server lacks
    drafts: dict[str, str | None]  # what those commits did, on its current branch
    scope: str | None  # how much must be acquired, if the agent starts with nothing
    folders: list[str]  # of a sparse copy
    other: str | None  # second or recipient: another copy, which must hold `tree`


@dataclass(frozen=True)
class Witnessed:
    """What the controller itself heard from a server about the task's branch."""

    served: str | None  # its head after the restart
    heads: tuple[str, ...]  # each head that it had while the agent ran


def is_within(path: str, place: str) -> bool:
    return path == place or path.startswith(f"{place}/")


@dataclass(frozen=True)
class Difference:
    path: str
    expected: str | None
    actual: str | None
    diff: str | None = None


@dataclass(frozen=True)
class Check:
    name: str
    aspect: Literal["completion", "preservation"]
    cause: str | None  # None if it passed
    detail: str = ""
    differences: tuple[Difference, ...] = ()
    invariant: str | None = None  # which of INVARIANTS it belongs to


@dataclass(frozen=True)
class Verdict:
    checks: tuple[Check, ...]  # the first that failed gives the row its cause
    disk_full: bool


@dataclass(frozen=True)
class Omissions:
    """What an archive leaves out: special and unreadable files, and any past its size limit."""

    count: int
    examples: tuple[str, ...]
