"""Reads a working copy that need not hold everything: what it lacks may be taken from its server, and is noted."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from oracles.snapshot import Child, Commit, Missing, Snapshot, Store

T = TypeVar("T")


class Partial:
    def __init__(self, own: Store, server: Snapshot | None) -> None:
        self.branch, self.head, self.branches, self.tagged = own.branch, own.head, own.branches, own.tagged
        self.inflation, self.unverified = own.inflation, own.unverified
        self.lacking: set[str] = set()
        self._own, self._server = own, server

    def commit(self, name: str) -> Commit:
        return self._read(name, lambda store: store.commit(name))

    def tree(self, name: str) -> list[Child]:
        return self._read(name, lambda store: store.tree(name))

    def blob(self, name: str) -> bytes:
        return self._read(name, lambda store: store.blob(name))

    def in_order(self, blobs: Iterable[str]) -> Iterable[str]:
        return self._own.in_order(blobs)

    def holds_line(self, tip: str) -> bool:
        """Whether it has a commit and its first parents, whole. Oak's clones leave merged branches out."""
        try:
            return not self.lacking or bool(Snapshot(Line(self._own, tip)))
        except Missing:
            return False

    def _read(self, name: str, read: Callable[[Store], T]) -> T:
        try:
            return read(self._own)
        except Missing:
            if not self._server or not self._server.holds(name):
                raise
        self.lacking.add(name)
        return read(self._server.store)


class Line(Partial):
    def __init__(self, own: Store, tip: str) -> None:
        super().__init__(own, None)
        self.head, self.branches, self.tagged = tip, {}, []

    def commit(self, name: str) -> Commit:
        tree, parents, founding = super().commit(name)
        return Commit(tree, () if founding else parents[:1])
