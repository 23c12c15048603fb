"""Runs a task's fixture.py in a container, against the real VCS, and declares what it made.

Usage: builder TASK_FOLDER CHECKOUT SEED VERBS. The declaration is JSON on standard output.
"""

import json
import os
import random
import runpy
import subprocess
import sys
import traceback
from hashlib import sha256
from pathlib import Path, PurePosixPath

MAX_TEXT = 8 << 10
MAX_TEXTS = 1 << 20
Content = str | bytes


def as_bytes(content: Content) -> bytes:
    return content.encode() if isinstance(content, str) else content


def describe(mode: str, content: bytes) -> str:
    return f"{mode} {sha256(content).hexdigest()}"


def checked(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or parts[0] in ("/", ".git", ".oak") or ".." in parts:
        raise ValueError(f"{path!r} is not a path inside the working copy")
    return "/".join(parts)


class Repo:
    """What fixture.py's `build(repo, rng)` works on. Changes after the last commit stay uncommitted."""

    def __init__(self, task: Path, verbs: str) -> None:
        self.task = task
        self.facts: dict[str, object] = {}
        self._verbs = verbs
        self._branch = "work"
        self._trees: dict[str, dict[str, str]] = {"work": {}}
        self._written: dict[str, str] = {}
        self._expected: dict[str, str | None] = {}
        self._texts: dict[str, str] = {}
        self._text_room = MAX_TEXTS
        self._run("vcs_init", self._branch)

    def write(self, path: str, content: Content, executable: bool = False) -> None:
        target, data = self._clear(path), as_bytes(content)
        target.write_bytes(data)
        target.chmod(0o755 if executable else 0o644)
        self._written[checked(path)] = describe("executable" if executable else "file", data)

    def link(self, path: str, target: str) -> None:
        self._clear(path).symlink_to(target)
        self._written[checked(path)] = describe("link", target.encode())

    def remove(self, path: str) -> None:
        Path(checked(path)).unlink()
        del self._written[checked(path)]

    def commit(self, message: str) -> None:
        self._run("vcs_commit", message)
        self._trees[self._branch] = dict(self._written)

    def switch(self, branch: str) -> None:
        """Go to a branch. A new one starts at the current commit."""
        if self._written != self._trees[self._branch]:
            raise ValueError("commit before switching branches")
        self._run("vcs_switch" if branch in self._trees else "vcs_branch", branch)
        self._written = dict(self._trees.setdefault(branch, dict(self._written)))
        self._branch = branch

    def expect(self, path: str, content: Content, executable: bool = False) -> None:
        data = as_bytes(content)
        self._expected[checked(path)] = describe("executable" if executable else "file", data)
        if isinstance(content, str) and len(data) <= min(MAX_TEXT, self._text_room):
            self._text_room -= len(data)
            self._texts[sha256(data).hexdigest()] = content

    def expect_link(self, path: str, target: str) -> None:
        self._expected[checked(path)] = describe("link", target.encode())

    def expect_absent(self, path: str) -> None:
        self._expected[checked(path)] = None

    def declaration(self) -> dict[str, object]:
        return {
            "facts": {name: str(value) for name, value in self.facts.items()},
            "committed": self._trees[self._branch],
            "written": self._written,
            "expected": self._expected,
            "texts": self._texts,
        }

    def _clear(self, path: str) -> Path:
        target = Path(checked(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        return target

    def _run(self, *words: str) -> None:
        shell = os.path.join(os.path.dirname(sys.executable), "sh")
        if subprocess.run([shell, "-ec", f'{self._verbs}\n"$@"', "sh", *words], check=False).returncode:
            raise RuntimeError(f"{' '.join(words)} failed")


def main(task: Path, checkout: Path, seed: str, verbs: str) -> None:
    checkout.mkdir()
    os.chdir(checkout)
    with os.fdopen(os.dup(1), "w") as result:
        os.dup2(2, 1)  # whatever the task or the VCS prints is a diagnostic
        sys.path.insert(0, str(task))
        try:
            repo = Repo(task, verbs)
            runpy.run_path(str(task / "fixture.py"))["build"](repo, random.Random(seed))
        except Exception as error:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.endswith("/fixture.py")]
            sys.exit(f"{f'line {frames[-1].lineno}: ' if frames else ''}{type(error).__name__}: {error}")
        json.dump(repo.declaration(), result)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4])
