"""Transcripts become ATIF steps. The events have the shapes that the pinned CLIs print."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.analysis.trajectory import trajectory
from orchestrator.cli.trajectories import trajectories
from tests.unit.arenas import metered
from tests.unit.helpers import make_plan, make_row

(TRIAL,) = make_plan(subjects=["git"]).schedule


def item(stage, **fields):
    return {"type": f"item.{stage}", "item": fields}


def said(role, *parts):
    return {"type": role, "message": {"id": "m", "content": parts}}


CODEX = [
    {"type": "turn.started"},
    item("started", id="a", type="command_execution", command="ls", aggregated_output="", exit_code=None),
    item("completed", id="a", type="command_execution", command="ls", aggregated_output="x\n", exit_code=0),
    item("completed", id="b", type="agent_message", text="Now the tests."),
    item("started", id="c", type="command_execution", command="sleep 999", aggregated_output="", exit_code=None),
]
CLAUDE = [
    {"type": "system", "subtype": "init"},
    said("assistant", {"type": "thinking", "thinking": "Look first."}),
    said("assistant", {"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "ls"}}),
    said("user", {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "x"}]}),
    said("user", {"type": "tool_result", "tool_use_id": "a call that was cut out", "content": "y"}),
]


def export(kind, lines, **fields):
    output = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    return trajectory(make_row(TRIAL, **fields), kind, "plan", {"prompt.txt": "Do it.", "stdout": output})


def test_codex_keeps_a_command_that_never_ended():
    result = export("codex", [*CODEX, "[trialyard: 9 bytes left out]"])
    prompt, command, message, hung = result["steps"]
    assert (prompt["source"], prompt["message"], message["message"]) == ("user", "Do it.", "Now the tests.")
    assert [call["arguments"] for call in command["tool_calls"]] == [{"command": "ls"}]
    assert command["observation"]["results"] == [{"source_call_id": "a", "content": "x\n", "extra": {"exit_code": 0}}]
    assert "tool_calls" in hung and "observation" not in hung
    assert result["extra"]["unread_lines"] == 1


def test_claude_code_s_parts_make_one_step():
    result = export("claude-code", CLAUDE)
    _, step = result["steps"]
    assert (step["reasoning_content"], step["tool_calls"][0]["function_name"]) == ("Look first.", "Bash")
    assert [each["content"] for each in step["observation"]["results"]] == ["x"]
    assert result["extra"]["unread_lines"] == 1


@pytest.mark.parametrize("kind", ["command", "codex"])
def test_plain_output_is_one_step(kind):
    assert [step["message"] for step in export(kind, ["a", "b"])["steps"]] == ["Do it.", "a\nb"]


def test_a_partial_count_of_tokens_is_no_total():
    assert export("codex", [], tokens=11, **metered())["final_metrics"]["total_prompt_tokens"] == 10
    assert export("codex", [], tokens=None, **metered(usd=None))["final_metrics"] == {"total_steps": 2}


@given(st.data(), st.sampled_from([("codex", CODEX), ("claude-code", CLAUDE)]))
def test_any_output_keeps_the_rules_of_the_format(data, sample):
    def damaged(value):
        if not data.draw(st.integers(0, 15)):
            return data.draw(st.sampled_from([None, 1, "a", "\udcff", [], [[]], {}, float("nan")]))
        if isinstance(value, dict):
            return {key: damaged(part) for key, part in value.items()}
        return [damaged(part) for part in value] if isinstance(value, tuple) else value

    result = export(sample[0], [json.dumps(damaged(event)) for event in sample[1] * 2])
    json.dumps(result, allow_nan=False, ensure_ascii=False).encode()
    for number, step in enumerate(result["steps"], 1):
        calls = {call["tool_call_id"] for call in step.get("tool_calls", ())}
        assert step["step_id"] == number and isinstance(step["message"], str)
        assert {each["source_call_id"] for each in step.get("observation", {}).get("results", ())} <= calls


def test_a_stored_campaign_exports(tmp_path):
    stored = Path(__file__).parents[1] / "stored/format-1"
    result = CliRunner().invoke(trajectories, ["--campaign-dir", stored, "--output", tmp_path], catch_exceptions=False)
    files = [json.loads(Path(line).read_text()) for line in result.stdout.splitlines()]
    assert files and all(file["steps"][0]["message"] and file["extra"]["row"]["outcome"] for file in files)
