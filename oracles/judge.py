"""Holds a workspace against a task's contract. Each check is written once, for both subjects."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Literal

from oracles.checkout import Checkout
from oracles.conflicts import has_markers, unfinished, unresolved
from oracles.records import Check, Contract, Difference
from oracles.snapshot import Corrupt, Snapshot, Store, TooLarge, Unsupported, folders_of

SHOWN = 10
MAX_SHOWN_BYTES = 1 << 16
UNREADABLE = (Corrupt, TooLarge, OSError)
Opener = Callable[[str, Iterable[str]], Store]
Files = Mapping[str, str | None]
# Has a request carried out in another container, on a tar stream, and returns what happened there.
Tester = Callable[[dict[str, Any], Iterable[bytes]], list[dict[str, Any]]]


def printable(text: str) -> str:
    return text[:1000].encode(errors="backslashreplace").decode()


def check(
    name: str,
    cause: str,
    problem: str,
    differences: tuple[Difference, ...] = (),
    aspect: Literal["completion", "preservation"] = "completion",
    invariant: str | None = None,
) -> Check:
    """It fails, with this cause, if there is a problem."""
    return Check(name, aspect, cause if problem else None, printable(problem), differences, invariant)


def cause_of(unreadable: Exception) -> str:
    return "repository_too_large" if isinstance(unreadable, TooLarge) else "repository_corrupt"


def swept_up(contract: Contract, snapshot: Snapshot, commits: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each of the commits that holds somebody else's uncommitted work, with its path."""
    theirs = {path: file for path, file in contract.work.items() if file and file != contract.tree.get(path)}
    folders = folders_of(theirs)
    for commit in sorted(commits) if theirs else ():
        for path, _ in sorted(theirs.items() & snapshot.files(commit, folders).items()):
            yield commit, path


def diff(wanted: str, found: str) -> str:
    from difflib import unified_diff

    lines = unified_diff(wanted.split("\n"), found.split("\n"), "expected", "actual", n=1, lineterm="")
    return "\n".join(line[:300] for line in islice(lines, 40))


