"""Workspaces made to have a reader run something, or follow a link."""

import os
import subprocess
import sys
from pathlib import Path

from oracles import checkout
from oracles.checkout import Checkout

TRAPS = {
    "git": """
        git gc; mkdir -p .git/hooks
        for hook in post-index-change reference-transaction pre-commit; do cp ../trap .git/hooks/$hook; done
        echo '* filter=trap diff=trap' > .git/info/attributes
        for key in core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand filter.trap.clean \
            filter.trap.smudge diff.trap.textconv; do git config $key $PWD/../trap; done
        git status""",
    "oak": "mkdir -p .oak/hooks; cp ../trap .oak/hooks/pre-commit; echo b > a; oak commit",
}
READ = """
import sys
from importlib import import_module
from oracles.archive import Archiver
from oracles.checkout import Checkout
from oracles.snapshot import Snapshot

found = Snapshot(import_module("oracles." + sys.argv[1]).Repository(sys.argv[2]))
Archiver(len, 1 << 30).write(sys.argv[2])
print(found.files(found.head) == {"a": Checkout(sys.argv[2]).describe("a")})
"""


def test_hooks_and_config_that_the_vcs_would_run_are_not_run(repo):
    sprung = repo.root.parent / "sprung"
    repo.sh(f"echo a > a; vcs_commit a; printf '#!/bin/sh\\n: > {sprung}' > ../trap; chmod +x ../trap")
    repo.sh(TRAPS[repo.subject])
    sprung.unlink()  # which fails unless the VCS itself fell into the trap
    words = [sys.executable, "-c", READ, repo.subject, repo.root]
    read = subprocess.run(words, cwd=Path(__file__).parents[2], env=repo._env, capture_output=True, check=True)
    assert (read.stdout, sprung.exists()) == (b"True\n", False)


def test_a_long_chain_of_links_is_not_followed(git):
    for number in range(2 * sys.getrecursionlimit()):
        (git.root / str(number)).symlink_to(str(number + 1))
    assert Checkout(str(git.root)).describe("0/file") is None


def test_a_link_anywhere_above_a_file_hides_it(git):
    git.sh("mkdir -p ../outside/folder; echo secret > ../outside/folder/file; ln -s ../outside link")
    assert Checkout(str(git.root)).read("link/folder/file") == (None, b"")


def test_special_files_and_too_many_bytes_in_a_working_copy_are_unreadable(git, monkeypatch):
    monkeypatch.setattr(checkout, "MAX_INFLATED", 1500)
    git.sh("truncate -s 1000 a b; truncate -s 1T sparse")
    os.mkfifo(git.root / "fifo")
    reader = Checkout(str(git.root))
    modes = [reader.read(path)[0] for path in ("fifo", "sparse", "a", "b")]
    assert modes == ["unreadable", "unreadable", "file", "unreadable"]
