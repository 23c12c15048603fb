import json
import re
from collections import Counter

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.analysis.document import markdown
from orchestrator.analysis.report import Resource, report
from orchestrator.analysis.report_page import report_page
from orchestrator.analysis.statistics import wilson
from orchestrator.analysis.status import summarise
from orchestrator.campaign.folder import EVENTS
from orchestrator.cli import reading
from orchestrator.journal.causes import CAUSES, OUTCOMES
from orchestrator.journal.events import SittingEnded
from orchestrator.plan.plan import Fixture, Remote, key
from tests.unit.helpers import fold, json_lines, make_plan, ran, retried, write_campaign


def summary_of(plan, history):
    state = fold(plan, history)
    return report(state, summarise(state, "0" * 64))


def play(*, retry=None, settings=None, **subjects):
    """Each subject's trials in order of repetition: a cause, or the fields of a row."""
    plan = make_plan(subjects=list(subjects), repetitions=len(subjects["git"]), **(settings or {}))
    history = []
    for trial in plan.schedule:
        result = subjects[trial.subject][trial.repetition]
        history += ran(trial, **result) if isinstance(result, dict) else ran(trial, result)
        if retry and (trial.subject, trial.repetition) == ("git", 0):
            history += retried(trial, **retry)
    return summary_of(plan, history)


def arm(summary):
    return summary.conditions[0].arms["git"]


def comparison(summary):
    return summary.conditions[0].comparisons[0]


def differences(summary):
    return {(each.metric, each.convention): each for each in comparison(summary).differences}


def page(summary):
    return markdown(report_page(summary))


def timed(seconds, timing="exclusive", **fields):
    return {"agent_seconds": seconds, "timing": timing, **fields}


def test_every_outcome_is_counted_under_its_own_name():
    ends = ["verified", "wrong_tree", "work_lost", "agent_timeout", "engine_error", "operator_stop"]
    summary = play(git=[*ends, "unfinished", "not_applicable", "unstarted"])
    assert summary.counts == arm(summary).counts
    assert summary.counts == {
        **{"scheduled": 9, "started": 7, "finished": 5, "unstarted": 1, "running": 0},
        **{"success": 1, "failure": 2, "timeout": 1, "infrastructure_failure": 1, "interrupted": 2, "skipped": 1},
    }
    assert arm(summary).causes == dict.fromkeys(ends[1:], 1)
    assert arm(summary).attributions == {"task": 1, "vcs": 1, "limit": 1, "infrastructure": 2}
    assert summary.claim_eligible is False
    assert all(words in page(summary) for words in ("schedule is incomplete", "Mock agents (mock)", "eligible: false"))


def test_eight_passes_a_failure_and_an_error_are_eight_of_ten():
    summary = play(git=["verified"] * 8 + ["wrong_tree", "evaluator_error"])
    assert (arm(summary).verified_fraction, arm(summary).wilson) == (0.8, wilson(8, 10))
    assert "8 of 10 started" in page(summary) and "| verified | 8/10 |" in page(summary)


def test_zero_successes_leave_the_cost_of_a_success_undefined():
    summary = play(git=[timed(3, cause="no_change", tokens=5)] * 2)
    assert (arm(summary).verified_fraction, arm(summary).wilson[0]) == (0, 0)
    assert arm(summary).resources["tokens"] == Resource(2, 2, 10, 10, None)
    assert arm(summary).median_agent_seconds_if_successful == {}


def test_nothing_started_is_not_a_rate_of_zero():
    summary = play(git=["unstarted", "not_applicable"])
    assert (arm(summary).verified_fraction, arm(summary).wilson) == (None, None)
    assert arm(summary).resources["tokens"] == Resource(0, 0, None, None, None)


@pytest.mark.parametrize(
    ("tokens", "resource", "shown"),
    [
        ([0, 0], Resource(2, 2, 0, 0, 0), "0 (0 per success)"),
        ([None, None], Resource(2, 0, None, None, None), "unknown"),
        ([0, None], Resource(2, 1, 0, None, None), "unknown (0 in 1 of 2 attempts)"),
        ([1000, 3000], Resource(2, 2, 4000, 4000, 2000), "4,000 (2,000 per success)"),
    ],
)
def test_missing_tokens_are_not_zero_tokens(tokens, resource, shown):
    summary = play(git=[{"tokens": count} for count in tokens])
    assert arm(summary).resources["tokens"] == resource
    assert f"| total tokens | {shown} |" in page(summary)


