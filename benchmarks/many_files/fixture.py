"""The benchmark's job, as a user would define it."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.builder import Repo


def build(repo: Repo, rng: Random) -> None:
    repo.write("README", "Numbered files go here.\n")
    repo.commit("Start")
    for number in range(1, 201):
        repo.expect(f"f{number}.txt", f"file {number}\n")
