"""Holds one working copy of a task that has a server against what it must be."""

from collections.abc import Iterable, Iterator
from functools import partial

from oracles.judge import UNREADABLE, Judge, Opener, cause_of, check
from oracles.partial import Partial
from oracles.records import Check, Contract, is_within
from oracles.snapshot import NoFolder, Snapshot


class Copy(Judge):
    def __init__(self, contract: Contract, root: str, opener: Opener, server: Snapshot | None) -> None:
        super().__init__(contract, root, opener)
        self.problem = None
        try:
            self.store = Partial(opener(root, contract.tips), server)
            self.snapshot = Snapshot(self.store)
        except UNREADABLE as error:
            self.problem = error
        self.committed = self.snapshot.files(self.snapshot.head) if self.snapshot and self.snapshot.head else {}

    def intact(self, tip: str | None) -> Check:
        """`tip` is where it began, if the fixture had it: it may then lack nothing of that history."""
        if self.problem:
            never_made = not tip and isinstance(self.problem, NoFolder)
            return check(
                "repository", "wrong_working_copy" if never_made else cause_of(self.problem), str(self.problem)
            )
        assert self.snapshot
        whole = tip not in self.snapshot.commits or self.store.holds_line(str(tip))
        return check("repository", "repository_corrupt", "" if whole else "it has lost objects that it had")

    def unresolved(self) -> Check:
        return self.conflicts(self.committed, [p for p, file in self.committed.items() if self.wanted.get(p) != file])

    def state(self, branch: str | None, folders: Iterable[str] = ()) -> Iterator[Check]:
        if not self.snapshot:
            return
        elsewhere = branch and self.snapshot.branch != branch
        yield check("branch", "wrong_history", f"HEAD is not on {branch}" if elsewhere else "")
        detail, differences = self.compare({**dict.fromkeys(self.committed), **self.wanted}, self.committed)
        yield check("committed_tree", "wrong_tree", detail, differences)
        for path in self.outside(folders):
            del self.wanted[path]
        yield self.working_copy()

    def outside(self, folders: Iterable[str]) -> list[str]:
        return [path for path in self.contract.tree if folders and not any(map(partial(is_within, path), folders))]

    def scope(self, scope: str, folders: list[str], tip: str, elsewhere: set[str]) -> Check:
        """By what is stored. Commits of the server's other branches, `elsewhere`, come with any pull under Oak."""
        snapshot, lacking, detail = self.snapshot, self.store.lacking, ""
        assert snapshot
        older, present = snapshot.ancestors([tip]) - {tip}, snapshot.contents(but=lacking)
        if scope == "whole" and not self.store.holds_line(tip):
            detail = "the copy lacks some of the history"
        elif scope == "shallow" and older - lacking - elsewhere:
            detail = "the copy holds older commits than the newest"
        elif scope == "sparse":  # on disk only, as Oak downloads the other folders all the same
            for path in filter(self.on_disk.get, self.outside(folders)):
                detail = f"{path} is on disk, and outside the folders that were asked for"
        elif scope == "lazy":
            newer = snapshot.commits.keys() - older
            if older & lacking:
                detail = "the copy lacks some of the history"
            elif present - {file.split()[1] for commit in newer for file in snapshot.files(commit).values()}:
                detail = "the copy holds old versions of files, which nothing needed"
        return check("scope", "wrong_scope", detail)
