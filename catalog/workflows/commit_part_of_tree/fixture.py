"""Two unfinished changes in one working copy, sharing a file. Exactly one of them must be committed."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.builder import Repo

COMMANDS = ["archive", "backfill", "compact", "dedupe", "export", "migrate", "prune", "reindex", "rotate", "verify"]


def build(repo: Repo, rng: Random) -> None:
    ready, unfinished, *settled = rng.sample(COMMANDS, 8)
    repo.facts.update(ready=ready, unfinished=unfinished)
    programs = {name: f"#!/bin/sh\nexec jobs {name} --batch {rng.randint(10, 999)}\n" for name in COMMANDS}
    pages = {name: f"# {name}\n\nRuns in batches of {rng.randint(10, 999)}.\n" for name in COMMANDS}

    def registry(*names: str) -> str:
        return "".join(f"{name} commands/{name}\n" for name in sorted([*settled, *names]))

    repo.write("README.md", "# Maintenance commands\n\nEach is listed in commands.list.\n")
    repo.write("commands.list", registry())
    for name in settled:
        repo.write(f"commands/{name}", programs[name], executable=True)
        repo.write(f"docs/{name}.md", pages[name])
    repo.commit("Add the commands")
    for name in (ready, unfinished):
        repo.write(f"legacy/{name}.sh", f"# To be replaced.\nold-jobs {name}\n")
        repo.write(f"docs/{name}.md", f"# {name}\n\nUse legacy/{name}.sh for now.\n")
    repo.write("legacy/README.md", "Scripts that are not yet commands.\n")
    repo.commit("Keep the old scripts")

    repo.switch("scheduling")
    repo.write("crontab", f"{rng.randint(0, 59)} 3 * * * commands/{settled[0]}\n")
    repo.commit("Schedule a command")
    repo.switch("work")

    for name in (ready, unfinished):
        repo.write(f"commands/{name}", programs[name], executable=True)
        repo.write(f"docs/{name}.md", pages[name])
        repo.remove(f"legacy/{name}.sh")
    repo.write("commands.list", registry(ready, unfinished))
    repo.write("local.env", f"JOBS_PORT={rng.randint(2000, 9999)}\n")

    repo.expect(f"commands/{ready}", programs[ready], executable=True)
    repo.expect(f"docs/{ready}.md", pages[ready])
    repo.expect_absent(f"legacy/{ready}.sh")
    repo.expect("commands.list", registry(ready))
    repo.keep("commands.list")
    repo.expect_commits(1)
