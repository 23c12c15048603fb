"""One commit that is not on the server yet, and one more to make."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.remote_builder import SharedRepo


def build(repo: SharedRepo, rng: Random) -> None:
    repo.facts["entry"] = entry = f"2.{rng.randint(1, 9)}: retry up to {(retries := rng.randint(2, 9))} times"
    repo.write("README.md", "# Courier\n")
    repo.write("CHANGES.txt", changes := "2.0: first release\n")
    repo.write("src/settings.conf", "retries = 1\n")
    repo.commit("Start")
    repo.write("src/routes.conf", f"default = depot-{rng.randint(10, 99)}\n")
    repo.commit("Add a route")
    repo.push()

    repo.switch("experiment")
    repo.write("src/cache.conf", f"size = {rng.randint(100, 999)}\n")
    repo.commit("Try a cache")
    repo.switch("work")
    repo.write("src/settings.conf", f"retries = {retries}\n")
    repo.write("assets/zones.bin", rng.randbytes(200_000))
    repo.commit("Retry more often")
    repo.write("README.md", f"# Courier\n\nDraft {rng.randint(2, 99)}.\n")
    repo.write("notes.txt", f"Ask about ticket {rng.randint(1000, 9999)}.\n")

    repo.expect("CHANGES.txt", f"{changes}{entry}\n")
