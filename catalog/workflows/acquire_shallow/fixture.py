"""A repository of which only the newest commit is wanted."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.remote_builder import SharedRepo


def build(repo: SharedRepo, rng: Random) -> None:
    repo.facts["port"] = port = rng.randint(2000, 9999)
    for revision in range(4):
        for service in ("billing", "search", "web"):
            repo.write(f"{service}/port", f"{rng.randint(1000, 1999)}\n")
            repo.write(f"{service}/data.bin", rng.randbytes(100_000))
        repo.commit(f"Revision {revision}")
    repo.push()
    repo.start_empty("shallow")
    repo.expect("web/port", f"{port}\n")
