"""Drives the installed command as a user would, with an environment of the test's own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import docker

from orchestrator.sandbox import policy

ROOT = Path(__file__).parents[2]
SMALL = str(Path(__file__).parent / "small_task")
PASSED_ON = ("PATH", "HOME", "XDG_CACHE_HOME", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY")
ENV = {name: os.environ[name] for name in PASSED_ON if name in os.environ} | {"TRIALYARD_BOOTSTRAP": "1"}
COMMAND = [str(Path(sys.executable).with_name("trialyard"))]


def trialyard(*args, expect=0, env=None, command=COMMAND, **options):
    argv, env = [*command, *map(str, args)], ENV | (env or {})
    options = {"input": "", "timeout": 1800} | options
    done = subprocess.run(argv, env=env, capture_output=True, text=True, errors="replace", check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert expect is None or done.returncode == expect, done.stdout + done.stderr
    return done


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def shell_agent(name, script, **more):
    return {"kind": "command", "name": name, "command": ["sh", "-c", script], **more}


def mock_agent(name, after=""):
    return {"kind": "mock", "name": name, "after": after}


class Yard:
    """One campaign, planned from keyword arguments."""

    def __init__(self, place, agents=({"kind": "mock"},), plan=True, **settings):
        place.mkdir(exist_ok=True)
        self.folder, self.manifest = place / "the campaign", place / "manifest.json"
        self.settings = {"workflows": [SMALL], "subjects": ["git"], "agents": list(agents), **settings}
        self.manifest.write_text(json.dumps(self.settings))
        self.api = docker.from_env().api
        if plan:
            self("plan", "--manifest", self.manifest)

    def __call__(self, command, *args, **options):
        return trialyard(command, "--campaign-dir", self.folder, *args, **options)

    def start(self, *args, env=None, **options):
        argv = [*COMMAND, "run", "--campaign-dir", self.folder, *args]
        with (self.manifest.parent / "log").open("ab") as log:
            options |= {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(argv, env=ENV | (env or {}), **options)

    @property
    def log(self):
        return (self.manifest.parent / "log").read_text()

    def json(self, command, *args):
        return json.loads(self(command, *args, "--format", "json").stdout)

    def events(self, kind=None):
        path = self.folder / "events.jsonl"
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [event for event in map(json.loads, lines) if kind in (None, event["event"])]

    def rows(self):
        return [json.loads(line) for line in (self.folder / "rows.jsonl").read_text().splitlines()]

    def row(self, agent, subject="git"):
        (row,) = (row for row in self.rows() if (row["agent"], row["subject"]) == (agent, subject))
        return row

    def output(self, row, name="stdout"):
        return (self.folder / "trials" / row["trial_id"] / name).read_bytes()

    def agent_has_spoken(self):
        return any(path.stat().st_size for path in self.folder.glob("trials/*/stdout"))

    def containers(self, role=None, stopped_too=False):
        labels = [f"{policy.FOLDER}={self.folder}", *([f"{policy.ROLE}={role}"] if role else [])]
        return self.api.containers(all=stopped_too, filters={"label": labels})

    def leftovers(self):
        volumes = self.api.volumes({"label": f"{policy.FOLDER}={self.folder}"})["Volumes"] or []
        return volumes + self.containers(stopped_too=True)

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}
