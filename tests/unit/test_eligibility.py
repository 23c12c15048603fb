"""One campaign that may be claimed, and each thing that spoils it."""

import pytest

from orchestrator.analysis import eligibility
from orchestrator.analysis.document import markdown
from orchestrator.analysis.report_page import report_page
from orchestrator.analysis.status import summarise
from orchestrator.campaign.design import allow_for_gaps, freeze_design, least_power, obstacles, remember, setting_of
from orchestrator.campaign.sources import load_sources
from orchestrator.errors import Refusal
from orchestrator.plan.analysis import Design, Earlier
from orchestrator.plan.plan import Fixture
from tests.unit.analyses import CHECKED, LOST, MODEL, WRONG, history_of, live_history, planned, reported, write_manifest
from tests.unit.helpers import fold, make_plan, open_campaign, write_campaign

PILOT = Earlier(plan_sha256="", journal_head="", live=True, tasks=[], ran=["git", "oak", "m"])
DESIGN = Design(code_sha256=eligibility.code_sha256(), pilot=PILOT, power=0.8)


def sound(analysis=None, design=None, **settings):
    plan = planned(analysis, **{"repetitions": 50, **MODEL, **settings})
    return plan.model_copy(update={"design": DESIGN.model_copy(update=design)})


def unmet(plan, history=None, **status):
    summary = reported(fold(plan, live_history(plan) if history is None else history), **status)
    lacks, page = [each for each in summary.eligibility if not each.met], markdown(report_page(summary))
    assert summary.claim_eligible == (not lacks) and f"claim_eligible: {str(not lacks).lower()}" in page
    assert all(markdown([each.text]).strip() in page for each in lacks)
    return [each.name for each in lacks]


def once(fields):
    return lambda trial: fields if (trial.subject, trial.repetition) == ("oak", 0) else {}


def test_a_sound_campaign_is_eligible_even_if_its_candidate_fails():
    plan = sound()
    assert unmet(plan) == unmet(plan, live_history(plan, lambda t: WRONG if t.subject == "oak" else {})) == []
    assert not list(obstacles(plan))


@pytest.mark.parametrize(
    ("plan", "lack"),
    [
        (make_plan(**MODEL), "frozen"),
        (sound(design={"code_sha256": "other"}), "frozen"),
        (sound(agents=[{"kind": "mock"}]), "models"),
        (sound(design={"pilot": None}), "pilot"),
        (sound(design={"pilot": PILOT.model_copy(update={"live": False})}), "pilot"),
        (sound(design={"pilot": PILOT.model_copy(update={"tasks": ["task/0"]})}), "pilot"),
        (sound(design={"pilot": PILOT.model_copy(update={"ran": ["git", "oak", "other"]})}), "pilot"),
        (sound(design={"power": 0.79}), "powered"),
        (sound(design={"power": None}), "powered"),
        (sound(repetitions=36), "replicated"),
        (sound(repetitions=20), "precise"),
        (sound({"replicate_above": 0}), "replicated"),
    ],
)
def test_what_a_plan_can_lack(plan, lack):
    assert unmet(plan) == [lack]


def test_what_a_journal_can_lack():
    plan = sound(repetitions=80)
    history = live_history(plan)
    failed = [CHECKED[1].model_copy(update={"held": False})]
    disagrees = history[-1].model_copy(update={"preserved": False})
    last = history[-1].trial_id
    assert unmet(plan, live_history(plan, reply=once({"scripted": True}))) == ["live"]
    assert unmet(plan, live_history(plan, once({"live": False}))) == ["live"]
    assert unmet(plan, live_history(plan, reply=once({"model": "m-2"}))) == ["identities"]
    assert unmet(plan, live_history(plan, reply=lambda _: {"model": None})) == ["identities"]
    assert unmet(plan, live_history(plan, once({"state": None}))) == ["archived"]
    assert unmet(plan, history[1:]) == unmet(plan, history + failed) == ["trusted"]
    assert unmet(plan, history[:-1]) == unmet(plan, [*history, disagrees]) == ["reproduced"]
    assert unmet(plan, [event for event in history if getattr(event, "trial_id", "") != last]) == ["accounted"]
    assert unmet(plan, unacknowledged=[]) == ["accounted"]


def test_regrading_until_it_agrees_undoes_only_a_regrade_that_judged_nothing():
    plan = sound()
    *history, agrees = live_history(plan)
    disagrees = agrees.model_copy(update=LOST)
    broke = agrees.model_copy(update={"cause": "engine_error", "completed": None, "preserved": None})
    assert unmet(plan, [*history, disagrees, agrees]) == unmet(plan, [*history, broke]) == ["reproduced"]
    assert unmet(plan, [*history, broke, agrees]) == []


@pytest.mark.parametrize(("successes", "lacks"), [(0, ["informative"]), (5, ["informative"]), (6, [])])
def test_matching_a_reference_that_hardly_succeeds_is_no_claim(successes, lacks):
    plan = sound()
    assert unmet(plan, live_history(plan, lambda t: {} if t.repetition < successes else WRONG)) == lacks


