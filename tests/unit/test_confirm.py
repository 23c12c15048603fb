"""From a journal to verdicts, and to an early stop."""

import json
from itertools import groupby

import pytest
from pydantic import ValidationError

from orchestrator.analysis.document import as_json, markdown
from orchestrator.analysis.report_page import report_page, summary_page
from orchestrator.campaign.stopping import Stopping
from orchestrator.journal.spending import Spending
from tests.unit.analyses import LOST, WRONG, history_of, planned, reported
from tests.unit.helpers import fold, make_plan, retried

MANY = [f"task{n}" for n in range(40)]
POPULATION, EARLY = {"scope": "tasks_like_these"}, {"stopping": "early"}


def run(plan, result=lambda trial: {}, **options):
    return reported(fold(plan, history_of(plan, result, **options)))


def findings(summary, question=0):
    return {each.estimand: each for each in summary.confirmation.questions[question].findings}


def verdicts(summary, question=0):
    return [each.verdict for each in findings(summary, question).values()]


def answer(summary):
    return next(summary_page(summary))


def oak(fields, repetitions=10_000, otherwise=None):
    return lambda trial: fields if trial.subject == "oak" and trial.repetition < repetitions else otherwise or {}


def used(tokens, seconds=10):
    return {"tokens": tokens, "token_source": "provider", "agent_seconds": seconds}


@pytest.mark.parametrize(("pairs", "verdict"), [(35, "inconclusive"), (36, "confirmed")])
def test_ties_confirm_only_when_there_are_enough(pairs, verdict):
    summary = run(planned(repetitions=pairs))
    gate = findings(summary)["success"]
    assert (verdicts(summary), gate.estimate, gate.p) == ([verdict] * 2, 0, pytest.approx(0.9**pairs))
    assert gate.interval == gate.worst_case == pytest.approx((0.025 ** (1 / pairs) - 1, 1 - 0.025 ** (1 / pairs)), 1e-4)
    assert ("On these tasks, oak is as reliable as git" in answer(summary)) == (verdict == "confirmed")


@pytest.mark.parametrize(
    ("analysis", "settings", "units", "scope"),
    [
        ({}, {"workflows": MANY[:4], "repetitions": 10}, 40, "On these tasks"),
        (POPULATION, {"workflows": MANY[:4], "repetitions": 10, "variants": 5}, 4, "On tasks like these"),
        (POPULATION, {"workflows": MANY}, 40, "On tasks like these"),
        (
            POPULATION | {"families": {"alike": [name.upper() for name in MANY[:10]]}},
            {"workflows": MANY},
            31,
            "On tasks like these",
        ),
        (POPULATION | {"cluster": "variant"}, {"variants": 40, "repetitions": 2}, 40, "On variants of these workflows"),
    ],
)
def test_repeating_a_task_adds_no_task(analysis, settings, units, scope):
    summary = run(planned(analysis, **settings))
    assert (summary.confirmation.questions[0].units, findings(summary)["success"].p) == (
        units,
        pytest.approx(0.9**units),
    )
    assert answer(summary).startswith(scope)


def test_a_large_family_weighs_as_much_as_a_small_one():
    plan = planned(POPULATION | {"families": {"alike": MANY[:9]}}, workflows=MANY[:10])
    summary = run(plan, lambda trial: WRONG if (trial.subject, trial.workflow) == ("oak", "task9") else {})
    assert findings(summary)["success"].estimate == -0.5


def test_a_cheaper_candidate_that_loses_work_wins_nothing():
    plan = planned({"efficiency": {"tokens_ratio": 0.9}, "preservation_margin": 0.01}, repetitions=200)
    summary = run(plan, lambda t: used(100) if t.subject == "git" else used(50) | (LOST if t.repetition < 2 else {}))
    _, preserved, tokens = findings(summary).values()
    assert verdicts(summary) == ["blocked", "inconclusive", "blocked"]
    assert (
        tokens.p < 1e-9
        and tokens.adjusted_p == preserved.p
        and (tokens.pairs, tokens.estimate) == (198, pytest.approx(0.5))
    )
    assert "not shown" in answer(summary) and "save" not in answer(summary)