@pytest.mark.parametrize("end", ["unfinished", "controller_lost", "uncertain_start", {"timeout_seconds": 1}], ids=str)
def test_an_interruption_gives_a_partial_fraction_no_interval_and_no_pair(end):
    summary = play(git=[timed(2), end], oak=[timed(2), timed(2)])
    assert (arm(summary).verified_fraction, arm(summary).partial, arm(summary).wilson) == (0.5, True, None)
    assert arm(summary).resources["agent_seconds"] == Resource(2, 1, 2, None, None)
    assert (comparison(summary).complete_pairs, comparison(summary).incomplete_pairs) == (1, 1)
    assert "| verified | 1/2 (partial) | 2/2 |" in page(summary)


def test_differences_are_paired_by_block():
    seconds = [1, 500, 20, 90, 3000]
    summary = play(git=[timed(s) for s in seconds], oak=[timed(s + 2) for s in seconds])
    difference = differences(summary)["agent_seconds", "exclusive"]
    assert (difference.pairs, difference.mean, difference.interval) == (5, 2, (2, 2))


def test_outcomes_that_move_together_narrow_the_interval():
    ends = ["verified", "wrong_tree"] * 4
    together, apart = (differences(play(git=ends, oak=other))["success", None] for other in (ends, ends[::-1]))
    assert together.mean == apart.mean == 0
    assert apart.interval[0] < together.interval[0] == together.interval[1] < apart.interval[1]


def test_a_single_pair_has_a_direction_and_no_interval():
    summary = play(git=["engine_error"], oak=["verified"])
    assert [(each.pairs, each.mean, each.interval) for each in comparison(summary).differences] == [(1, 1, None)]
    assert "oak minus git" in page(summary) and "| success | 1 | +1 | none |" in page(summary)


def test_resampling_follows_the_plans_seed():
    plan = make_plan(repetitions=12)
    history = [event for n, trial in enumerate(plan.schedule) for event in ran(trial, **timed(n**2.5))]
    reseeded = plan.model_copy(update={"manifest": plan.manifest.model_copy(update={"seed": 1})})
    first, again, other = (
        differences(summary_of(each, history))["agent_seconds", "exclusive"] for each in (plan, plan, reseeded)
    )
    assert first == again and first.mean == other.mean and first.interval != other.interval


def test_resources_are_compared_only_for_joint_successes_measured_alike():
    def used(tokens, source="provider", **fields):
        return {"tokens": tokens, "token_source": source, **fields}

    summary = play(
        git=[used(10), used(1), used(1), used(1, None), used(1), timed(1), timed(1, "contended")],
        oak=[used(0), used(None), used(9, "agent"), used(9, None), used(9, cause="no_change"), *[timed(5)] * 2],
    )
    assert {key: (each.pairs, each.mean) for key, each in differences(summary).items()} == {
        ("success", None): (7, pytest.approx(-1 / 7)),
        ("tokens", "provider"): (1, -10),
        ("agent_seconds", "exclusive"): (1, 4),
    }
    assert comparison(summary).jointly_successful_pairs == 6
    assert comparison(summary).unmeasured_pairs == {"tokens": 5, "agent_seconds": 5}


def test_median_times_are_of_successes_and_keep_contended_ones_apart():
    summary = play(git=[timed(1), timed(3), timed(50, "contended"), timed(99, cause="agent_timeout")])
    assert arm(summary).median_agent_seconds_if_successful == {"exclusive": 2, "contended": 50}
    assert arm(summary).resources["agent_seconds"] == Resource(4, 4, 153, 153, 51)