def test_beating_such_a_reference_is_one():
    plan = sound()
    assert unmet(plan, live_history(plan, lambda t: WRONG if t.subject == "git" else {})) == []


def test_copies_of_a_task_are_not_independent_tasks():
    names = [f"task{n}" for n in range(51)]
    sources = {"task task0": "same", "task task1": "same"}
    for families, lacks in (({}, ["distinct"]), ({"kin": names[:2]}, [])):
        plan = sound(LIKE | {"families": families}, workflows=names, repetitions=1)
        assert unmet(plan.model_copy(update={"sources": sources})) == lacks


def test_a_persons_trials_are_neither_eligible_nor_reported_here():
    plan = sound().model_copy(update={"study": "real"})
    state = fold(plan, live_history(plan))
    assert not summarise(state, "").claim_eligible
    with pytest.raises(Refusal, match="study report"):
        reported(state)


def with_content(plan, content, contract=None):
    blank = {"state": "", "solution": "", "prompts": {}, "facts": {}, "vcs_version": "", "vcs_sha256": ""}
    fixtures = {
        f"{t.workflow}/git/{t.variant}": Fixture(contract=contract or f"{content}{t.variant}!", **blank)
        for t in plan.schedule
    }
    return plan.model_copy(update={"sources": {f"task {plan.schedule[0].workflow}": content}, "fixtures": fixtures})


LIKE, HELD_OUT = {"scope": "tasks_like_these"}, {"variants": 0, "holdout_variants": 1}


@pytest.mark.parametrize(
    ("plan", "shared"),
    [
        (with_content(planned(**HELD_OUT), "old"), []),
        (with_content(planned(), "edited"), ["task variant 0"]),
        (with_content(planned(workflows=["renamed"]), "old", "new"), ["renamed variant 0"]),
        (with_content(planned(**HELD_OUT), "old", "old0!"), ["task variant 1000000"]),  # it ignores its seed
        (with_content(planned(LIKE, **HELD_OUT), "old"), ["task"]),
        (with_content(planned(LIKE | {"cluster": "variant"}, **HELD_OUT), "old"), []),
        (with_content(planned(LIKE, workflows=["other"]), "new"), []),
        (with_content(planned(LIKE | {"families": {"kin": ["other"]}}, workflows=["other"]), "new"), ["other"]),
    ],
)
def test_a_pilots_task_is_known_by_name_content_end_or_family(tmp_path, plan, shared):
    pilot = with_content(planned(LIKE | {"families": {"kin": ["task"]}}), "old")
    assert eligibility.overlap(plan, remember(open_campaign(tmp_path, pilot), [])) == shared


def design_of(place, analysis, **settings):
    return freeze_design(load_sources(write_manifest(place, analysis, **settings), None))


def test_planning_freezes_the_code_the_pilot_and_the_power(tmp_path):
    for name, history in (("live", live_history), ("mock", history_of)):
        write_campaign(tmp_path / name, pilot := make_plan(repetitions=20, **MODEL), history(pilot))
    small, large = (design_of(tmp_path, {"pilot": "live"}, repetitions=n) for n in (30, 150))
    assert small.power < 0.3 and large.power > 0.8 and large.code_sha256 == DESIGN.code_sha256
    assert large.pilot.live and "task/0" in large.pilot.tasks and not design_of(tmp_path, {"pilot": "mock"}).pilot.live
    assert f"as low as {small.power:.1%}" in next(
        obstacles(planned(**MODEL).model_copy(update={"design": small, "schedule": []}))
    )


def test_hopeful_assumptions_do_not_replace_the_pilot(tmp_path):
    pilot = make_plan(repetitions=20, **MODEL)
    write_campaign(tmp_path / "pilot", pilot, live_history(pilot, lambda t: WRONG if t.repetition % 2 else {}))
    piloted, hopeful, wary = (
        design_of(tmp_path, {"pilot": "pilot", "assume": assume}, repetitions=300).power
        for assume in ({}, {"success": 1}, {"missing": 0.1})
    )
    assert wary < hopeful == piloted < 0.8


def test_a_large_family_does_not_make_up_for_small_ones(tmp_path):
    write_campaign(tmp_path / "pilot", pilot := make_plan(repetitions=20, **MODEL), live_history(pilot))
    sources = load_sources(write_manifest(tmp_path, LIKE | {"pilot": "pilot"}), None)
    setting, _ = setting_of(sources, sources.manifest.analysis)
    uneven, small, even = (least_power(sources, setting, sizes) for sizes in ([1] * 49 + [451], [1] * 50, [10] * 50))
    assert uneven == small < even


def test_power_is_not_rounded_up(tmp_path):
    write_campaign(tmp_path / "pilot", pilot := make_plan(repetitions=20, **MODEL), live_history(pilot))
    strict, usual = (design_of(tmp_path, {"pilot": "pilot", "power": p}, repetitions=80) for p in (0.99, 0.8))
    assert 0.8 < strict.power < round(strict.power, 2) < 0.99, "this schedule's power would not be rounded up"
    [told] = (each.text for each in eligibility.of_plan(sound(design={"power": usual.power})) if "power" in each.text)
    assert f"at least {int(100 * strict.power)}%" in told