def test_efficiency_is_tested_against_its_threshold_with_holms_adjustment():
    plan = planned(
        {"efficiency": {"restricted_seconds": 20, "seconds_ratio": 0.7, "tokens_ratio": 0.5}}, repetitions=80
    )
    summary = run(plan, oak(used(80, 30), otherwise=used(100, 60)))
    time, ratio, tokens = list(findings(summary).values())[2:]
    assert verdicts(summary) == ["confirmed"] * 4 + ["refuted"]
    assert (time.estimate, ratio.estimate, tokens.estimate) == pytest.approx((-30, 0.5, 0.8))
    assert time.p == pytest.approx((1.25 / (1 + 20 / 120)) ** -80) and time.adjusted_p == pytest.approx(2 * time.p)
    assert time.interval[0] < -30 < time.interval[1] < -20 and ratio.interval[0] < 0.5 < ratio.interval[1] < 0.7
    assert "saves more than 20 s of restricted" in answer(summary) and "does not save 50% in tokens" in answer(summary)
    assert json.loads(as_json(summary))["confirmation"]["questions"][0]["findings"][2]["threshold"] == -20


def test_giving_up_at_once_costs_the_whole_timeout():
    plan = planned({"efficiency": {"restricted_seconds": 0}}, repetitions=40)
    summary = run(plan, oak(WRONG | used(1, 0.1), otherwise=used(1, 100)))
    assert findings(summary)["restricted_seconds"].estimate == pytest.approx(20)
    assert [arm.restricted_seconds for arm in summary.conditions[0].arms.values()] == [100, 120]
    assert summary.conditions[0].comparisons[0].restricted_seconds.mean == 20
    assert verdicts(summary)[0] == "refuted" and "oak is less reliable than git" in answer(summary)


@pytest.mark.parametrize("unknown", [{"tokens": None}, {"token_source": "scripted"}])
def test_tokens_that_are_unknown_count_against_the_candidate(unknown):
    plan = planned({"efficiency": {"tokens_ratio": 0.9}}, repetitions=50)
    summary = run(
        plan, lambda t: used(100) if t.subject == "git" else used(50) | (unknown if t.repetition < 10 else {})
    )
    tokens = findings(summary)["tokens_ratio"]
    assert (tokens.verdict, tokens.pairs, tokens.missing_pairs) == ("inconclusive", 40, 10)
    assert tokens.interval[1] < 0.9 < tokens.worst_case[1]


@pytest.mark.parametrize("cause", ["engine_error", "operator_stop", "setup_failed"])
def test_missing_results_count_against_the_candidate_and_their_flips_are_counted(cause):
    summary = run(planned(repetitions=60), oak({"cause": cause}, 4))
    gate = findings(summary)["success"]
    assert (gate.verdict, gate.estimate, gate.pairs, gate.missing_pairs, gate.flips) == ("inconclusive", 0, 56, 4, 3)
    assert gate.worst_case[0] < -0.1 < gate.interval[0]
    assert verdicts(run(planned(repetitions=60), oak({"cause": cause}, 1))) == ["confirmed"] * 2
    assert "3 of its 4 missing pairs" in markdown(report_page(summary))


def test_an_outage_of_the_reference_is_no_win_and_one_of_the_candidate_refutes_nothing():
    plan = planned(repetitions=60)
    down = run(plan, lambda t: {"cause": "provider_outage"} if t.subject == "git" else WRONG)
    assert verdicts(down)[0] == verdicts(run(plan, oak({"cause": "provider_outage"})))[0] == "inconclusive"
    assert findings(down)["success"].estimate is None


