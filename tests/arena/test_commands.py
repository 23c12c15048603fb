"""The Arena's commands, as a user gives them, on the real Engine."""

import json
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from tests.arena.conftest import Desk
from tests.arena.greeter import FIX, RUNNER, write
from tests.arena.test_stored import FORMAT_1
from tests.engine.harness import COMMAND, ENV, shell_agent, until
from tests.engine.pilots import KEY, WITH_KEY, scripted


def outcomes(attempts):
    return sorted(each["outcome"] for each in attempts)


def test_a_failed_control_is_kept_and_admits_nothing(stocked, desk):
    flags = [*stocked.flags, f"--reference={stocked.base}"]
    assert "on the reference, 2 of 2 checks failed" in desk("ingest", "bad", *flags, expect=2).stderr
    assert len(list(desk.folder.glob("cases/bad/controls/trials/*/oracle.stdout"))) == 4
    assert [case["id"] for case in json.loads(desk("cases", "--format=json").stdout)] == ["protected", "plain"]
    assert "remove it" in desk("ingest", "bad", *flags, expect=2).stderr


def test_refusals_change_nothing(stocked, desk):
    (desk.folder / "cases/plain/oracle/oracle.py").write_text("print()")
    for args, cause in [
        (["init"], "is not empty"),
        (["prepare"], "is not empty"),
        (["ingest", "PLAIN", *stocked.flags], "never changes"),
        (["ingest", "../x", *stocked.flags], "cannot be a case's id"),
        (["run", "plane", "--cohort=c", "--fixture"], "did you mean plain"),
        (["run", "plain", "--cohort=c", "--fixture"], "oracle.py changed"),
        (["run", "protected", "--cohort=c", "--runner=.", desk.manifest(shell_agent("a", ":"))], "agent's image"),
        (["run", "protected", "--cohort=c", "--fixture", "--option=--x"], "does not allow"),
    ]:
        assert cause in desk(*args, expect=2).stderr
    manifest = desk.manifest({"kind": "mock"}, variants=3, faults=["none"], workflows=["any"])
    assert "no use for `variants`" in desk("run", "protected", "--cohort=c", manifest, expect=2).stderr
    assert not desk.report()


def test_a_taskrun_runner_and_its_versions(desk):
    runner = shutil.copy(RUNNER, desk.place / "runner")
    (waits,) = desk.run("protected", "--cohort=a", "--runner", runner, expect=2)
    assert (waits["outcome"], waits["status"]) == ("STOPPED", "AWAITING_GOAL_APPROVAL")
    (done,) = desk.run("protected", "--cohort=a", "--runner", runner, "--approve-benchmark-plans")
    assert (done["outcome"], done["usage"], done["version"]) == ("PASS", {"tokens": 7}, waits["version"])
    assert ".autocode" not in (desk.place / done["folder"] / "candidate.patch").read_text()
    assert "Plan 1: add the comma" in (desk.place / done["folder"] / "stdout").read_text()
    manifest = desk.manifest({"kind": "taskrun", "command": ["/opt/trialyard/agent/runner"], "options": ["--scene"]})
    runner.write_text(runner.read_text() + "# changed\n")
    options = ["--option=--scene", "--option=crash"]
    (broken,) = desk.run("protected", "--cohort=b", "--runner", runner, manifest, *options, expect=1)
    assert (broken["outcome"], broken["cause"]) == ("ERROR", "runner_error") and broken["version"] != done["version"]


def test_time_limits_are_errors(desk):
    manifest = desk.manifest(shell_agent("a", "echo 'while 1: pass' >greet.py; [ -z $SET_UP ] || sleep 60"))
    attempts = desk.run("--all", "--cohort=c", manifest, "--timeout=2", "--oracle-timeout=1", expect=1)
    assert {each["case"]: (each["outcome"], each["cause"]) for each in attempts} == {
        "plain": ("ERROR", "oracle_error"),
        "protected": ("ERROR", "agent_timeout"),
    }
    assert all("while 1" in Path(each["folder"], "candidate.patch").read_text() for each in attempts)


