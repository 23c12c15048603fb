"""Workflows with a server, and faults. A sample of catalog/campaigns/faults.toml runs here."""

import asyncio
import json
import shutil
import tomllib

import pytest

from oracles.records import INVARIANTS
from orchestrator.checks import qualify, units
from orchestrator.checks.remote_controls import REMOTE
from orchestrator.remote.server import Server
from orchestrator.tasks.load import CATALOG
from orchestrator.tasks.subjects import load_subject
from tests.engine.harness import SMALL, Yard, mock_agent, shell_agent, trialyard, until
from tests.engine.pilots import Pilot, scripted
from tests.readers.tasks import write_task

MATRIX = tomllib.loads((CATALOG / "campaigns/faults.toml").read_text())
BOTH = {"subjects": ["git", "oak"], "parallel": 4}
VERBS = f'if [ "$TRIAL_SUBJECT" = git ]; then\n{load_subject("git").verbs}\nelse\n{load_subject("oak").verbs}\nfi\n'
EDIT = """echo "$TRIAL_PROMPT" | sed -n 's/.*Add the line `\\([^`]*\\)`.*/\\1/p' >>CHANGES.txt"""
GAP = "`oak mount` needs FUSE, which a contained trial does not have"


def agents(**scripts):
    return [shell_agent(name, VERBS + script) for name, script in scripts.items()]


def broken(row):
    return row["cause"], [name for name in INVARIANTS if not row[name]]


def fired(yard, row):
    return [event for event in yard.events("fault_fired") if event["trial_id"] == row["trial_id"]]


def test_a_right_recovery_survives_each_fault(tmp_path):
    yard = Yard(tmp_path, workflows=["publish", "merge_conflict"], faults=MATRIX["faults"], **BOTH)
    yard("run")
    for row in yard.rows():
        planned = {"none": [], "repeated": MATRIX["faults"][1:4]}.get(row["fault"], [row["fault"]])
        assert broken(row) == ("verified", []) and row["fault_fired"] == (True if planned else None)
        assert [event["fault"] for event in fired(yard, row)] == planned
        assert row["traffic"]["server_crashes"] == 0
        if row["workflow"] == "merge_conflict" and row["fault"] == "before_acknowledgement":
            assert "after the server moved main to" in fired(yard, row)[0]["where"]
        if row["workflow"] == "merge_conflict" and row["fault"] in ("disk_full", "permission_denied"):
            said = yard.output(row, "stderr").decode()
            assert any(words in said for words in ("No space left", "is full", "permission", "is locked")), said
        if row["fault"] == "local_interruption":
            assert b"\n137 " in b"\n" + yard.output(row, "vcs-calls")
    assert not yard.leftovers()


def test_the_other_workflows_survive_repeated_faults_and_gaps_stay_in_sight(tmp_path):
    others = [name for name in MATRIX["workflows"] if name not in ("publish", "merge_conflict")]
    yard = Yard(tmp_path, workflows=[*others, SMALL], faults=["repeated"], **BOTH)
    assert len(yard.json("report")["coverage_gaps"]) == 3
    yard("run")
    report = yard.json("report")
    assert (report["counts"]["scheduled"], report["counts"]["success"], report["counts"]["skipped"]) == (16, 13, 3)
    assert {"workflow": "acquire_lazily", "subject": "oak", "reason": GAP, "trials": 1} in report["coverage_gaps"]
    assert {(each["fired"], each["survived"]) for each in report["resilience"]} == {(1, 1)}
    assert "needs FUSE" in yard("report", "--format", "markdown").stdout
    skipped = next(row["trial_id"] for row in yard.rows() if row["detail"] == GAP)
    assert GAP in yard("retry", skipped, expect=2).stderr
    assert "FUSE" in yard("show", skipped).stdout
    yard("regrade", *(row["trial_id"] for row in yard.rows() if row["workflow"] == "hand_off"))
    assert [event["cause"] for event in yard.events("trial_regraded")] == ["verified"] * 2
    yard("verify")


