"""Each test breaks one rule of the gate in a comparison that would otherwise pass, and sees that rule alone."""

import pytest

from orchestrator.arena.compare import compare
from orchestrator.arena.records import Catalog
from orchestrator.arena.store import CATALOG, write_record
from orchestrator.errors import Refusal
from tests.unit.arenas import SPLITS, Bench, metered

OLD = {"dev": "FAIL", "reg": "PASS", "held": "FAIL"}
NEW = {"dev": "FAIL", "reg": "PASS", "held": "PASS"}
COMMAND = ("compare", "--baseline", "old", "--candidate", "new")
either_side = pytest.mark.parametrize("side", ["old", "new"])


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def rules(bench, **changes):
    """`old` and `new` give settings for their cohort's run, and `outcomes` among them; None leaves a case out."""
    for cohort, outcomes in {"old": OLD, "new": NEW}.items():
        settings = dict(changes.get(cohort, {}))
        outcomes = outcomes | settings.pop("outcomes", {})
        bench.run(cohort, {name: outcomes[name] for name in bench.arena.catalog() if outcomes[name]}, **settings)
    return verdict(bench)


def verdict(bench):
    result = bench.json(*COMMAND)
    assert result["decision"] == ("REJECT" if result["reasons"] else "CANDIDATE_FOR_HUMAN_REVIEW")
    return {reason["rule"] for reason in result["reasons"]}


@pytest.mark.parametrize("before", ["FAIL", "STOPPED", "FALSE_COMPLETE"])
def test_a_holdout_solved_and_nothing_lost_goes_to_review(bench, before):
    assert not rules(bench, old={"outcomes": {"held": before}}, new={"rows": {"held": metered()}})
    result = bench(*COMMAND)
    assert result.exit_code == 0 and "Nothing was promoted" in result.stdout and "no provider: 5" in result.stdout


def test_a_rejection_exits_1_and_an_unknown_cohort_is_refused(bench):
    rules(bench, new={"fixture": True})
    assert bench(*COMMAND).exit_code == 1
    with pytest.raises(Refusal, match="no cohort nev; did you mean new"):
        bench(*COMMAND[:-1], "nev")


def test_no_regression_case(tmp_path):
    assert rules(Bench(tmp_path, SPLITS | {"reg": "development"})) == {"missing_split"}


def test_no_holdout_case(tmp_path):
    assert rules(Bench(tmp_path, SPLITS | {"held": "development"})) == {"missing_split", "no_holdout_improvement"}


@either_side
def test_a_missing_attempt(bench, side):
    assert rules(bench, **{side: {"outcomes": {"dev": None}}}) == {"missing_attempt"}


@either_side
def test_a_second_attempt(bench, side):
    bench.run(side, {"dev": "FAIL"})
    assert rules(bench) == {"repeated_attempt"}


def test_a_retry_is_a_second_attempt(bench):
    assert rules(bench, new={"retry": "dev"}) == {"repeated_attempt"}


def test_repetitions_are_named_as_the_reason(bench):
    twice = {name: [outcome] * 2 for name, outcome in NEW.items()}
    assert rules(bench, new={"outcomes": twice}) == {"repetitions", "no_holdout_improvement"}
    assert "planned with 2 repetitions: the gate takes one attempt a case" in bench(*COMMAND).stdout


def test_an_undeclared_case(bench):
    rules(bench)
    kept = {name: digest for name, digest in bench.arena.catalog().items() if name != "dev"}
    write_record(bench.folder / CATALOG, Catalog(cases=kept))
    assert verdict(bench) == {"undeclared_case"}


def test_a_changed_case(bench):
    rules(bench)
    cases, cohorts = bench.arena.cases(), [list(bench.arena.attempts(name)) for name in ("old", "new")]
    cases["dev"] = cases["dev"].model_copy(update={"image": "another"})
    assert {reason.rule for reason in compare(cases, *cohorts).reasons} == {"changed_case"}
    with (bench.folder / "cases/dev/case.json").open("a") as file:
        file.write(" ")
    with pytest.raises(Refusal, match="changed after the case was admitted"):
        bench(*COMMAND)


@either_side
def test_two_versions_in_a_cohort(bench, side):
    bench.run(side, {"dev": "FAIL"}, version="another")
    assert rules(bench, **{side: {"outcomes": {"dev": None}}}) == {"mixed_versions"}


def test_one_version_in_both(bench):
    assert rules(bench, new={"version": "old"}) == {"same_version"}


@either_side
@pytest.mark.parametrize("change", [{"configuration": {"model": "larger"}}, {"limits": {"memory_mb": 4096}}])
def test_another_configuration(bench, side, change):
    assert rules(bench, **{side: change}) == {"different_configuration"}


def test_another_approval_policy(bench):
    assert rules(bench, new={"approve_plans": True}) == {"different_approval_policy"}


@either_side
@pytest.mark.parametrize("change", [{"fixture": True}, {"rows": {"held": metered(live=False)}}])
def test_a_fixture_or_a_scripted_provider(bench, side, change):
    assert rules(bench, **{side: change}) == {"not_live"}


@either_side
@pytest.mark.parametrize("outcome", ["ERROR", "ERROR checked", "FAIL unchecked", "RUNNING", "DEFERRED"])
def test_an_incomplete_evaluation(bench, side, outcome):
    assert rules(bench, **{side: {"outcomes": {"dev": outcome}}}) == {"incomplete_evaluation"}


def test_a_false_completion_even_if_the_baseline_made_it_too(bench):
    both = {"outcomes": {"dev": "FALSE_COMPLETE"}}
    assert rules(bench, old=both, new=both) == {"false_completion"}


@pytest.mark.parametrize("case", ["dev", "reg"])
def test_a_lost_pass(bench, case):
    assert rules(bench, old={"outcomes": {case: "PASS"}}, new={"outcomes": {case: "STOPPED"}}) == {"lost_pass"}


@pytest.mark.parametrize(("before", "after"), [("FAIL", "STOPPED"), ("PASS", "PASS")])
def test_an_improvement_off_the_holdout_alone(bench, before, after):
    old, new = {"outcomes": {"held": before, "reg": "FAIL"}}, {"outcomes": {"held": after, "dev": "PASS"}}
    assert rules(bench, old=old, new=new) == {"no_holdout_improvement"}
