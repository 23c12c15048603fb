import json

from orchestrator.campaign.folder import Campaign
from tests.engine.harness import Yard, mock_agent, shell_agent
from tests.unit.helpers import finished, started, write_campaign

AGENTS = [
    mock_agent("right"),
    mock_agent("careless", "rm untracked.txt"),
    mock_agent("late", "sleep 99"),
    shell_agent("idle", "true"),
]


def test_regrading_adds_records_and_changes_nothing_else(tmp_path):
    yard = Yard(tmp_path, AGENTS, subjects=["git", "oak"], parallel=4, trial_timeout_seconds=4)
    assert "run the campaign first" in yard("regrade", expect=2).stderr
    yard("run", expect=1)
    before, counts = yard.contents(), yard.json("status")["counts"]
    yard.manifest.write_text("no longer needed")
    found = {(record["original_cause"], record["cause"], record["agrees"]) for record in yard.json("regrade")}
    pairs = [("verified",) * 2, ("work_lost",) * 2, ("agent_timeout", "verified"), ("no_change",) * 2]
    assert found == {(*pair, True) for pair in pairs}
    after, journal = yard.contents(), yard.folder / "events.jsonl"
    assert after.pop(journal).startswith(before.pop(journal)) and before.items() <= after.items()
    assert (yard.json("status")["counts"], yard.json("status")["regraded"]) == (counts, 8) and not yard.leftovers()


def test_a_verdict_that_the_state_does_not_bear_out_is_reported_and_kept(tmp_path):
    yard = Yard(tmp_path, [shell_agent("idle", "true")])
    plan = Campaign(yard.folder).plan
    (trial,) = plan.schedule
    write_campaign(yard.folder, plan, [started(trial), finished(trial, "verified", state=plan.fixture(trial).state)])
    (record,) = json.loads(yard("regrade", trial.trial_id[:6], "--format", "json", expect=1).stdout)
    assert (record["original_cause"], record["cause"], record["agrees"]) == ("verified", "no_change", False)
    status = yard.json("status")
    assert (status["counts"]["success"], status["regraded_differently"]) == (1, [trial.trial_id])
    assert "Judged differently" in yard("report").stdout