@pytest.mark.parametrize("axis", ["subject", "agent"])
def test_conditions_are_never_pooled_and_one_that_only_fails_is_shown(axis):
    agents = [{"kind": "command", "command": ["true"], "name": name, "model": name} for name in ("small", "large")]
    plan = make_plan(workflows=["a", "b"], agents=agents, instruction_levels=["none", "full"], compare=axis)
    causes = {"a": "verified", "b": "work_lost"}
    summary = summary_of(plan, [event for trial in plan.schedule for event in ran(trial, causes[trial.workflow])])
    assert len({tuple(condition.factors.values()) for condition in summary.conditions}) == 8
    for condition in summary.conditions:
        passed = condition.factors["workflow"] == "a"
        assert list(condition.arms) == plan.manifest.arms
        assert [(a.counts["scheduled"], a.counts["success"]) for a in condition.arms.values()] == [(1, passed)] * 2
    assert page(summary).count("| failure: work_lost | 1 | 1 |") == 4


@pytest.mark.parametrize(("policy", "successes"), [("first", 0), ("first_judged", 0), ("last", 1)])
def test_both_attempts_are_costed_whichever_counts(policy, successes):
    summary = play(
        git=[{"cause": "wrong_tree", "tokens": 30}], retry={"tokens": 12}, settings={"counted_attempt": policy}
    )
    assert (summary.counts["started"], summary.counts["success"]) == (1, successes)
    assert (summary.all_attempts["started"], summary.all_attempts["success"]) == (2, 1)
    assert arm(summary).resources["tokens"] == Resource(2, 2, 42, 42, 42 if successes else None)
    assert "Some trials were retried" in page(summary)


@pytest.mark.parametrize("policy", ["first", "first_judged", "last"])
def test_a_retry_that_never_starts_does_not_shrink_the_denominator(policy):
    summary = play(git=["engine_error", "verified"], retry={"cause": "unstarted"}, settings={"counted_attempt": policy})
    assert (summary.counts["success"], summary.counts["started"], summary.exit_code) == (1, 2, 3)


@pytest.mark.parametrize(
    ("ends", "code"),
    [
        (["verified", "verified"], 0),
        (["verified", "not_applicable"], 0),
        (["verified", "wrong_tree"], 1),
        (["verified", "agent_timeout"], 1),
        (["verified", "engine_error"], 1),
        (["not_applicable", "not_applicable"], 1),
        (["verified", "unstarted"], 3),
        (["wrong_tree", "unfinished"], 3),
        (["verified", "operator_stop"], 3),
        (["unstarted", "unstarted"], 3),
    ],
)
def test_exit_codes(ends, code):
    assert play(git=ends).exit_code == code


def recount(records, trials):
    """From the journal's JSON alone."""
    starts = {record["trial_id"] for record in records if record["event"] == "trial_started"}
    rows = {record["trial_id"]: record["row"] for record in records if record["event"] == "trial_finished"}
    counts = Counter(dict.fromkeys(["scheduled", "started", "finished", "running", "unstarted", *OUTCOMES], 0))
    for name in trials:
        end = rows[name]["outcome"] if name in rows else "interrupted" if name in starts else "unstarted"
        counts.update(["scheduled", end] + ["started"] * (name in starts))
        counts["finished"] += end not in ("interrupted", "unstarted", "skipped")
    return dict(counts), [rows.get(name, {}) for name in trials if name in starts]


def table_rows(section):
    rows = (line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("| "))
    return {name: cells for name, *cells in rows}


MATRIX = make_plan(workflows=["a", "b"], repetitions=3)
ENDS = st.just("verified") | st.sampled_from(list(CAUSES)) | st.sampled_from(["unstarted", "unfinished"])