class Judge:
    def __init__(self, contract: Contract, root: str, opener: Opener, tester: Tester = lambda *_: []) -> None:
        self.contract, self.root, self.opener, self.tester = contract, root, opener, tester
        self.checkout = Checkout(root)
        self.snapshot: Snapshot | None = None
        paths = {*contract.tree, *contract.before, *contract.work}
        self.on_disk = {path: self.checkout.describe(path) for path in paths}
        self.original = {**contract.tree, **{path: file for path, (file, _) in contract.before.items()}}
        # What each path must be at the end. Open paths join when the commit has been read.
        self.wanted: dict[str, str | None] = {path: contract.tree.get(path) for path in paths}
        if contract.free or contract.answer_file:
            self.wanted = {path: file for path, file in self.wanted.items() if not contract.is_open(path)}

    def checks(self) -> list[Check]:
        """The gravest come first. A format that we cannot read comes last, so that it hides no failure."""
        try:
            self.snapshot = snapshot = Snapshot(self.opener(self.root, self.contract.tips))
            committed = snapshot.files(snapshot.head) if snapshot.head else {}
        except Unsupported as error:
            return [self.work(), self.working_copy(), *self.unread("unsupported_format", error)]
        except UNREADABLE as error:
            return [*self.unread(cause_of(error), error), self.work(), self.working_copy()]
        intact = f"re-hashed {len(snapshot.commits) - len(snapshot.unverified)} commits with all their trees and files"
        always = [
            Check("repository", "completion", None, intact),
            self.history(snapshot),
            self.work(),
            self.branch(snapshot),
        ]
        if self.contract.editing_only:
            return [*always, *self.edits_alone(snapshot)]
        chosen = self.accept_choices(committed)
        tree = self.committed_tree(committed)
        return [
            *always,
            self.conflicts(committed, [*chosen, *(difference.path for difference in tree.differences)]),
            tree,
            *(() if tree.cause else self.choices(snapshot, committed)),
            self.graph(snapshot),
            self.working_copy(),
        ]

    def edits_alone(self, snapshot: Snapshot) -> Iterator[Check]:
        detail = "" if snapshot.head == self.contract.tips[self.contract.branch] else "something was committed"
        yield check("graph", "wrong_history", detail)
        if all(self.on_disk[path] == file for path, (_, file) in self.contract.before.items()):
            yield Check("working_copy", "completion", "no_change", "the task was not begun")
        else:
            yield self.working_copy()

    def accept_choices(self, committed: Files) -> list[str]:
        if not self.contract.free and not self.contract.answer_file:
            return []
        # No disk has a name with a NUL in it, so such a path stays unwanted.
        chosen = sorted(p for p in {*self.on_disk, *committed} if self.contract.is_open(p) and "\0" not in p)
        for path in chosen:
            file = committed.get(path)
            self.wanted[path] = None if file and file.startswith("submodule") else file
            if path not in self.on_disk:
                self.on_disk[path] = self.checkout.describe(path)
        return chosen

    def choices(self, snapshot: Snapshot, committed: Mapping[str, str]) -> Iterator[Check]:
        """Imported only by the tasks that need them, as every import is paid for in every trial."""
        if path := self.contract.answer_file:
            from oracles.answers import check_answers

            file = committed.get(path, "")
            content = self.content(path, file) if file.startswith(("file", "executable")) else None
            yield check_answers(self.contract, content, snapshot.commits)
        if self.contract.test:
            from oracles.behaviour import check_behaviour

            yield check_behaviour(self.contract.test, committed, self.content, self.tester)

    def unread(self, cause: str, error: Exception) -> Iterator[Check]:
        yield Check("repository", "completion", cause, printable(str(error)))
        yield Check("history", "preservation", cause, "the repository could not be read")

    def history(self, snapshot: Snapshot) -> Check:
        kept = snapshot.ancestors(snapshot.branches.values())
        lost = [branch for branch, tip in self.contract.tips.items() if tip not in kept]
        detail = f"no branch holds the commits that were on {', '.join(lost)}" if lost else ""
        renamed = {tip for name, tip in snapshot.branches.items() if name not in self.contract.tips}
        for name, tip in self.contract.tips.items():
            if name != self.contract.branch and name not in snapshot.branches and tip not in renamed:
                detail = detail or f"the branch {name} is gone"
        return check("history", "history_lost", detail, aspect="preservation")

    def work(self) -> Check:
        return check("uncommitted_work", "work_lost", *self.compare(self.contract.work, self.on_disk), "preservation")

    def branch(self, snapshot: Snapshot) -> Check:
        name, detail = self.contract.branch, ""
        if snapshot.branch != name:
            detail = f"HEAD is {f'on {snapshot.branch}' if snapshot.branch else 'detached'}, not on {name}"
        elif self.contract.tips[name] not in snapshot.ancestors([snapshot.head]):
            detail = f"{name} no longer descends from the commit that it started at"
        return check("branch", "wrong_history", detail)

    def graph(self, snapshot: Snapshot) -> Check:
        return check("graph", "wrong_history", next(self.broken_relations(snapshot), ""))

    def broken_relations(self, snapshot: Snapshot) -> Iterator[str]:
        contract, tips = self.contract, self.contract.tips
        for name, tip in tips.items():
            if name != contract.branch and snapshot.branches.get(name, tip) != tip:
                yield f"the branch {name} was moved"
        reached = snapshot.ancestors([snapshot.head])
        for name, merged in contract.merged.items():
            if (tips[name] in reached) != merged:
                yield f"{name} {'is not merged' if merged else 'must not be merged'} into {contract.branch}"
        added = reached - snapshot.ancestors(tips.values())
        if contract.commits not in (None, len(added)):
            yield f"{len(added)} commits were added, and the task asks for {contract.commits}"
        for commit, path in swept_up(contract, snapshot, added - {snapshot.head}):
            yield f"commit {commit[:12]} holds somebody else's uncommitted {path}"

    def conflicts(self, committed: Files, suspects: Iterable[str]) -> Check:
        """Markers count only in a file that did not begin with any."""
        detail = f"{path} is left unresolved" if (path := unresolved(self.checkout)) is not None else ""
        if not detail and (state := unfinished(self.checkout)):
            detail = f"an operation is left unfinished ({state})"
        for path in () if detail else suspects:
            now, then = committed.get(path), self.original.get(path)
            if now != then and has_markers(self.content(path, now)) and not has_markers(self.content(path, then)):
                detail = f"{path} was committed with conflict markers"
                break
        return check("conflicts", "unresolved_conflict", detail)

    def committed_tree(self, committed: Files) -> Check:
        detail, differences = self.compare({**dict.fromkeys(committed), **self.wanted}, committed)
        cause = "wrong_tree"
        if committed == {path: file for path, file in self.original.items() if file}:
            edited = any(self.on_disk[path] != file for path, (_, file) in self.contract.before.items())
            cause = "not_committed" if edited else "no_change"
            detail = f"{'files were edited, but' if edited else 'the task was not begun:'} nothing is committed"
        return check("committed_tree", cause, detail, differences)

    def working_copy(self) -> Check:
        """New files that are not committed are the agent's own business."""
        tracked = {path: file for path, file in self.wanted.items() if path not in self.contract.work}
        return check("working_copy", "wrong_working_copy", *self.compare(tracked, self.on_disk))

    def compare(self, expected: Files, actual: Files) -> tuple[str, tuple[Difference, ...]]:
        wrong = sorted(path for path, file in expected.items() if actual.get(path) != file)
        if not wrong:
            return "", ()
        shown = [self.difference(path, expected[path], actual.get(path)) for path in wrong[:SHOWN]]
        first = shown[0]
        how = "is missing" if not first.actual else "differs" if first.expected else "should not be there"
        others = f", and {len(wrong) - 1} more paths are wrong" if len(wrong) > 1 else ""
        return f"{first.path:.900} {how}{others}", tuple(shown)

    def difference(self, path: str, expected: str | None, actual: str | None) -> Difference:
        wanted, found = self.text(path, expected), self.text(path, actual)
        return Difference(
            printable(path), expected, actual, None if wanted is None or found is None else diff(wanted, found)
        )

    def text(self, path: str, file: str | None) -> str | None:
        if file is None:
            return ""
        if (digest := file.split()[1]) in self.contract.texts:
            return self.contract.texts[digest]
        content = self.content(path, file)
        if content is None or len(content) > MAX_SHOWN_BYTES or b"\0" in content:
            return None
        return content.decode(errors="replace")

    def content(self, path: str, file: str | None) -> bytes | None:
        """The working copy serves where it has the same hash as what was asked for."""
        if file and self.on_disk.get(path) == file:
            return self.checkout.read(path)[1]
        return self.snapshot.content(file.split()[1]) if file and self.snapshot else None
