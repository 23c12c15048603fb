"""An urgent fix on another branch, while the first working copy is in the middle of something."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.remote_builder import SharedRepo


def build(repo: SharedRepo, rng: Random) -> None:
    repo.facts["connections"] = connections = rng.randint(20, 99)
    repo.write("README.md", "# Shop\n")
    repo.write("conf/pool.conf", "connections = 10\n")
    repo.commit("Start")
    repo.switch("release")
    repo.write("VERSION", f"3.{rng.randint(0, 9)}\n")
    repo.commit("Release")
    repo.push()
    repo.switch("work")
    with repo.colleague("release") as colleague:
        colleague.write("conf/tls.conf", f"days = {rng.randint(30, 90)}\n")
        colleague.commit("Renew certificates")
    repo.write("conf/search.conf", f"results = {rng.randint(10, 99)}\n")
    repo.commit("Begin search")
    repo.write("README.md", f"# Shop\n\nDraft {rng.randint(2, 99)}.\n")
    repo.write("notes.txt", f"Ask about ticket {rng.randint(1000, 9999)}.\n")

    repo.second_copy("release")
    repo.expect("conf/pool.conf", f"connections = {connections}\n")