def test_only_the_plans_exclusions_leave_pairs_out():
    summary = run(planned({"exclusions": ["setup_failed"]}, repetitions=60), oak({"cause": "setup_failed"}, 4))
    assert (summary.confirmation.questions[0].excluded_pairs, findings(summary)["success"].p) == (
        4,
        pytest.approx(0.9**56),
    )
    assert "without the pairs that the plan excludes (4)" in answer(summary)
    with pytest.raises(ValidationError, match="setup_failed"):
        planned({"exclusions": ["agent_timeout"]})


@pytest.mark.parametrize(
    ("first", "retries", "known", "estimate"),
    [
        ({"cause": "engine_error"}, 0, 1, 0),
        ({"cause": "engine_error"}, 1, 2, 0),
        (WRONG, 1, 2, -0.5),
        ({"cause": "unsupported_format", "preserved": False}, 1, 2, -0.5),
    ],
)
def test_a_retry_replaces_only_an_attempt_that_showed_nothing(first, retries, known, estimate):
    plan = planned({"retries": retries}, repetitions=2, counted_attempt="last")
    trial = next(t for t in plan.schedule if (t.subject, t.repetition) == ("oak", 0))
    gate = findings(reported(fold(plan, history_of(plan, oak(first, 1)) + retried(trial))))["success"]
    assert (gate.pairs, gate.estimate) == (known, estimate)


def test_conditions_are_judged_apart_and_share_alpha():
    plan = planned(repetitions=40, instruction_levels=["none", "full"])
    summary = run(plan, lambda t: LOST if (t.subject, t.instruction_level) == ("oak", "none") else {})
    assert (verdicts(summary, 0), verdicts(summary, 1)) == (["inconclusive"] * 2, ["refuted"] * 2)
    assert (findings(summary)["success"].adjusted_p, summary.confirmation.confidence) == (
        pytest.approx(2 * 0.9**40),
        0.975,
    )
    assert "(instruction level full)" in answer(summary)


@pytest.mark.parametrize("limit", [0, 100])
def test_a_look_at_an_unfinished_fixed_campaign_confirms_nothing(limit):
    summary = run(planned(repetitions=100), limit=limit)
    assert verdicts(summary) == ["pending"] * 2 and "not yet shown" in markdown(report_page(summary))


def test_a_campaign_stops_at_the_first_whole_round_that_answers_it():
    summary = run(planned(EARLY | {"replicate_above": 1}, workflows=MANY[:4], repetitions=50))
    assert (summary.counts["started"], summary.counts["skipped"], summary.exit_code) == (2 * 52, 400 - 2 * 52, 0)
    question = summary.confirmation.questions[0]
    assert (verdicts(summary), question.stopped_early, question.units) == (["confirmed"] * 2, True, 52)
    assert findings(summary)["success"].missing_pairs == 0


def test_it_goes_on_until_no_finding_is_borderline():
    summary = run(planned(EARLY, workflows=MANY[:4], repetitions=50))
    assert 2 * 52 < summary.counts["started"] < 200 and not findings(summary)["success"].borderline


def test_it_goes_on_while_an_efficiency_question_is_open_and_never_stops_a_fixed_plan():
    plan = planned(EARLY | {"efficiency": {"tokens_ratio": 1}}, repetitions=100)
    assert run(plan, lambda _: used(5)).counts["skipped"] == run(planned(repetitions=100)).counts["skipped"] == 0


def test_a_lost_cause_stops_and_other_questions_go_on():
    agents = [{"kind": "mock", "name": name} for name in ("base", "bad", "good")]
    plan = planned(EARLY, subjects=["git"], agents=agents, compare="agent", repetitions=128)
    summary = run(plan, lambda trial: WRONG if trial.agent == "bad" else {})
    base, bad, good = (arm.counts["started"] for arm in summary.conditions[0].arms.values())
    assert bad < 20 < good == base < 128 and summary.exit_code == 1
    assert (verdicts(summary, 0)[0], verdicts(summary, 1)) == ("refuted", ["confirmed"] * 2)


