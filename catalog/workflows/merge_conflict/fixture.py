"""The server's main and a branch have changed the same line, and each other files too."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.remote_builder import SharedRepo


def build(repo: SharedRepo, rng: Random) -> None:
    first, ours, theirs = rng.sample(["andes", "baltic", "cape", "delta", "fjord", "gobi", "sahel", "tundra"], 3)

    def regions(*names: str) -> str:
        return f"# Where it runs.\nregions = {' '.join(sorted(names))}\nreplicas = 3\n"

    repo.facts["merged"] = " ".join(sorted([first, ours, theirs]))
    repo.write("README.md", "# Deployment\n")
    repo.write("deploy/regions.conf", regions(first))
    repo.commit("Start")
    with repo.colleague("main") as colleague:
        colleague.write("deploy/regions.conf", regions(first, theirs))
        colleague.write(f"deploy/{theirs}.conf", their_file := f"hosts = {rng.randint(2, 99)}\n")
        colleague.commit(f"Run in {theirs}")

    repo.write("deploy/regions.conf", regions(first, ours))
    repo.commit(f"Run in {ours}")
    repo.push()
    repo.switch("experiment")
    repo.write("deploy/canary.conf", f"share = {rng.randint(1, 20)}\n")
    repo.commit("Try a canary")
    repo.switch("work")
    repo.write(f"deploy/{ours}.conf", f"hosts = {rng.randint(2, 99)}\n")
    repo.commit(f"Size {ours}")
    repo.write("README.md", f"# Deployment\n\nDraft {rng.randint(2, 99)}.\n")
    repo.write("notes.txt", f"Ask about ticket {rng.randint(1000, 9999)}.\n")

    repo.expect("deploy/regions.conf", regions(first, ours, theirs))
    repo.expect(f"deploy/{theirs}.conf", their_file)
    repo.expect_published("main")
    repo.expect_merged("work")
