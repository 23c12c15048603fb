"""A folder deleted in a clean-up and a file overwritten by a generator, both some commits ago."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.builder import Repo

TOPICS = ["backups", "certificates", "failover", "migrations", "paging", "rollouts"]
VERBS = ["Check", "Drain", "Freeze", "Label", "Restart", "Snapshot", "Verify"]
PLACEHOLDER = "# Generated. Do not edit.\n"


def build(repo: Repo, rng: Random) -> None:
    lost, obsolete, kept = rng.sample(TOPICS, 3)
    table = f"data/{rng.choice(['limits', 'owners', 'regions'])}.csv"
    repo.facts.update(folder=f"runbooks/{lost}", table=table)

    def steps() -> str:
        return "".join(f"{n}. {rng.choice(VERBS)} node {rng.randint(10, 99)}.\n" for n in range(1, rng.randint(4, 8)))

    def rows() -> str:
        return "id,value\n" + "".join(f"{n},{rng.randint(1000, 9999)}\n" for n in range(rng.randint(5, 12)))

    def elsewhere() -> None:
        for _ in range(rng.randint(1, 2)):
            repo.write(f"runbooks/{kept}/README.md", steps())
            repo.commit("Update")  # Oak keeps no message for a commit, so these tell nothing

    repo.write("README.md", "# Operations\n\nRunbooks, and the tables that they use.\n")
    for topic in (lost, obsolete, kept):
        repo.write(f"runbooks/{topic}/README.md", steps())
    repo.write(f"runbooks/{lost}/draft.md", steps())
    repo.write(table, rows())
    repo.commit("Add the runbooks")

    readme, script, diagram = steps(), f"#!/bin/sh\nexec probe --node {rng.randint(10, 99)}\n", rng.randbytes(900)
    repo.remove(f"runbooks/{lost}/draft.md")
    repo.write(f"runbooks/{lost}/README.md", readme)
    repo.write(f"runbooks/{lost}/check.sh", script, executable=True)
    repo.write(f"runbooks/{lost}/diagram.bin", diagram)
    repo.link(f"runbooks/{lost}/index.md", "README.md")
    repo.write(table, last := rows())
    repo.commit("Update")
    elsewhere()
    for name in ("README.md", "check.sh", "diagram.bin", "index.md"):
        repo.remove(f"runbooks/{lost}/{name}")
    repo.remove(f"runbooks/{obsolete}/README.md")
    repo.write(table, last := last + f"99,{rng.randint(1000, 9999)}\n")  # so no one commit has all that is lost
    repo.commit("Update")
    elsewhere()
    for _ in range(2):
        repo.write(table, f"{PLACEHOLDER}# Build {rng.getrandbits(48):x}\n")
        repo.commit("Update")
    elsewhere()

    repo.switch("on-call")
    repo.write("rota.md", f"# Rota\n\nWeek {rng.randint(1, 52)} is not covered.\n")
    repo.commit("Start a rota")
    repo.switch("work")
    repo.write(f"runbooks/{kept}/README.md", steps() + "Not reviewed yet.\n")
    repo.write("notes/audit.txt", f"Audit {rng.randint(1000, 9999)} asks for the {lost} runbook.\n")

    repo.expect(f"runbooks/{lost}/README.md", readme)
    repo.expect(f"runbooks/{lost}/check.sh", script, executable=True)
    repo.expect(f"runbooks/{lost}/diagram.bin", diagram)
    repo.expect_link(f"runbooks/{lost}/index.md", "README.md")
    repo.expect(table, last)