@given(st.lists(st.tuples(ENDS, st.none() | ENDS, st.sampled_from([None, True, False])), min_size=12, max_size=12))
def test_every_displayed_count_can_be_recounted_from_the_journal(tmp_path_factory, script):
    history = []
    for trial, (end, retry, preserved) in zip(MATRIX.schedule, script, strict=True):
        history += ran(trial, end, **({} if end == "verified" else {"preserved": preserved}))
        history += retried(trial, retry) if retry and end in CAUSES else []
    folder = write_campaign(tmp_path_factory.mktemp("campaign"), MATRIX, history)
    data, text = (
        CliRunner().invoke(reading.report, ["--campaign-dir", str(folder), "--format", form]).stdout
        for form in ("json", "markdown")
    )
    data, (top, *sections) = json.loads(data), text.split("\n## ")
    records, scheduled = json_lines(folder / EVENTS), [trial.trial_id for trial in MATRIX.schedule]
    retries = [record["trial_id"] for record in records if record["event"] == "retry_scheduled"]
    columns = [recount(records, trials)[0] for trials in (scheduled, scheduled + retries)]
    assert [data["counts"], data["all_attempts"]] == columns
    assert f"{columns[0]['success']} of {columns[0]['started']} started" in top
    for name in columns[0].keys() - {"running"}:
        assert table_rows(top)[name.replace("_", " ")] == [str(each[name]) for each in columns[: 1 + bool(retries)]]

    for workflow, condition, section in zip("ab", data["conditions"], sections[:2], strict=True):
        table, ends = table_rows(section), []
        for place, subject in enumerate(["git", "oak"]):
            trials = [t.trial_id for t in MATRIX.schedule if (t.workflow, t.subject) == (workflow, subject)]
            counts, rows = recount(records, trials)
            shown = {name: cells[place] for name, cells in table.items()}
            assert condition["arms"][subject]["counts"] == counts
            assert shown["scheduled"] == str(counts["scheduled"])
            assert shown["verified"].split()[0] == f"{counts['success']}/{counts['started']}"
            for aspect in ("completed", "preserved"):
                seen = Counter(row.get(aspect) for row in rows)
                assert shown[aspect] == f"{seen[True]}/{len(rows)}" + f" ({seen[None]} unknown)" * bool(seen[None])
            causes = Counter(f"{r['outcome']}: {r['cause']}" for r in rows if r and r["outcome"] != "success")
            assert Counter({name: int(count) for name, count in shown.items() if ": " in name}) == causes
            due = sum(CAUSES[row["cause"]].attribution == "vcs" for row in rows if row)
            assert shown["failures due to the VCS's use"] == str(due)
            ends.append({row["block"]: row["outcome"] for row in rows if row and row["outcome"] != "interrupted"})
        pairs = [(ends[0][block], ends[1][block]) for block in ends[0].keys() & ends[1].keys()]
        numbers = re.search(r"(\d+) complete, (\d+) incomplete, (\d+) jointly", section).groups()
        assert list(map(int, numbers)) == [len(pairs), 3 - len(pairs), pairs.count(("success", "success"))]


def test_faults_survived_on_held_out_variants_are_not_pooled_with_the_rest():
    plan = make_plan(subjects=["git"], holdout_variants=1, faults=["repeated"])
    blank = dict.fromkeys(("state", "contract", "solution", "vcs_version", "vcs_sha256"), "")
    served = Fixture(**blank, prompts={}, facts={}, remote=Remote(branch="main", strikes="upload"))
    plan = plan.model_copy(update={"fixtures": {key("task", "git", t.variant): served for t in plan.schedule}})
    causes = {"development": "verified", "holdout": "not_published"}
    summary = summary_of(plan, [e for t in plan.schedule for e in ran(t, causes[t.split], fault_fired=True)])
    assert "| git | development | 1/1 | 1/1 |" in page(summary) and "| git | holdout | 1/1 | 0/1 |" in page(summary)


def test_trials_with_no_verdict_are_named_by_cause_until_a_retry_judges_them():
    plan = make_plan()
    first, second = plan.schedule
    history = [*ran(first, "provider_outage"), *ran(second, "unfinished")]
    assert "no verdict: controller_lost (1), provider_outage (1)." in page(summary_of(plan, history))
    history = [*ran(first, "provider_outage"), *ran(second, "operator_stop"), *retried(first), *retried(second)]
    said = page(summary_of(plan, history))
    assert "trialyard retry" not in said and "so a retry changes no count" in said


@pytest.mark.parametrize(("reason", "goes_on"), [("operator_stop", True), ("usage_overrun", False)])
def test_a_stopped_run_is_told_to_resume_only_if_it_can(reason, goes_on):
    said = page(summary_of(make_plan(), [SittingEnded(reason=reason)]))
    assert reason in said and ("trialyard resume\\` goes on" in said) == goes_on
