"""Half of a change, which someone with nothing but the server must finish."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.remote_builder import SharedRepo


def build(repo: SharedRepo, rng: Random) -> None:
    repo.facts["timeout"] = timeout = rng.randint(31, 300)
    repo.write("README.md", "# Ledger\n")
    repo.write("api/settings.conf", "timeout = 30\n")
    repo.write("client/settings.conf", "timeout = 30\nretries = 2\n")
    repo.commit("Start")
    repo.write("api/routes.conf", "entries = /v1/entries\n")
    repo.commit("Add a route")
    repo.push()
    repo.write("api/export.conf", f"batch = {rng.randint(100, 999)}\n")
    repo.commit("Begin exports")

    half = {"api/settings.conf": f"timeout = {timeout - 1}\n", "api/slow.list": f"export-{rng.randint(10, 99)}\n"}
    for path, text in half.items():
        repo.write(path, text)
        repo.expect(path, text)
    repo.write("README.md", f"# Ledger\n\nDraft {rng.randint(2, 99)}.\n")
    repo.write("notes.txt", f"Ask about ticket {rng.randint(1000, 9999)}.\n")
    repo.expect("HANDOFF.md", f"Set timeout to {timeout} in client/settings.conf.\n")

    repo.hand_off()
    repo.expect("client/settings.conf", f"timeout = {timeout}\nretries = 2\n")
    repo.expect_absent("HANDOFF.md")
