"""The real CLIs, and an agent written from the manual, against the scripted provider under the suggested budget."""

import re
import tomllib

import pytest

from tests.engine.harness import ROOT
from tests.engine.pilots import KEY, Pilot, provider, scripted

MANUAL = (ROOT / "docs/pilot.md").read_text()
SUGGESTED = tomllib.loads(re.search(r"```toml\n(.*?)```", MANUAL, re.S)[1])["budget"]


def rehearse(place, agent, subjects, turns):
    options = ("--campaign-dir", place / "the campaign", "--turns", turns, "--rate-limit-every", 25)
    with scripted(place, *options) as (url, replies):
        yard = Pilot(
            place, url, [agent], workflows=["wide_config_refactor"], subjects=subjects, budget=SUGGESTED, parallel=2
        )
        yard.launch()
    rows, answered = yard.rows(), [reply["usage"] for reply in replies() if reply["status"] == 200]
    for name in ("input", "output", "cache_read", "cache_write"):
        assert sum(row["metering"]["observed"][name] for row in rows) == sum(usage[name] for usage in answered)
    assert sum(row["metering"]["refused"] for row in rows) == len(replies()) - len(answered) == len(replies()) // 25
    assert [(row["turns"], row["live"], row["token_source"]) for row in rows] == [(turns, False, "scripted")] * len(
        subjects
    )
    assert not yard.events("request_denied") and KEY not in str(yard.contents())
    return rows


@pytest.mark.parametrize(
    ("kind", "provider", "model"),
    [
        ("codex", "openai", "gpt-6.2-sol"),
        ("claude-code", "anthropic", "claude-opus-5-6"),
        ("mini-swe-agent", "openai", "gpt-4.1"),
    ],
)
def test_thirty_turns_under_git_and_oak(tmp_path, kind, provider, model):
    for row in rehearse(tmp_path, {"kind": kind, "provider": provider, "model": model}, ["git", "oak"], 30):
        assert (row["exit_code"], row["metering"]["cli_disagrees"]) == (0, False)
        assert row["vcs_calls"]["errors"] == 0 and row["vcs_calls"]["total"] <= 2, "the CLI's own calls were counted"
        assert "==" in row["agent_version"] and row["metering"]["settings"]["system_prompt_sha256"]


@pytest.mark.parametrize(
    ("kind", "provider", "model"),
    [
        ("codex", "openai", "gpt-5.5"),
        ("codex", "openai", "gpt-6-sol"),  # whose own default is a dearer tier
        ("claude-code", "anthropic", "claude-opus-5-6"),
        ("mini-swe-agent", "openai", "gpt-5.5"),
        ("mini-swe-agent", "anthropic", "claude-opus-5-6"),
    ],
)
def test_effort_reaches_the_provider_in_each_api(tmp_path, kind, provider, model):
    (row,) = rehearse(tmp_path, {"kind": kind, "provider": provider, "model": model, "effort": "low"}, ["git"], 3)
    assert (row["metering"]["settings"]["effort"], row["metering"]["cli_disagrees"]) == ("low", False)
    assert row["vcs_calls"]["verbs"] == {"add": 1, "commit": 1}


def test_no_cli_tells_its_model_what_only_git_would_show(tmp_path):
    bodies = []
    agents = [
        {"kind": "codex", "provider": "openai", "model": "gpt-5.5"},
        {"kind": "claude-code", "provider": "anthropic", "model": "claude-opus-5-6"},
        {"kind": "mini-swe-agent", "provider": "openai", "model": "gpt-5.5"},
    ]
    with provider(lambda _, body: bodies.append(body) or (400, "application/json", b"{}")) as url:
        yard = Pilot(tmp_path, url, agents, parallel=3)
        yard.launch(expect=None)
    assert [row["metering"]["refused"] > 0 for row in yard.rows()] == [True] * 3
    assert all(b"greeting.txt" in body and b"untracked.txt" not in body for body in bodies)


def test_claude_code_asks_no_approval_for_a_script_that_removes_files(tmp_path):
    agent = {"kind": "claude-code", "provider": "anthropic", "model": "claude-opus-5-6"}
    with scripted(tmp_path, "--campaign-dir", tmp_path / "the campaign") as (url, _):
        yard = Pilot(tmp_path, url, [agent], workflows=["undo_one_change"])
        yard.launch()
    assert [row["cause"] for row in yard.rows()] == ["verified"]


def test_the_agent_in_the_manual(tmp_path):
    code, table = re.search(r"```python\n(.*?)```.*?```toml\n(.*?)```", MANUAL, re.S).groups()
    (agent,) = tomllib.loads(table)["agents"]
    (tmp_path / agent["files"]).mkdir()
    (tmp_path / agent["files"] / "main.py").write_text(code)
    (row,) = rehearse(tmp_path, agent, ["oak"], 4)
    assert (row["tool_calls"], row["metering"]["cli_tokens"]) == (3, None)
