import json
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from orchestrator.analysis.confirm import confirm
from orchestrator.analysis.power import Setting, simulate
from orchestrator.analysis.world import World, stated, world_of
from orchestrator.cli.power import power
from orchestrator.errors import Refusal
from tests.unit.analyses import MODEL, WRONG, history_of, live_history, planned, write_manifest
from tests.unit.helpers import fold, make_plan, write_campaign


def run(*args, form="json"):
    text = CliRunner().invoke(power, [*map(str, args), "--format", form], catch_exceptions=False).stdout
    return json.loads(text) if form == "json" else text


def test_simulated_power_is_what_can_be_worked_out_exactly():
    """With a flawless reference, the gate is Clopper and Pearson's bound on the candidate's failures."""
    world = World(np.array([[1.0], [0.97]]), np.zeros((2, 1)), np.zeros(1))
    low, high = simulate(Setting(planned().manifest.analysis, 10), world, 10, 10, 10_000).power_interval
    assert low < stats.binom.cdf(stats.binom.ppf(0.025, 100, 0.1) - 1, 100, 0.03) < high


def test_it_is_the_power_of_whole_campaigns_that_stop_early():
    plan, rng = (
        planned({"stopping": "early", "margin": 0.4}, workflows=["a", "b", "c", "d"], repetitions=8),
        np.random.default_rng(1),
    )
    states = [fold(plan, history_of(plan, lambda _: {} if rng.random() < 0.8 else WRONG)) for _ in range(100)]
    confirmed = np.mean([confirm(state).questions[0].findings[0].verdict == "confirmed" for state in states])
    started = np.mean([sum(attempt.started for attempt in state.counted()) for state in states])
    design = simulate(
        Setting(plan.manifest.analysis, 4), World(np.full((2, 1), 0.8), np.zeros((2, 1)), np.zeros(1)), 4, 8
    )
    assert 0.5 < design.power < 0.9 and confirmed == pytest.approx(design.power, abs=0.1)
    assert design.expected_trials < 56 and started == pytest.approx(design.expected_trials, rel=0.08)


def test_a_world_has_the_truth_that_it_is_given():
    world, rng = stated(0.8), np.random.default_rng(0)
    for truth, rates in (
        (world.moved(-0.1), [0.8, 0.7]),
        (world.moved(0.1), [0.8, 0.9]),
        (world.broken(0.1), [0.8, 0.7]),
    ):
        assert truth.draw(rng, 100, 500, 2, ())["success"].mean(axis=(1, 2)) == pytest.approx(rates, abs=0.007)


def test_stated_rates_give_repetitions_time_and_cost():
    result = run("--success", 0.9, "--tasks", 8, "--seconds", 60, "--usd", 0.25)
    design = result["recommended"]
    assert design["trials"] == 16 * design["repetitions"] and design["power_interval"][0] >= 0.8
    assert (design["hours"], design["usd"]) == (design["trials"] / 60, design["trials"] / 4)
    fewer = simulate(Setting(planned().manifest.analysis, 8), stated(0.9), 8, design["repetitions"] - 1)
    assert fewer.power_interval[0] < 0.8 and result["scenarios"]["worse_by_the_margin"] < 0.035


def test_it_says_when_no_number_of_repetitions_will_do_and_draws_what_would(tmp_path):
    text = run(
        "--success", 0.95, "--tasks", 35, "--scope", "tasks_like_these", "--plot", tmp_path / "p.svg", form="markdown"
    )
    assert "No number of repetitions of 35 tasks will do" in text and "takes 36 tasks" in text
    assert len(ElementTree.parse(tmp_path / "p.svg").findall("{*}polyline")) == 3


def test_it_says_when_no_plan_is_large_enough():
    assert "Nothing that fits in a plan" in run("--success", 0.5, "--margin", 0.001, "--tasks", 2000, form="markdown")


def test_a_pilot_gives_the_variance_and_costs_but_not_the_effect(tmp_path):
    def result(trial):
        tokens = {"tokens": 100 if trial.subject == "git" else 10 * 4 ** (trial.repetition % 2), "usd": 0.5}
        return tokens | (WRONG if trial.subject == "git" and trial.repetition < 2 else {})

    pilot = make_plan(repetitions=10, workflows=["a", "b"], **MODEL)
    write_campaign(tmp_path / "pilot", pilot, live_history(pilot, result))
    analysis = {"pilot": "pilot", "margin": 0.2, "efficiency": {"tokens_ratio": 0.9}, "assume": {"ratio": 0.6}}
    found = run(
        "--manifest", write_manifest(tmp_path, analysis, variants=5, instruction_levels=["none", "full"], parallel=2)
    )
    assumed, design = found["assumed"], found["recommended"]
    assert [assumed[name] for name in ("success", "ratio", "spread")] == pytest.approx([36.5 / 41, 0.6, np.log(2)])
    assert (design["tasks"], design["trials"]) == (5, 5 * 4 * design["repetitions"])
    assert (design["hours"], design["usd"]) == pytest.approx((design["trials"] * 12 / 2 / 3600, design["trials"] / 2))


def test_a_flawless_pilot_is_not_taken_to_be_perfect_and_its_gaps_are_kept():
    pilot, analysis = make_plan(repetitions=10), planned().manifest.analysis
    history = history_of(pilot, lambda t: {"cause": "engine_error"} if (t.subject, t.repetition) == ("git", 0) else {})
    world = world_of(analysis, fold(pilot, history))
    assert (world.success.mean(), world.missing) == pytest.approx((19.5 / 20, 0.05))


def test_refusals(tmp_path):
    (tmp_path / "mine.svg").write_text("mine")
    unrun, alone = write_campaign(tmp_path / "unrun", make_plan()), make_plan(subjects=["git"])
    person = write_campaign(tmp_path / "person", make_plan().model_copy(update={"study": "real"}))
    for args, words in (
        ([], "--success RATE"),
        (["--success", 90], "assume.success"),
        (["--success", "nan"], "assume.success"),
        (["--success", 0.9, "--plot", tmp_path / "mine.svg"], "exists"),
        (["--success", 0.9, "--plot", tmp_path / "none/p.svg"], "no folder"),
        (["--success", 0.9, "--difference", 0.2], "no room"),
        (["--pilot", unrun], "no pair"),
        (["--pilot", write_campaign(tmp_path / "alone", alone, history_of(alone))], "no pair"),
        (["--pilot", person], "person's trials"),
        (["--success", 0.9, "--manifest", write_manifest(tmp_path, {"efficiency": {"usd_ratio": 0.9}})], "`ratio`"),
    ):
        with pytest.raises(Refusal, match=words):
            run(*args)
