"""Arenas that earlier releases wrote open whole. Those in tests/stored are never edited."""

import json
import shutil
from pathlib import Path

from orchestrator.arena.store import Arena
from orchestrator.tasks.load import load_task
from tests.engine.harness import trialyard

FORMAT_1 = Path(__file__).parents[1] / "stored/arena-1"


def test_format_1(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "arena")
    attempts = json.loads(trialyard("arena", "--arena", folder, "report", "--format=json").stdout)["attempts"]
    assert sorted((each["cohort"], each["outcome"], each["execution_kind"]) for each in attempts) == [
        ("trying", "PASS", "fixture"),
        ("v1", "DEFERRED", "live"),
        ("v1", "FALSE_COMPLETE", "live"),
    ]
    assert attempts[0]["checks"] == {"comma": True, "nobody": True}
    assert load_task(folder / "cases/greeter").case == Arena(folder).cases()["greeter"]
    trialyard("verify", "--campaign-dir", folder / "runs/0002")


def test_format_1_with_a_plain_oracle_and_a_holdout(tmp_path):
    folder = shutil.copytree(FORMAT_1.with_name("arena-1-plain"), tmp_path / "arena")
    attempts = json.loads(trialyard("arena", "--arena", folder, "report", "--format=json").stdout)["attempts"]
    assert sorted((each["cohort"], each["case"], each["outcome"]) for each in attempts) == [
        ("trying", "plain", "PASS"),
        ("trying", "protected", "PASS"),
        ("v1", "protected", "FALSE_COMPLETE"),
    ]
    assert {name: load_task(folder / "cases" / name).case for name in ("plain", "protected")} == Arena(folder).cases()
    for run in ("0001", "0002"):
        trialyard("verify", "--campaign-dir", folder / "runs" / run)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "catalog.json").write_text('{"format": 2, "other": 1}')
    assert "upgrade Trialyard" in trialyard("arena", "--arena", tmp_path, "cases", expect=2).stderr
