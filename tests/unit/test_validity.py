"""A short run of benchmarks/validity.py, and error rates that can be counted exactly."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import validity
from orchestrator.analysis.statistics import Z, tango

ROWS = 2000
MOST = stats.binom.ppf(0.999, ROWS, 0.025) / ROWS  # that a method at its level gives


@pytest.mark.parametrize("stopping", ["fixed", "early"])
@pytest.mark.parametrize("scenario", validity.SCENARIOS, ids=lambda scenario: scenario.name)
def test_each_method_holds_its_level(scenario, stopping):
    false_positives, coverage = validity.rates(scenario, stopping, ROWS)
    assert false_positives <= MOST and coverage >= 1 - stats.binom.ppf(0.999, ROWS, 0.05) / ROWS


@pytest.mark.parametrize("stopping", ["fixed", "early"])
def test_the_family_holds_its_level(stopping):
    assert 0 < validity.family(stopping, ROWS) <= MOST


@pytest.mark.parametrize("name", ["a tenth broken", "half the candidate's", "quits", "8 times the tokens"])
def test_the_scenarios_catch_methods_that_do_not(name):
    assert validity.usual(next(each for each in validity.SCENARIOS if name in each.name), 500) > 0.08


def test_over_every_outcome_of_some_pairs_tango_passes_its_level_and_the_gate_does_not():
    worst = np.zeros(2)
    for n in (5, 8, 13, 20, 35, 36, 50):
        wins, losses = np.array([(w, x) for w in range(n + 1) for x in range(n + 1 - w)]).T
        gains = (np.arange(n) < wins[:, None]) * 1.0 - (np.arange(n) >= n - losses[:, None])
        rules, counts = validity.rules_for([1] * n, "fixed"), np.column_stack([wins, losses, n - wins - losses])
        for margin in (0.05, 0.1, 0.2):
            passes = np.array(
                [tango(wins, losses, n, -margin) >= Z, rules.p(gains, gains * 0 + 1, -margin)[:, 0] <= 0.025]
            )
            for win in (0, 0.01, 0.05, 0.2, 0.39):
                chances = stats.multinomial.pmf(counts, n, [win, win + margin, 1 - 2 * win - margin])
                worst = np.maximum(worst, passes @ chances)
    assert worst[0] > 0.04 and 0.02 < worst[1] <= 0.025
