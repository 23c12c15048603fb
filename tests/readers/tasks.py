"""Builds, solves and judges a task on this host, with the real builder, VCS, survey and judge."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from oracles.judge import Judge
from oracles.records import Contract, Verdict
from oracles.survey import survey
from orchestrator.checks.controls import CONTROLS
from orchestrator.checks.targets import NotApplicable, Targets, tamper_function
from orchestrator.sandbox.policy import PYTHON
from orchestrator.tasks.load import load_task
from orchestrator.tasks.subjects import load_subject
from orchestrator.trial.outcome import Observed, summarise
from tests.readers.helpers import READERS

BUILD = """import sys, pathlib, images.builder as builder
builder.SHELL = "/bin/sh"
builder.main(*map(pathlib.Path, sys.argv[1:3]), *sys.argv[3:])"""


def write_task(folder, body, solution="true"):
    folder.mkdir(exist_ok=True)
    (folder / "fixture.py").write_text("def build(repo, rng):\n" + "".join(f"    {x}\n" for x in body.split("\n")))
    (folder / "prompt.md").write_text("Do it.\n")
    (folder / "solution.sh").write_text(solution)
    return folder


def run_here(request, tree):
    """In place of the tester's container. The code is these tests' own."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-xf", "-", "-C", folder], input=b"".join(tree), check=True)
        options = {"shell": True, "cwd": f"{folder}/repo", "capture_output": True, "env": {"PATH": "/usr/bin:/bin"}}
        runs = [subprocess.run(request["command"], input=given.encode(), **options) for given in request["inputs"]]
    return [{"output": run.stdout.decode("latin-1"), "problem": "exited" * bool(run.returncode)} for run in runs]


class Built:
    def __init__(self, repo, folder, variant=0):
        self.repo, self.task = repo, load_task(Path(folder))
        shutil.rmtree(repo.root)
        words = [folder, repo.root, f"{self.task.name}/{variant}", load_subject(repo.subject).verbs]
        repo.root, root = repo.root.parent, repo.root
        try:
            declared = json.loads(repo.run(sys.executable, "-Bc", BUILD, *map(str, words)))
        finally:
            repo.root = root
        self.facts = declared["facts"]
        self.contract = Contract(**json.loads(json.dumps(asdict(survey(declared, str(root), READERS[repo.subject])))))
        self._start = root.parent / "start"
        shutil.rmtree(self._start, ignore_errors=True)
        shutil.copytree(root, self._start, symlinks=True)

    def checks(self, script, tester=run_here):
        """From the fixture's start. `solve` is the reference solution."""
        root = self.repo.root
        for folder in (root, root.parent / "saved"):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(self._start, root, symlinks=True)
        facts = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in self.facts.items())
        self.repo.sh(f"{facts}solve() (eval {shlex.quote(self.task.solution)})\n{script}")
        return Judge(self.contract, str(root), READERS[self.repo.subject], tester).checks()

    def row(self, script, tester=run_here):
        return summarise(Observed(0, verdict=Verdict(tuple(self.checks(script, tester)), False)))

    def cause(self, script):
        return self.row(script)["cause"]

    def controls(self, names=CONTROLS):
        """For each that applies: the cause that it must give, and the row that it gave."""
        targets, results = Targets(self.contract, self.task.solution, self.task.alternative), {}
        tamper = tamper_function().replace(PYTHON[0], shlex.quote(sys.executable))
        for name in names:
            try:
                expected, *lines = CONTROLS[name](targets)
            except NotApplicable:
                continue
            results[name] = expected, self.row("\n".join([tamper, *lines]))
        return results
