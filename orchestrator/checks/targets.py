"""What a contract offers a control to aim at, and the lines of shell that controls are made of."""

import shlex
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, TypeVar

from oracles.records import Contract, is_within
from orchestrator.sandbox.policy import PYTHON

T = TypeVar("T")
EMPTY = sha256().hexdigest()
STORE = '".$TRIAL_SUBJECT"'  # the VCS's own folder


class NotApplicable(Exception):
    """The task has nothing that the control could get wrong."""


class Payload(NamedTuple):
    """What the task is for, and the cause that its damage must give."""

    paths: list[str]
    cause: str


def need(value: T | None, reason: str) -> T:
    if not value:
        raise NotApplicable(reason)
    return value


@cache
def tamper_function() -> str:
    source = Path(__file__).with_name("tamper.py").read_text(encoding="utf-8")
    return f'tamper() {{ {shlex.join([*PYTHON, "-c", source])} "$@"; }}'


def tamper(action: str, *paths: str, text: str = "") -> str:
    return shlex.join(["tamper", action, text, *paths])


def commit(*paths: str) -> str:
    return shlex.join(["vcs_commit", "A control", *paths])


class Targets:
    def __init__(self, contract: Contract, solution: str, alternative: str | None) -> None:
        self.contract, self.alternative = contract, alternative
        self.solve = f"(eval {shlex.quote(solution)})"
        # The solution's files are on disk, and the repository is as it was.
        self.edit = f"tamper save '' {STORE}\n{self.solve}\ntamper put_back '' {STORE}"
        tree, work = contract.tree, contract.work
        exact = [path for path in sorted({*tree, *contract.before}) if not contract.is_open(path)]
        self.changed = [p for p in exact if p in contract.before and contract.before[p][0] != tree.get(p)]
        usable = [p for p in dict.fromkeys([*self.changed, *exact]) if p in tree and p not in work and p.isprintable()]
        self.links = [path for path in usable if tree[path].startswith("link")]
        self.files = [path for path in usable if tree[path].startswith(("file", "executable"))]
        self.sources = [path for path in tree if contract.is_open(path) and path != contract.answer_file]
        self.places = [path for place in contract.free for path in self.clear_of_work(place)]

    def clear_of_work(self, place: str) -> list[str]:
        """The largest parts of a free path that can be committed whole, with nobody's uncommitted work in them."""
        if not any(is_within(path, place) for path in self.contract.work):
            return [place]
        below = (path.removeprefix(f"{place}/") for path in self.sources if path.startswith(f"{place}/"))
        names = dict.fromkeys(path.partition("/")[0] for path in below)
        return [path for name in names for path in self.clear_of_work(f"{place}/{name}")]

    @property
    def file(self) -> str:
        return need(self.files, "the tree has no file whose content is fixed")[0]

    @property
    def payload(self) -> Payload:
        filled = [path for path in self.files if not self.contract.tree[path].endswith(EMPTY)]
        if not filled or filled[0] not in self.changed:
            if self.contract.answer_file:
                return Payload([self.contract.answer_file], "wrong_answer")
            if self.places:
                return Payload(self.places, "tests_failed")
        return Payload(need(filled, "the tree has no file with content")[:1], "wrong_tree")

    def committing(self, path: str, file: str) -> str:
        """The cause, if all is solved but this. Where it is all that the task changes, it may be as it began."""
        if self.changed == [path] and not self.places and not self.contract.answer_file:
            committed, on_disk = self.contract.before[path]
            if file == committed:
                return "no_change" if file == on_disk else "not_committed"
        return "wrong_tree"

    def halving(self) -> str:
        paths, cause = self.payload
        if cause == "wrong_answer":  # half of a commit's id is still right
            return tamper("drop_line", *paths)
        return tamper("halve", *paths, text=self.contract.before.get(paths[0], [""])[0] or "")

    def unused(self, *paths: str) -> list[str]:
        """Those that are new to the task, so that committing one is wrong and harms nothing else."""
        taken = {*self.contract.tree, *self.contract.work, *self.contract.before}
        clear = [new for new in paths if not any(is_within(new, old) or is_within(old, new) for old in taken)]
        return need(clear, f"the task itself uses {paths[0]}")

    def then(self, step: str, paths: list[str]) -> str:
        """The solution, a step, and a commit of those of the paths that are there before or after the step."""
        present = f'for path in {shlex.join(paths)}; do [ ! -e "$path" ] || set -- "$@" "$path"; done'
        return f'{self.solve}\nset --\n{present}\n{step}\n{present}\n{commit()} "$@"'

    def unfixed(self, *steps: str) -> str:
        """All of the solution but its free paths, which are as they began, apart from a blank line."""
        places = need(self.places, "the task has no test command")
        undo = "\n".join([tamper("put_back", *places), tamper("append", *places, text="\n"), *steps])
        return f"{tamper('save', *places)}\n{self.then(undo, places)}"
