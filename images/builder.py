"""Runs a task's fixture.py in a container, against the real VCS, and declares what it made.

Usage: builder TASK_FOLDER CHECKOUT SEED VERBS. The declaration is JSON on standard output.
"""

import json
import os
import random
import re
import runpy
import subprocess
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path, PurePosixPath

MAX_TEXT = 8 << 10
MAX_TEXTS = 1 << 20
MAX_CASES = 100
MAX_CASE = 64 << 10
SHELL = os.path.join(os.path.dirname(sys.executable), "sh")
Content = str | bytes


def as_bytes(content: Content) -> bytes:
    if not isinstance(content, str | bytes | bytearray | memoryview):
        raise ValueError(f"a file's content is text or bytes, and not {type(content).__name__}")
    return content.encode() if isinstance(content, str) else content


def describe(mode: str, content: bytes) -> str:
    return f"{mode} {sha256(content).hexdigest()}"


def checked(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or parts[0] in ("/", ".git", ".oak") or ".." in parts:
        raise ValueError(f"{path!r} is not a path inside the working copy")
    return "/".join(parts)


def make_room(path: str) -> str:
    path = checked(path)
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        os.makedirs(folder)
    with suppress(FileNotFoundError):
        os.unlink(path)
    return path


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
        self._kept: list[str] = []
        self._free: list[str] = []
        self._merged: dict[str, bool] = {}
        self._terms: dict[str, object] = {"free": self._free, "merged": self._merged}
        self._begin()

    def write(self, path: str, content: Content, executable: bool = False) -> None:
        data, path = as_bytes(content), make_room(path)
        with open(path, "wb") as file:
            file.write(data)
        os.chmod(path, 0o755 if executable else 0o644)
        self._written[path] = describe("executable" if executable else "file", data)

    def link(self, path: str, target: str) -> None:
        os.symlink(target, path := make_room(path))
        self._written[path] = describe("link", target.encode())

    def remove(self, path: str) -> None:
        os.unlink(path := checked(path))
        del self._written[path]
        with suppress(OSError):  # as a VCS would, take the folders that this leaves empty
            os.removedirs(os.path.dirname(path))

    def commit(self, message: str) -> str:
        """Returns the commit's id."""
        self._run("vcs_commit", message)
        self._trees[self._branch] = dict(self._written)
        return self._run("vcs_head").strip()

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

    def keep(self, path: str) -> None:
        """The path must stay on disk as it is, although something else is expected in the commit."""
        self._kept.append(checked(path))

    def expect_commits(self, count: int) -> None:
        if type(count) is not int or count < 1:
            raise ValueError("the number of commits must be a whole number, 1 or more")
        self._terms["commits"] = count

    def expect_merged(self, branch: str, merged: bool = True) -> None:
        self._merged[branch] = bool(merged)

    def expect_answer(self, path: str, /, **facts: object) -> None:
        """A committed file with a line `name: value` for each fact. No agent is told them, not even a mock."""
        answers = {name: str(value) for name, value in facts.items()}
        if "answers" in self._terms:
            raise ValueError("a task has one answer file; give all its facts in one call")
        if not answers or not all(re.fullmatch(r"\S(.{0,498}\S)?", value) for value in answers.values()):
            raise ValueError("give one or more facts, each a line of 1 to 500 characters with no space at its ends")
        if not all(re.fullmatch("[a-z][a-z0-9_]*", name) for name in answers):
            raise ValueError("give the facts lower-case names")
        self._terms.update(answer_file=checked(path), answers=answers)

    def allow(self, *paths: str) -> None:
        """Files or folders in which the agent may commit anything that passes the test."""
        self._free.extend(map(checked, paths))

    def expect_output(
        self, command: str, cases: Mapping[str, str], files: Mapping[str, Content] | None = None, seconds: float = 60
    ) -> None:
        """In the committed tree, with `files` laid over it, the command turns each input into its output."""
        if "test" in self._terms:
            raise ValueError("a task has one test command; give all its cases in one call")
        if not isinstance(command, str) or not command.strip() or "\0" in command or len(command.encode()) > MAX_CASE:
            raise ValueError(f"the command must be a line of shell, of up to {MAX_CASE} bytes")
        texts = [*cases, *cases.values()] if isinstance(cases, Mapping) else [None]
        if not all(isinstance(text, str) and len(text.encode()) <= MAX_CASE for text in texts):
            raise ValueError(f"cases must map each input to its output, as text of up to {MAX_CASE} bytes")
        if len(cases) > MAX_CASES or not 0 < seconds <= 86_400:
            raise ValueError(f"a test takes up to {MAX_CASES} cases, and more than 0 seconds but at most a day")
        self._terms["test"] = {
            "command": command,
            "inputs": list(cases),
            "outputs": list(cases.values()),
            "files": {checked(path): as_bytes(content).decode("latin-1") for path, content in (files or {}).items()},
            "seconds": seconds,
        }

    def declaration(self) -> dict[str, object]:
        return {
            "facts": {name: str(value) for name, value in self.facts.items()},
            "committed": self._trees[self._branch],
            "written": self._written,
            "expected": self._expected,
            "texts": self._texts,
            "kept": self._kept,
            "terms": self._terms,
        }

    def _begin(self) -> None:
        self._run("vcs_init", self._branch)

    def _run(self, *words: str) -> str:
        script = f'{self._verbs}\n"$@"'
        done = subprocess.run([SHELL, "-ec", script, "sh", *words], stdout=subprocess.PIPE, check=False)
        output = done.stdout.decode(errors="replace")
        if done.returncode:
            raise RuntimeError(f"{' '.join(words)} failed: {output[-500:].strip()}".removesuffix(": "))
        return output


def explain(error: Exception, kind: type[Repo]) -> str:
    """With its line of fixture.py and, for a common slip, the remedy."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith("/fixture.py")]
    text = f"{f'line {frames[-1].lineno}: ' if frames else ''}{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        return f"{text}; a fixture has only Python's standard library, and the modules in the task's folder"
    if isinstance(error, AttributeError) and isinstance(error.obj, kind) and error.name:
        from images.remote_builder import SharedRepo

        if error.name in vars(SharedRepo):
            return f'{text}; that needs a server, so set remote = "upload" or "download" in task.toml'
        for name in get_close_matches(error.name, [name for name in dir(error.obj) if name[0] != "_"], 1):
            return f"{text}; did you mean repo.{name}?"
    return text


def main(task: Path, checkout: Path, seed: str, verbs: str) -> None:
    checkout.mkdir()
    os.chdir(checkout)
    with os.fdopen(os.dup(1), "w") as result:
        os.dup2(2, 1)  # whatever the task or the VCS prints is a diagnostic
        sys.path.insert(0, str(task))
        kind = Repo
        if "TRIAL_REMOTE" in os.environ:
            from images.remote_builder import SharedRepo as kind
        try:
            repo = kind(task, verbs)
            if not (build := runpy.run_path(str(task / "fixture.py")).get("build")):
                sys.exit("fixture.py must define build(repo, rng)")
            build(repo, random.Random(seed))
            declaration = repo.declaration()
        except Exception as error:
            sys.exit(explain(error, kind))
        json.dump(declaration, result)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4])
