"""A colleague has pushed to the same branch, and to the same file, since the last pull."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.remote_builder import SharedRepo


def build(repo: SharedRepo, rng: Random) -> None:
    limits = {name: rng.randint(10, 499) for name in ("backlog", "deadline", "fanout", "idle", "shards", "window")}
    ours, theirs = {"backlog": rng.randint(500, 999)}, {"window": rng.randint(500, 999)}

    def text(values: dict[str, int]) -> str:
        return "".join(f"{name} = {value}\n" for name, value in values.items())

    repo.write("README.md", "# Server\n")
    repo.write("conf/old.conf", "unused = 1\n")
    repo.commit("Start")
    repo.write("conf/limits.conf", text(limits))
    repo.commit("Set limits")
    repo.push()
    with repo.colleague("work") as colleague:
        colleague.write("conf/limits.conf", text(limits | theirs))
        colleague.write("conf/alerts.conf", alerts := f"page_after = {rng.randint(2, 60)}\n")
        colleague.remove("conf/old.conf")
        colleague.commit("Widen the window")

    repo.switch("experiment")
    repo.write("conf/cache.conf", f"size = {rng.randint(100, 999)}\n")
    repo.commit("Try a cache")
    repo.switch("work")
    repo.write("conf/limits.conf", text(limits | ours))
    repo.commit("Lengthen the backlog")
    repo.write("conf/queues.conf", f"count = {rng.randint(2, 64)}\n")
    repo.commit("Add queues")
    repo.write("README.md", f"# Server\n\nDraft {rng.randint(2, 99)}.\n")
    repo.write("notes.txt", f"Ask about ticket {rng.randint(1000, 9999)}.\n")

    repo.expect("conf/limits.conf", text(limits | ours | theirs))
    repo.expect("conf/alerts.conf", alerts)
    repo.expect_absent("conf/old.conf")