def test_a_stop_holds_after_a_crash_and_whatever_was_still_running():
    plan = planned(EARLY, repetitions=128)
    history = history_of(plan)
    ran = next(
        n for n, event in enumerate(history) if event.event == "trial_finished" and event.row.outcome == "skipped"
    )
    late = history_of(plan.model_copy(update={"manifest": make_plan().manifest}), lambda _: LOST)[ran : ran + 2]
    for before in (history[:ran], history[: ran + 3], history[:ran] + late):
        state = fold(plan, before)
        stopping = Stopping(state, state.apply)
        assert all(map(stopping.skips, state.pending())) and verdicts(reported(state)) == ["confirmed"] * 2


@pytest.mark.parametrize(
    ("analysis", "field"),
    [({}, "repetition"), (POPULATION, "workflow"), (POPULATION | {"cluster": "variant"}, "variant")],
)
def test_only_early_stopping_orders_the_schedule_in_rounds(analysis, field):
    size = {"workflows": MANY[:3], "variants": 3, "repetitions": 3}
    schedule = planned(analysis | EARLY, **size).schedule
    assert len(list(groupby(getattr(trial, field) for trial in schedule))) == 3
    assert planned(analysis, **size).schedule == make_plan(**size).schedule and set(schedule) == set(
        make_plan(**size).schedule
    )


def test_an_exploratory_report_has_a_score_interval_ratios_and_repeated_tries():
    plan = make_plan(workflows=["a", "b"], repetitions=4)

    def result(trial):
        fails = (trial.workflow, trial.subject) == ("b", "oak") and trial.repetition < 2
        return used(100 if trial.subject == "git" else 50 * 4 ** (trial.repetition % 2)) | (WRONG if fails else {})

    summary = run(plan, result)
    tied = summary.conditions[0].comparisons[0]
    assert tied.score_interval == pytest.approx((-0.4899, 0.4899), abs=1e-4) and tied.differences[0].interval == (0, 0)
    assert (tied.ratios[0].mean, tied.ratios[0].interval[0] * tied.ratios[0].interval[1]) == pytest.approx((1, 1))
    assert (summary.confirmation, summary.overall[0].pairs, summary.overall[0].difference) == (None, 8, -0.25)
    figures = [figure for r in summary.consistency[1].repeats for figure in (r.k, r.pass_at_k, r.pass_all_k)]
    assert figures == pytest.approx([1, 0.75, 0.75, 2, 11 / 12, 7 / 12, 4, 1, 0.5])
    assert summary.consistency[0].repeats[0].pass_at_k_interval == pytest.approx((0.025**0.5, 1), abs=1e-5)
    assert "is -25.0 points" in answer(summary) and "| success, score interval | 4 |" in markdown(report_page(summary))


@pytest.mark.parametrize("cause", ["fault_not_fired", "unsupported_format"])
def test_good_work_that_could_not_be_counted_is_not_tried_again_until_it_fails(cause):
    plan = planned({"retries": 1})
    trial = next(t for t in plan.schedule if t.subject == "git")
    history = history_of(plan, lambda t: {"cause": cause} if t == trial else {}) + retried(trial, **WRONG)
    gate = findings(reported(fold(plan, history)))["success"]
    assert (gate.pairs, gate.missing_pairs) == (0, 1)


def test_trials_that_no_model_answered_are_missing_and_no_ties():
    plan, silent = planned(repetitions=60), WRONG | Spending().row_fields("any", None)
    gate = findings(run(plan, lambda trial: silent if trial.repetition else {}))["success"]
    assert (gate.verdict, gate.missing_pairs) == ("inconclusive", 59)


def test_no_pair_is_excluded_once_its_agent_has_run():
    plan = planned({"exclusions": ["setup_failed"]}, repetitions=60)
    gate = findings(run(plan, oak({"cause": "setup_failed", "agent_seconds": 5}, 4)))["success"]
    assert (gate.verdict, gate.missing_pairs) == ("inconclusive", 4)
