"""The main job, end to end."""

import json
import subprocess
import sys

import pytest

from tests.engine.harness import ENV, ROOT, Yard, trialyard


def test_demo_passes_two_trials_of_each_vcs(tmp_path):
    report = json.loads(trialyard("demo", "--format", "json", cwd=tmp_path).stdout)
    (condition,) = report["conditions"]
    assert {name: arm["counts"]["success"] for name, arm in condition["arms"].items()} == {"git": 2, "oak": 2}
    assert report["claim_eligible"] is False
    (folder,) = (tmp_path / "results").iterdir()
    fixtures = json.loads((folder / "plan.json").read_text())["fixtures"].values()
    assert [fixture["vcs_version"].split()[0] for fixture in fixtures] == ["git", "oak"]
    assert "| verified | 2/2 | 2/2 |" in trialyard("report", "--campaign-dir", folder, "--format", "markdown").stdout


def test_a_limited_demo_exits_3_and_resumes(tmp_path):
    yard = Yard(tmp_path, plan=False)
    yard("demo", "--limit", 1, expect=3)
    counts = yard.json("status")["counts"]
    assert (counts["scheduled"], counts["success"], counts["unstarted"]) == (4, 1, 3)
    (yard.folder / "rows.jsonl").unlink()
    yard("resume")
    assert [row["outcome"] for row in yard.rows()] == ["success"] * 4
    assert {row["timing"] for row in yard.rows()} == {"exclusive"}
    assert not yard.leftovers()
    seen = {(e["trial_id"], e["role"], e["action"]) for e in yard.events("engine_event")}
    assert len(seen) == 4 * 2 * 2
    assert {action for *_, action in seen} == {"start", "die"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_from_elsewhere(tmp_path, source):
    def pip(*args):
        offline = ["-q", "--no-index", "--no-deps", "--no-build-isolation"]
        subprocess.run([sys.executable, "-m", "pip", *args, *offline], env=ENV, check=True)

    if source == "wheel":
        pip("wheel", ROOT, "-w", tmp_path)
    pip("install", "--target", tmp_path / "site", *([*tmp_path.glob("*.whl")] or [f"git+{ROOT.as_uri()}"]))
    command = [sys.executable, "-m", "orchestrator"]
    done = trialyard("demo", "--subject", "git", cwd=tmp_path, command=command, env={"PYTHONPATH": f"{tmp_path}/site"})
    assert "2 of 2 started trials verified" in done.stdout
    (plan,) = (json.loads(path.read_text()) for path in tmp_path.glob("results/*/plan.json"))
    assert plan["provenance"]["manifest_path"].startswith(f"{tmp_path}/site")
    assert all("oak" not in name for name in plan["images"])


@pytest.mark.parametrize("subject", ["git", "oak"])
def test_large_assets_pass_and_are_stored_once(tmp_path, subject):
    yard = Yard(tmp_path, workflows=["large_asset_manifest"], subjects=[subject], repetitions=2)

    def stored():
        return sum(path.stat().st_size for path in yard.folder.rglob("*")) >> 20

    before = stored()
    yard("run")
    assert before >= 64  # in the working copy and in the repository
    assert stored() - before <= 8
    size = yard("shell", yard.rows()[0]["trial_id"], "--", "du", "-sm", "assets").stdout.split()[0]
    assert int(size) >= 30


def test_variants_differ_and_levels_only_add_to_the_prompt(tmp_path):
    levels = ["none", "cheatsheet", "full"]
    settings = {"subjects": ["git", "oak"], "variants": 2, "instruction_levels": levels, "parallel": 2}
    yard = Yard(tmp_path, workflows=["wide_config_refactor"], **settings)
    yard("run")
    prompts = {(r["subject"], r["variant"], r["instruction_level"]): yard.output(r, "prompt.txt") for r in yard.rows()}
    for subject in ("git", "oak"):
        none, sheet, full = (prompts[subject, 0, level] for level in levels)
        assert full.startswith(sheet) and sheet.startswith(none)
        assert b"cheat sheet" not in none and b"--verbose" not in sheet and b"--verbose" in full
    tasks = {key: prompt.partition(b"The current folder")[0] for key, prompt in prompts.items()}
    assert tasks["git", 0, "none"] == tasks["oak", 0, "none"] != tasks["git", 1, "none"]
    assert len(yard.json("report")["conditions"]) == 3
    assert {row["timing"] for row in yard.rows()} == {"contended"}
