import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from orchestrator.analysis.statistics import bootstrap, wilson


@pytest.mark.parametrize(
    ("successes", "trials", "bounds"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_wilson_gives_the_values_in_newcombe_1998(successes, trials, bounds):
    assert wilson(successes, trials) == pytest.approx(bounds, abs=5e-5)


@given(st.integers(0, 5000), st.integers(1, 5000))
@example(0, 1)
def test_wilson_agrees_with_scipy(some, others):
    for successes in (some, others):
        expected = stats.binomtest(successes, some + others).proportion_ci(method="wilson")
        low, high = wilson(successes, some + others)
        assert (low, high) == pytest.approx(tuple(expected), abs=1e-12)
        assert 0 <= low <= successes / (some + others) <= high <= 1


def test_the_bootstrap_agrees_with_scipy_and_is_decided_by_its_seed():
    values = np.random.default_rng(1).normal(size=100).tolist()
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=np.random.default_rng(2))
    assert bootstrap(values, 7) == pytest.approx(tuple(expected.confidence_interval), abs=0.015)
    assert bootstrap(values, 7) == bootstrap(values, 7) != bootstrap(values, 8)
