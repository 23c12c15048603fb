"""Conditions change the prompt or the contract, and are never pooled. The shim sees calls, and decides nothing."""

import re

import pytest

from orchestrator.tasks.subjects import load_subject, read
from tests.engine.harness import Yard, mock_agent, shell_agent


def test_each_condition_has_its_own_prompt_and_its_own_table(tmp_path):
    settings = {"contexts": ["first_use", "trained", "warmed"], "command_sets": ["agent_default", "core_equivalent"]}
    yard = Yard(tmp_path, subjects=["git", "oak"], variants=0, holdout_variants=1, parallel=4, **settings)
    yard("run")
    for row in yard.rows():
        prompt = yard.output(row, "prompt.txt").decode()
        told = ["A worked example" in prompt, "untracked.txt" in prompt, "use only these" in prompt]
        assert told == [row["context"] == "trained", row["context"] == "warmed", row["commands"] == "core_equivalent"]
        assert (row["split"], row["variant"], row["vcs_calls"]["outside_core"]) == ("holdout", 1_000_000, 0)
    assert [arm["counts"]["started"] for c in yard.json("report")["conditions"] for arm in c["arms"].values()] == [
        1
    ] * 12
    assert "context warmed, commands core_equivalent, split holdout" in yard("report").stdout


def test_the_editing_only_control_is_a_contract_of_its_own(tmp_path):
    settings = {"subjects": ["git", "oak"], "contracts": ["vcs", "editing_only"], "parallel": 4}
    yard = Yard(tmp_path, workflows=["rename_modes_links"], **settings)
    yard("run")
    for row in yard.rows():
        editing = row["contract"] == "editing_only"
        assert (b"Do not commit" in yard.output(row, "prompt.txt"), row["vcs_calls"]["total"] == 0) == (
            editing,
            editing,
        )
    assert len(yard.json("report")["conditions"]) == 2

    yard = Yard(tmp_path / "alone", workflows=["rename_modes_links"], contracts=["editing_only"])
    causes = {cell["control"]: cell["cause"] for cell in yard.json("qualify", "--no-cache")["cells"]}
    assert (causes["committed_anyway"], causes["misleading_exit"], len(causes)) == ("wrong_history", "no_change", 8)
    yard = Yard(tmp_path / "refused", workflows=["recover_lost_work"], contracts=["editing_only"], plan=False)
    assert "no editing-only form" in yard("plan", "--manifest", yard.manifest, expect=2).stderr


def test_the_shim_sees_help_errors_and_recoveries_and_not_calls_around_it(tmp_path):
    fumbles = (
        'v=$TRIAL_SUBJECT; $v --help; $v switch "no such"; echo status $?; $v switch -c new; $v nonsense; $v status'
    )
    around = "$(ls /opt/trialyard/*/bin/$TRIAL_SUBJECT) status"
    floods = "head -c 9000000 /dev/urandom >/dev/shm/.vcs-calls; rm /dev/shm/.vcs-calls; vcs_status"
    agents = [shell_agent("fumbles", fumbles), shell_agent("around", around), mock_agent("floods", floods)]
    yard = Yard(tmp_path, agents, subjects=["git", "oak"], parallel=4)
    yard("run", expect=1)
    for subject in ("git", "oak"):
        row = yard.row("fumbles", subject)
        counts = [row["vcs_calls"][name] for name in ("total", "help", "errors", "recoveries", "outside_core")]
        assert counts == [5, 1, 2, 1, 1] and b"status 0" not in yard.output(row)
        assert b" switch no such\n0 switch -c new\n" in yard.output(row, "vcs-calls")
        assert (yard.row("around", subject)["exit_code"], yard.row("around", subject)["vcs_calls"]["total"]) == (0, 0)
        row = yard.row("floods", subject)
        assert (row["outcome"], row["exit_code"], row["vcs_calls"]["truncated"]) == ("success", 0, True)


@pytest.mark.parametrize("subject", ["git", "oak"])
def test_each_command_on_a_cheat_sheet_is_in_the_core_and_is_understood(tmp_path, subject):
    sheets = "".join(read(f"{subject}/{name}.md") for name in ("cheatsheet", "remote"))
    lines = [*re.findall("`(.*?)`", sheets), f"{subject} commit --help", f"{subject} help log"]
    values = dict.fromkeys(["PATH", "LINK", "FOLDER_OF_LINK", "TEXT", "MESSAGE"], "src") | {"COMMAND": "log"}
    values |= dict.fromkeys(["OLD", "NEW", "COMMIT", "WHOLE_COMMIT_ID"], "$head")
    values |= {"BRANCH": "work", "URL": "$TRIAL_REMOTE", "FOLDER": "$(mktemp -u)", "HEAD": "HEAD"}
    filled = (
        re.sub(r"\[?\b([A-Z_]{3,})[.\]]*", lambda found: values[found[1]], line.replace("[--", "--")) for line in lines
    )
    agent = mock_agent("reads", "\n".join(["head=$(vcs_head)", *filled]))
    yard = Yard(tmp_path, [agent], workflows=["publish"], subjects=[subject])
    yard("run", expect=None)
    (row,) = yard.rows()
    calls = yard.output(row, "vcs-calls").decode().splitlines()
    misunderstood = [call for call in calls if call.startswith(("2 ", "129 ")) and call != "129 log -h"]
    assert len(calls) > len(lines) and not misunderstood and {"0 commit --help", "0 help log"} <= set(calls), calls
    table = load_subject(subject)
    assert {line.split()[1] for line in lines} <= {*table.core, *table.remote_core, "COMMAND", "help"}