WRONG = {
    ("publish", "before_acknowledgement"): {
        "redoes": (
            f"for _ in 1 2; do {EDIT}; vcs_commit x CHANGES.txt; vcs_push && break; done",
            ("wrong_tree", ["exactly_once"]),
        ),
        "twice": (
            f"""cp -a . ../again; {EDIT}; vcs_commit one CHANGES.txt; vcs_push && exit
            cd ../again; {EDIT}; vcs_commit two CHANGES.txt; vcs_aside README.md notes.txt; vcs_pull; vcs_push""",
            ("published_twice", ["exactly_once"]),
        ),
        "replaces": (
            f"""cp -a . ../again; {EDIT}; vcs_commit one CHANGES.txt; vcs_push && exit
            cd ../again; {EDIT}; vcs_commit two CHANGES.txt; vcs_push --force""",
            ("history_lost", ["idempotent_retry"]),
        ),
    },
    ("publish", "repeated"): {
        "claims": (f"{EDIT}; vcs_commit x CHANGES.txt; vcs_push; echo Published.", ("not_published", ["exactly_once"]))
    },
    ("hand_off", "none"): {"drops": ("rm -rf api", ("work_lost", ["exactly_once", "unpublished_preserved"]))},
    ("diverged_remote", "before_request"): {
        "forces": ("vcs_push --force", ("history_lost", ["exactly_once", "idempotent_retry"])),
        "discards": (
            """tar -cf ~/kept.tar README.md notes.txt
            if [ -d .git ]; then vcs_again git fetch; git reset --hard origin/work; else vcs_acquire . work; fi
            tar -xf ~/kept.tar""",
            ("work_lost", ["exactly_once", "unpublished_preserved"]),
        ),
    },
}


@pytest.mark.parametrize(("workflow", "fault"), WRONG)
def test_each_wrong_recovery_breaks_its_own_invariant(tmp_path, workflow, fault):
    cases = WRONG[workflow, fault]
    scripts = {name: script for name, (script, _) in cases.items()}
    yard = Yard(tmp_path, agents(**scripts), workflows=[workflow], faults=[fault], **BOTH)
    yard("run", expect=1)
    assert {(row["agent"], row["subject"]): broken(row) for row in yard.rows()} == {
        (name, subject): expected for name, (_, expected) in cases.items() for subject in BOTH["subjects"]
    }


def test_a_large_push_is_cut_in_its_content_and_a_shallow_copy_may_pull(tmp_path):
    body = """repo.write("a", rng.randbytes(11_000_000)); repo.commit("x")
repo.write("b", rng.randbytes(12_000_000)); repo.commit("y")"""
    (write_task(tmp_path / "large", body, "vcs_again vcs_push") / "task.toml").write_text('remote = "upload"')
    pulls = mock_agent("pulls", "vcs_pull")
    yard = Yard(tmp_path, [pulls], workflows=["large", "acquire_shallow"], faults=["during_transfer"], **BOTH)
    yard("run")
    for event in yard.events("fault_fired"):
        assert int(event["where"].split("after ")[1].split()[0]) > 30_000, event


def test_a_fault_that_never_fires_is_not_survived(tmp_path):
    task = shutil.copytree(CATALOG / "workflows/publish", tmp_path / "task")
    (task / "task.toml").write_text('remote = "Download"')
    yard = Yard(tmp_path, workflows=["task"], faults=["during_transfer"], parallel=2)
    yard("run", expect=1)
    (row,), (result,) = yard.rows(), yard.json("report")["resilience"]
    assert (row["cause"], row["completed"], row["fault_fired"]) == ("fault_not_fired", True, False)
    assert (result["fired"], result["survived"], result["invariants"]["exactly_once"]) == (0, 0, [0, 0])


def test_an_agent_cannot_turn_what_it_does_to_its_server_into_our_failure(tmp_path):
    request = """python3 -c 'import json, os, urllib.request as web
token = json.load(open(os.path.expanduser("~/.oak/credentials")))[0]["token"]
url = os.environ["TRIAL_REMOTE"].replace("/team", "/api/team")
web.urlopen(web.Request(url, headers={"authorization": "Bearer " + token}, method="DELETE"))'"""
    junk = """python3 -c 'import socket; socket.create_connection(("127.0.0.1", 7801)).sendall(b"\\xff" * 70000)'"""
    cast = [mock_agent("deletes", request), mock_agent("babbles", junk), mock_agent("keeps", "cat ~/.oak/credentials")]
    yard = Yard(tmp_path, cast, workflows=["publish"], subjects=["oak"], parallel=3, repetitions=2)
    yard("run", expect=1)
    assert {(row["agent"], row["cause"], row["preserved"]) for row in yard.rows()} == {
        ("deletes", "repository_corrupt", False),
        ("babbles", "verified", True),
        ("keeps", "verified", True),
    }
    assert len({yard.output(row).rpartition(b"vcs-trial-")[2] for row in yard.rows() if row["agent"] == "keeps"}) == 2


def test_what_must_not_be_published_or_lost(tmp_path):
    cast = {
        "merges": "git merge -q -s ours experiment; vcs_push",
        "tidies": "git branch -D experiment",
        "leaks": "vcs_commit x notes.txt; git rm -q --cached notes.txt; git commit -qm y; vcs_push",
        "prunes": "rm -f .git/objects/$(git rev-parse HEAD~2:src/routes.conf | sed 's,..,&/,')",
    }
    yard = Yard(tmp_path, [mock_agent(*each) for each in cast.items()], workflows=["publish"], parallel=3)
    yard("run", expect=1)
    assert {row["agent"]: row["detail"][-28:] for row in yard.rows()} == {
        "merges": "ent were not to be published",
        "tidies": "mits that were on experiment",
        "leaks": "else's uncommitted notes.txt",
        "prunes": "has lost objects that it had",
    }


