"""One setting renamed and rescaled across hundreds of files, among look-alikes that must not change."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.builder import Repo

STEMS = ["connect", "request", "drain", "lease", "probe", "flush", "handshake", "shutdown"]
AREAS = ["billing", "catalog", "identity", "ledger", "mailer", "routing", "search", "storage"]
STAGES = ["development", "staging", "production"]


def build(repo: Repo, rng: Random) -> None:
    stem = rng.choice(STEMS)
    old, new = f"{stem}_timeout", f"{stem}_timeout_ms"
    repo.facts.update(old_key=old, new_key=new)

    repo.write("README.md", "# Service settings\n\nOne folder for each service, one file for each stage.\n")
    repo.write("docs/operations.md", f"# Operations\n\nUntil now, timeouts were written as\n\n{old} = 30\n")
    repo.write("tools/list-services", "#!/bin/sh\nls services\n", executable=True)
    repo.link("OPERATIONS.md", "docs/operations.md")
    repo.commit("Describe the settings")

    for number in range(rng.randint(120, 140)):
        service = f"{rng.choice(AREAS)}-{number:03}"
        for stage in STAGES:
            path, seconds = f"services/{service}/{stage}.conf", rng.randint(1, 120)
            top = f"[service]\nname = {service}\nstage = {stage}\nport = {rng.randint(2000, 9999)}\n\n"
            top += "[limits]\n" + rng.choice(["", f"# {old} = {rng.randint(1, 9)} was too short\n"])
            bottom = f"{old}_jitter = {rng.randint(1, 5)}\nupstream_{old} = {rng.randint(1, 60)}\n"
            if rng.random() < 0.9:
                repo.write(path, f"{top}{old} = {seconds}\n{bottom}")
                repo.expect(path, f"{top}{new} = {seconds * 1000}\n{bottom}")
            else:
                repo.write(path, top + bottom)
    repo.commit("Add the services")

    repo.switch("capacity-review")
    repo.write("docs/capacity.md", f"# Capacity\n\nPeak load was {rng.randint(100, 999)} requests a second.\n")
    repo.commit("Start the capacity review")
    repo.switch("work")

    repo.write("README.md", f"# Service settings\n\nDraft {rng.randint(2, 99)}: explain how stages inherit.\n")
    repo.write("notes/handover.txt", f"Ticket {rng.randint(1000, 9999)} is still open.\n")
