"""What fixture.py works on when its task has a server. The real server runs beside it while it builds."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from images.builder import Repo, checked

SCOPES = ("whole", "shallow", "sparse", "lazy")


class Colleague(Repo):
    """Somebody else's working copy."""

    def _begin(self) -> None:
        pass


class SharedRepo(Repo):
    """Its first commit becomes the server's `main`. It is then a fresh clone, on a new branch `work`."""

    def _begin(self) -> None:
        self._asked: dict[str, object] = {"branch": "work", "scope": None, "folders": [], "other": None}
        self._first: dict[str, str | None] | None = None
        self._served: dict[str, dict[str, str]] = {}
        self._run("vcs_host")
        serve = os.environ["TRIAL_SERVE"].split("\n")
        if not serve[0]:
            serve[:2] = [sys.executable, "-ISBc", f"import sys, {serve[1]} as server; server.main(*sys.argv[1:])"]
        self._server = subprocess.Popen(serve, stdout=subprocess.DEVNULL)
        while not listening():
            if self._server.poll() is not None:
                raise RuntimeError("the server did not start")
            time.sleep(0.005)
        self._run("vcs_init", "start")

    def commit(self, message: str) -> str:
        super().commit(message)
        if not self._served:
            self._run("vcs_found")
            self._run("find", ".", "-mindepth", "1", "-delete")
            self._run("vcs_clone", ".", "main")
            self._run("vcs_branch", "work")
            self._served["main"] = dict(self._written)
        return self._run("vcs_head").strip()

    def push(self) -> None:
        """Publish the current branch."""
        self._run("vcs_push")
        self._served[self._branch] = dict(self._trees[self._branch])

    @contextmanager
    def colleague(self, branch: str) -> Iterator[Repo]:
        """A clone of one of the server's branches. What is committed in it is published when the block ends."""
        if branch not in self._served:
            raise ValueError(f"the server has no branch {branch}; push it first")
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            other = Colleague(self.task, self._verbs)
            other._written = dict(self._served[branch])
            self._run("vcs_clone", ".", branch)
            if branch == "main":
                self._run("vcs_branch", f"theirs-{self._run('vcs_head')[:7]}")
            yield other
            self._run("vcs_land" if branch == "main" else "vcs_push")
            self._served[branch] = other._written

    def expect_published(self, branch: str) -> None:
        """Where on the server the expected tree must arrive, if not on `work`."""
        self._asked["branch"] = branch

    def start_empty(self, scope: str, *folders: str) -> None:
        """The agent gets an empty folder, and must acquire so much of the current branch."""
        if scope not in SCOPES or (scope == "sparse") != bool(folders):
            raise ValueError(f"the scope is one of {', '.join(SCOPES)}, and only sparse takes folders")
        self._asked.update(scope=scope, folders=[*map(checked, folders)])

    def second_copy(self, branch: str) -> None:
        """What is expected from here on is expected in ../second, on that branch, and then on the server."""
        self._move_on("second")
        self.expect_published(branch)

    def hand_off(self) -> None:
        """What is expected from here on is the recipient's work."""
        self._move_on("recipient")

    def _move_on(self, other: str) -> None:
        if self._asked["other"]:
            raise ValueError("a task has one second copy or one recipient")
        self._asked["other"], self._first, self._expected = other, self._expected, {}

    def declaration(self) -> dict[str, object]:
        if not self._served:
            raise ValueError("the fixture has no commit; call repo.commit()")
        first, later = (self._expected, {}) if self._first is None else (self._first, self._expected)
        checkout = Path.cwd()
        if self._asked["scope"]:
            checkout = checkout.rename(checkout.with_name("aside"))
            checkout.with_name("repo").mkdir()
        self._server.terminate()
        self._server.wait()
        remote = {**self._asked, "later": later, "checkout": checkout.name}
        return {**super().declaration(), "expected": first, "remote": remote}


def listening() -> bool:
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", urlsplit(os.environ["TRIAL_REMOTE"]).port))
