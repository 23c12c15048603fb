"""Real Git and Oak repositories, driven by the catalog's own verbs in an environment of their own."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from hashlib import sha256

from oracles import git, oak
from oracles.snapshot import Snapshot
from orchestrator.tasks.subjects import load_subject

READERS = {"git": git.Repository, "oak": oak.Repository}
GIT_ENV = {
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "agent" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "agent@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_DATE": "2026-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")},
}
# `a`, `a-b`, `a.b` and `a0` sort differently as files and as Git's folders.
NAMES = ["a", "a-b", "a.b", "a0", "B", "with space", "-dash", "é日本", "q\"'*?[x]", ".hidden", "n" * 200]


def described(content, mode="file"):
    return f"{mode} {sha256(content.encode() if isinstance(content, str) else content).hexdigest()}"


class Repo:
    def __init__(self, subject, folder, *programs):
        self.subject, self.root = subject, folder.resolve() / "repo"
        self._frozen = load_subject(subject)
        path = os.pathsep.join([*(str(program.parent) for program in programs), os.defpath])
        self._env = {"PATH": path, "HOME": str(folder / "home"), **GIT_ENV, **self._frozen.env}
        for made in (self.root, folder / "home"):
            made.mkdir(parents=True, exist_ok=True)

    def run(self, *words, given=b""):
        streams = {"input": given} if given else {"stdin": subprocess.DEVNULL}
        done = subprocess.run(words, cwd=self.root, env=self._env, capture_output=True, timeout=60, **streams)
        assert done.returncode == 0, (words, done.stdout, done.stderr)
        return done.stdout

    def __call__(self, *words, given=b""):
        return os.fsdecode(self.run(self.subject, *words, given=given)).rstrip("\n")

    def sh(self, script):
        self.run("sh", "-ec", f"{self._frozen.verbs}\n{script}")
        return self

    def snapshot(self, former_names=()):
        return Snapshot(READERS[self.subject](str(self.root), former_names))

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.root / ".oak/oak.db")) as database, database:
            return database.execute(statement, parameters).fetchall()


def whole(snapshot):
    trees = {name: (commit[:2], snapshot.files(name)) for name, commit in snapshot.commits.items()}
    return snapshot.branch, snapshot.head, snapshot.branches, trees


def working_files(root):
    found = (path for path in root.rglob("*") if path.relative_to(root).parts[0] not in (".git", ".oak"))
    return sorted(path for path in found if path.is_symlink() or path.is_file())


def on_disk(root):
    return {
        str(path.relative_to(root)): described(os.fsencode(path.readlink()), "link")
        if path.is_symlink()
        else described(path.read_bytes(), "executable" if path.stat().st_mode & 0o100 else "file")
        for path in working_files(root)
    }


def make_room(root, parts):
    """A file can give way to a folder, and a folder to a file."""
    path = root
    for part in parts:
        path.mkdir(exist_ok=True)
        if (path := path / part).is_symlink() or path.is_file():
            path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    return path


def edit_at_random(root, rng, names, folder_names=None):
    for _ in range(rng.randint(2, 6)):
        action = rng.choice(["text", "text", "binary", "empty", "link", "mode", "rename", "delete", "append"])
        plain = [path for path in working_files(root) if not path.is_symlink()]
        old = rng.choice(plain) if plain else None
        parts = [*rng.choices(folder_names or names, k=rng.randint(0, 2)), rng.choice(names)]
        if action == "link":
            make_room(root, parts).symlink_to(rng.choice(["absent", "../absent é", "counter"]))
        elif action == "mode" and old:
            old.chmod(old.stat().st_mode ^ 0o111)
        elif action == "append" and old:
            old.write_bytes(old.read_bytes() + b"one more line\r\n")
        elif action == "delete" and old:
            rng.choice(working_files(root)).unlink()
        elif action == "rename" and old:
            old.rename(root / "moving").rename(make_room(root, parts))
        else:
            content = {"binary": rng.randbytes(rng.choice([1, 70_000])), "empty": b""}
            make_room(root, parts).write_bytes(content.get(action, b"a line\n" * rng.randint(1, 2000)))
    (root / "counter").write_text(str(rng.random()))