def test_coverage_gaps_add_no_power(tmp_path):
    write_campaign(tmp_path / "pilot", pilot := make_plan(repetitions=20, **MODEL), live_history(pilot))
    settings = {"workflows": ["undo_one_change", "recover_lost_work"], "repetitions": 45}
    for exclusions in ([], ["not_applicable"]):
        analysis = {"pilot": "pilot", "exclusions": exclusions}
        sources = load_sources(write_manifest(tmp_path, analysis, **settings), None)
        whole = planned(analysis, **MODEL, **settings).model_copy(update={"design": freeze_design(sources)})
        gapped = allow_for_gaps(whole.model_copy(update={"gaps": {"undo_one_change/oak": "it cannot"}}), sources)
        assert allow_for_gaps(whole, sources) == whole and not list(obstacles(whole))
        assert ("as low as" if exclusions else "coverage gaps") in next(obstacles(gapped))
    assert gapped.design.power == design_of(tmp_path, analysis, repetitions=45).power


def test_a_borderline_finding_stands_once_it_is_replicated(tmp_path):
    sources = load_sources(write_manifest(tmp_path, {}), None)
    first = sound(repetitions=36, workflows=["undo_one_change"])
    first = first.model_copy(update={"sources": sources.digests, "limits": {"undo_one_change": first.manifest.limits}})
    write_campaign(tmp_path / "first", first, history := live_history(first))
    original = design_of(tmp_path, {"replicates": "first"}).original
    assert unmet(sound(design={"original": original}, repetitions=36)) == []
    assert unmet(sound(design={"original": PILOT}, repetitions=36)) == ["replicated"]
    again = sound(
        LIKE | {"cluster": "variant"}, {"original": original}, workflows=["undo_one_change"], variants=50, repetitions=1
    )
    assert unmet(again) == ["independent"]
    for analysis, settings, words in (
        ({"margin": 0.2}, {}, "same question"),
        ({}, {"agents": [MODEL["agents"][0] | {"model": "other"}]}, "other agents"),
        ({}, {"workflows": ["recover_lost_work"]}, "other workflows"),
        ({}, {"trial_timeout_seconds": 30}, "trial_timeout_seconds"),
        ({}, {"providers": {"local": {"api": "anthropic"}}}, "provider local"),
    ):
        with pytest.raises(Refusal, match=words):
            design_of(tmp_path, {"replicates": "first", **analysis}, **settings)
    edited = first.model_copy(update={"sources": sources.digests | {"task undo_one_change": "harder"}})
    write_campaign(tmp_path / "first", edited, history)
    with pytest.raises(Refusal, match="task undo_one_change"):
        design_of(tmp_path, {"replicates": "first"})
    write_campaign(tmp_path / "first", first, history[:-1])
    with pytest.raises(Refusal, match="regrade"):
        design_of(tmp_path, {"replicates": "first"})


TWO = {
    "compare": "agent",
    "agents": [MODEL["agents"][0], MODEL["agents"][0] | {"provider": "far"}],
    "providers": {"local": {"api": "openai"}, "far": {"api": "anthropic"}},
}


@pytest.mark.parametrize(
    ("analysis", "settings", "words"),
    [
        ({}, {"subjects": ["git"]}, "only one subject"),
        ({"pilot": "nowhere"}, {}, "does not exist"),
        ({"pilot": "."}, {}, "holds no plan.json"),
        ({"stopping": "early"}, {}, "add repetitions"),
        ({"margin": 10}, {}, "analysis.margin"),
        ({"margn": 0.1}, {}, "did you mean margin"),
        ({"cluster": "variant"}, {}, "pairs are the units"),
        (LIKE | {"families": {"a": ["undo_one_chnge"]}}, {}, "did you mean undo_one_change"),
        (LIKE | {"families": {"a": ["x"], "b": ["x"]}}, {}, "belongs to one"),
        ({"efficiency": {"restricted_seconds": 120}}, {}, "smaller one"),
        ({"efficiency": {"usd_ratio": 0.9}}, {"agents": [{"kind": "mock"}]}, "with a provider"),
        ({"efficiency": {"tokens_ratio": 0.9}}, TWO, "count tokens differently"),
    ],
)
def test_an_analysis_that_cannot_be_run_is_refused_when_planning(tmp_path, analysis, settings, words):
    with pytest.raises(Refusal, match=words):
        design_of(tmp_path, analysis, **settings)


def test_the_frozen_code_is_that_of_the_last_release():
    """Any edit of it, even a comment's, costs users their claims and replications, and needs an upgrade step."""
    assert eligibility.code_sha256() == "913a0be04b68dbbdf172d7a48c283f462e0f420424e78391ae56509b6b9c2897"