def test_a_cohort_is_frozen_and_survives_a_crash(desk):
    write(desk.place, {"agent/main.sh": f"echo begun; [ -z $SET_UP ] || sleep 2; {FIX}"})
    manifest = desk.manifest({"kind": "command", "command": ["sh", "/opt/trialyard/agent/main.sh"], "files": "agent"})
    command = ["--all", "--cohort=c", manifest, "--repetitions=2"]
    first = desk("run", *command, "--limit=0", expect=3)
    assert first.stdout.count("DEFERRED") == 4 and "will reject a cohort with repetitions" in first.stderr
    argv = [*COMMAND, "arena", "--arena", desk.folder, "run", *command, "--limit=3"]
    with subprocess.Popen(argv, cwd=desk.place, env=ENV, stderr=subprocess.DEVNULL) as controller:
        trials = json.loads((desk.folder / "runs/0001/plan.json").read_text())["schedule"]
        slow = [desk.folder / "runs/0001/trials" / t["trial_id"] for t in trials if t["workflow"] == "protected"]
        until(lambda: any((folder / "stdout").exists() for folder in slow))
        controller.kill()
    assert "frozen with other settings" in desk("run", *command, "--timeout=9", expect=2).stderr
    lost = outcomes(desk.report()).count("RUNNING")
    assert lost and outcomes(desk.run(*command, expect=3)) == ["PASS"] * (4 - lost) + ["RUNNING"] * lost
    with closing(sqlite3.connect(desk.folder / "ledger.sqlite")) as ledger:
        assert ledger.execute("SELECT count(*) FROM attempts").fetchone() == (4,)
    write(desk.place, {"agent/main.sh": FIX})
    assert "frozen with other settings" in desk("run", *command, expect=2).stderr


def test_writers_at_once_lose_nothing(stocked, desk):
    commands = [["run", "plain", "--cohort=c", "--fixture"]] * 2 + [["ingest", n, *stocked.flags] for n in ("x", "y")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda args: desk(*args), commands))
    assert [(each["outcome"], each["execution_kind"]) for each in desk.report()] == [("PASS", "fixture")] * 2
    assert json.loads((desk.folder / "catalog.json").read_text())["cases"].keys() == {"plain", "protected", "x", "y"}
    run = desk.folder / "runs/0001/run.json"
    run.write_text(run.read_text().replace('"fixture": true', '"fixture": false'))
    assert "run.json changed" in desk("report", expect=2).stderr


def test_a_missing_key_is_named_before_any_image_is_built(tmp_path):
    desk = Desk(tmp_path)
    shutil.copytree(FORMAT_1, desk.folder)  # whose image no Engine has, so that planning fails
    providers = {"p": {"api": "openai", "base_url": "http://127.0.0.1:9/v1", "key_env": "PILOT_KEY"}}
    agent = {"kind": "command", "command": ["true"], "provider": "p", "model": "gpt-5.5"}
    manifest = desk.manifest(agent, providers=providers, budget={"max_usd": 5}, isolation_attested=True)
    command = ["run", "greeter", "--cohort=c", manifest, "--i-authorize-live-model-spend"]
    assert "PILOT_KEY is not set" in desk(*command, expect=2).stderr
    assert "is not on this Engine" in desk(*command, "--limit=0", expect=2).stderr
    providers["p"]["key_env"] = "gsk_" + "MadeUp0123" * 4
    desk.manifest(agent, providers=providers, budget={"max_usd": 5}, isolation_attested=True)
    assert "looks like a key" in (said := desk(*command, expect=2).stderr) and "MadeUp" not in said


def test_a_real_cli_through_the_gateway(desk):
    with scripted(desk.place, "--run", FIX) as (url, replies):
        settings = {"providers": {"p": {"api": "openai", "base_url": url, "key_env": "PILOT_KEY"}}}
        settings |= {"budget": {"max_usd": 5}, "isolation_attested": True}
        command = [
            "protected",
            "--cohort=c",
            desk.manifest({"kind": "codex", "provider": "p", "model": "gpt-5.5"}, **settings),
        ]
        assert "--i-authorize-live-model-spend" in desk("run", *command, env=WITH_KEY, expect=2).stderr
        command.append("--i-authorize-live-model-spend")
        assert "never uses a provider" in desk("run", *command, "--fixture", env=WITH_KEY, expect=2).stderr
        assert "PILOT_KEY is not set" in desk("run", *command, expect=2).stderr
        assert not replies() and not list(desk.folder.glob("runs/*"))
        (attempt,) = desk.run(*command, env=WITH_KEY)
        assert (attempt["outcome"], attempt["execution_kind"], len(replies())) == ("PASS", "fixture", 2)
    assert attempt["tokens"] and "turn.completed" in attempt["status"]
    assert "drill_finished" in (desk.folder / "runs/0001/events.jsonl").read_text()
    assert not any(KEY.encode() in path.read_bytes() for path in desk.folder.rglob("*") if path.is_file())