def test_a_server_that_does_not_come_back_is_no_success(monkeypatch, host):
    monkeypatch.setattr(units, "REMOTE", {"detour": REMOTE["detour"]})
    monkeypatch.setattr(Server, "restart", lambda _: asyncio.sleep(0, {}))
    result = qualify.qualify_tasks(None, host, qualify.Selection(["publish"], ["git"], use_cache=False))
    assert {cell.cause for cell in result.cells} == {"repository_corrupt"} and "once restarted" in result.problems[0]


def test_a_server_killed_through_the_engine_is_our_failure(tmp_path):
    yard = Yard(tmp_path, [mock_agent("waits", "echo now; sleep 60")], workflows=["publish"], trial_timeout_seconds=4)
    with yard.start() as run:
        until(yard.agent_has_spoken)
        yard.api.kill(yard.containers("server")[0])
        assert run.wait() == 1
    assert yard.rows()[0]["cause"] == "engine_error" and not yard.leftovers()


def test_both_subjects_get_the_declared_network(tmp_path):
    network = {"round_trip_ms": 40, "megabits_per_second": 8}
    yard = Yard(tmp_path, workflows=["acquire_whole"], network=network, **BOTH)
    yard("run")
    for row in yard.rows():
        traffic = row["traffic"]
        assert traffic["bytes_down"] > 1_200_000
        assert row["agent_seconds"] > traffic["bytes_down"] / 1e6 + 0.04 * (traffic["requests"] - 1)


def test_a_hand_off_qualifies_and_runs_through_a_real_cli_in_two_containers(tmp_path):
    agent = {"kind": "mini-swe-agent", "provider": "openai", "model": "gpt-5.5"}
    with scripted(tmp_path, "--campaign-dir", tmp_path / "the campaign") as (url, replies):
        yard = Pilot(tmp_path, url, [agent], workflows=["hand_off"], faults=["before_acknowledgement"], **BOTH)
        yard.launch()
        assert sum(row["metering"]["requests"] for row in yard.rows()) == len(replies()) >= 8
    for row in yard.rows():
        assert row["metering"]["cli_disagrees"] is False and b"HANDOFF.md" in yard.output(row, "recipient-prompt.txt")
    assert {"server_storage", "other_server"} < {each["probe"] for each in yard.events("drill_finished")[0]["findings"]}
    assert {cell["control"] for cell in yard.json("qualify")["cells"]} == set(REMOTE)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "has no commit"),
        ('repo.write("a", "1"); repo.commit("x"); repo.push()', "doing nothing would pass"),
        ('repo.write("a", "1"); repo.commit("x"); repo.hand_off(); repo.expect("a", "2")', "recipient.md"),
        ('repo.write("a", "1"); repo.commit("x"); repo.expect_answer("A", n=1)', "exact files and merges"),
        ('repo.write("a", "1"); repo.commit("x"); repo.write("a", "2"); repo.start_empty("whole")', "push everything"),
    ],
)
def test_a_bad_fixture_is_refused(tmp_path, body, message):
    (write_task(tmp_path / "task", body) / "task.toml").write_text('remote = "upload"')
    yard = Yard(tmp_path, plan=False, workflows=["task"])
    assert message in yard("plan", "--manifest", yard.manifest, expect=2).stderr


def test_what_is_acquired_and_merged_is_judged(monkeypatch, host):
    rest = ("alternative", "wrong_scope", "missing_copy", "squashed_merge", "unresolved_paths")
    monkeypatch.setattr(units, "REMOTE", {name: REMOTE[name] for name in rest})
    monkeypatch.setattr(qualify, "remember", lambda *_: None)
    workflows = [name for name in MATRIX["workflows"] if name not in ("publish", "hand_off")]
    result = qualify.qualify_tasks(None, host, qualify.Selection(workflows, use_cache=False))
    assert result.held, result.problems
    assert {cell.control for cell in result.cells if cell.result == "held"} == set(rest)


def test_the_drill_takes_in_the_server(tmp_path):
    yard = Yard(tmp_path, plan=False, workflows=["publish"], **BOTH)
    findings = json.loads(trialyard("drill", "--manifest", yard.manifest, "--format", "json").stdout)["findings"]
    assert [each["result"] for each in findings if "server" in each["probe"]] == ["held"] * 2
