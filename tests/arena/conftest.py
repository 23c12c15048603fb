import json
import shutil

import pytest

from tests.arena import greeter
from tests.engine.harness import trialyard


class Desk:
    """An arena, driven as a user would."""

    def __init__(self, place):
        self.place, self.folder = place, place / "the arena"

    def __call__(self, *args, **options):
        return trialyard("arena", "--arena", self.folder, *args, cwd=self.place, **options)

    def manifest(self, agent, **settings):
        (self.place / "manifest.json").write_text(json.dumps({"agents": [agent], **settings}))
        return "--manifest=manifest.json"

    def run(self, *args, **options):
        return json.loads(self("run", *args, "--format=json", **options).stdout)["attempts"]

    def report(self):
        return json.loads(self("report", "--format=json").stdout)["attempts"]


@pytest.fixture(scope="session")
def stocked(tmp_path_factory):
    """With the cases `plain`, from flags, and `protected`, from a folder."""
    desk = Desk(tmp_path_factory.mktemp("arena"))
    base, fix = greeter.project(desk.place / "repo")
    greeter.write(desk.place, {"oracle.py": greeter.PLAIN, "issue.json": '{"title": "Greet well", "body": "Please"}'})
    declaration = f"""split = "holdout"\nchecks = {greeter.CHECKS}\nenv = {{ SET_UP = "yes" }}
        base = {{ git = "../repo", commit = "{base}" }}\nreference = {{ git = "../repo", commit = "{fix}" }}"""
    scripts = {"oracle.py": greeter.PROTECTED, "inputs.py": greeter.INPUTS, "probe/probe.py": greeter.PROBE}
    greeter.write(desk.place / "protected", {"case.toml": declaration, "problem.md": "Greet well", **scripts})
    desk.flags = [f"--repository={desk.place}/repo", f"--base={base}", f"--reference={desk.place}/repo"]
    desk.flags += ["--issue=o/r#1", f"--issue-file={desk.place}/issue.json", f"--oracle={desk.place}/oracle.py"]
    desk.flags += ["--split=development", *(f"--check={name}" for name in greeter.CHECKS)]
    desk("prepare", "--case=./protected")
    desk("ingest", "plain", *desk.flags)
    desk.base, desk.fix = base, fix
    return desk


@pytest.fixture
def desk(stocked, tmp_path):
    shutil.copytree(stocked.folder, (desk := Desk(tmp_path)).folder)
    return desk
