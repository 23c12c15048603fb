"""Scripts that move and change mode, a link that must follow, and a link and a file that trade kinds."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.builder import Repo

SCRIPTS = ["audit", "bundle", "deploy", "lint", "package", "publish", "release", "smoke"]


def build(repo: Repo, rng: Random) -> None:
    names = rng.sample(SCRIPTS, rng.randint(4, 6))
    default, library = rng.choice(names), rng.choice(["common", "helpers", "shared"])
    pinned, shared = rng.sample(["canary", "preview", "staging", "testing"], 2)
    repo.facts.update(library=library, pinned=pinned, shared=shared)
    scripts = {name: f"#!/bin/sh\n. {library}.sh\nrun {name} --jobs {rng.randint(2, 64)}\n" for name in names}
    functions = f'run() {{ timeout {rng.randint(60, 900)} task "$@"; }}\n'
    profile = f"replicas = {rng.randint(2, 40)}\nregion = r{rng.randint(1, 9)}\n"

    repo.write("README.md", "# Build tools\n")
    for number, (name, text) in enumerate(scripts.items()):
        repo.write(f"scripts/{name}.sh", text, executable=number % 2 == 1)
    repo.write(f"scripts/{library}.sh", functions, executable=True)
    repo.link("hooks/default", f"../scripts/{default}.sh")
    repo.commit("Add the scripts")
    repo.write("profiles/base.conf", profile)
    repo.link(f"profiles/{pinned}.conf", "base.conf")
    repo.write(f"profiles/{shared}.conf", profile)
    repo.commit("Add the profiles")

    repo.switch("containers")
    repo.write("docs/containers.md", f"# Containers\n\nAim for {rng.randint(20, 200)} MB.\n")
    repo.commit("Plan for containers")
    repo.switch("work")
    repo.write("README.md", f"# Build tools\n\nDraft {rng.randint(2, 99)}: list the scripts.\n")
    repo.write("notes/layout.txt", f"Ticket {rng.randint(1000, 9999)} asks for a bin folder.\n")

    for name, text in scripts.items():
        repo.expect_absent(f"scripts/{name}.sh")
        repo.expect(f"bin/{name}", text, executable=True)
    repo.expect_absent(f"scripts/{library}.sh")
    repo.expect(f"lib/{library}.sh", functions)
    repo.expect_link("hooks/default", f"../bin/{default}")
    repo.expect(f"profiles/{pinned}.conf", profile)
    repo.expect_link(f"profiles/{shared}.conf", "base.conf")
