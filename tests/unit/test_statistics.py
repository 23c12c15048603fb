import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from orchestrator.analysis import statistics
from orchestrator.analysis.statistics import (
    adjust,
    betting,
    bootstrap,
    gaffke,
    pass_all,
    pass_any,
    rate_intervals,
    score_interval,
    t_interval,
    tango,
    wilson,
)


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


@pytest.mark.parametrize(
    ("counts", "level", "bounds", "digits"),
    [
        ((0, 1, 44), 0.95, (-0.096, 0.037), 3),  # Tango 1998
        ((9, 3, 32), 0.975, (-0.027, 0.390), 3),
        ((1, 7, 21), 0.975, (-0.517, -0.026), 3),  # Fagerland 2014
        ((6, 16, 161), 0.975, (-0.1240, -0.0054), 4),  # Cavo's data
        ((0, 0, 30), 0.975, (-0.11351, 0.11351), 5),
    ],
)
def test_tango_gives_the_published_intervals(counts, level, bounds, digits):
    assert score_interval(*counts, stats.norm.ppf(level)) == pytest.approx(bounds, abs=0.51 * 10**-digits)


def test_tango_gives_the_published_statistics():
    assert (tango(0, 1, 44, -0.1), tango(6, 16, 161, 0)) == pytest.approx((1.709, -2.132), abs=5e-4)


@given(st.integers(0, 40), st.integers(0, 40), st.integers(0, 40))
@example(1, 0, 0)
def test_a_score_interval_holds_its_estimate_and_is_never_a_point(wins, losses, ties):
    if pairs := wins + losses + ties:
        low, high = score_interval(wins, losses, pairs)
        assert -1 <= low <= (wins - losses) / pairs <= high <= 1 and high - low > 0.01


def differences_interval(values):
    ((low, high),) = rate_intervals((np.array([values], float) + 1) / 2)
    return 2 * low - 1, 2 * high - 1


@pytest.mark.parametrize(
    ("successes", "trials", "bounds"), [(15, 148, (0.0578, 0.1617)), (0, 20, (0, 0.1684)), (1, 29, (0.0009, 0.1776))]
)
def test_gaffke_is_clopper_and_pearson_on_binary_values(successes, trials, bounds):
    assert rate_intervals((np.arange(trials) < successes)[None] * 1.0)[0] == pytest.approx(bounds, abs=5e-5)


@pytest.mark.parametrize(("tasks", "half"), [(5, 0.52182), (10, 0.30850), (30, 0.11570), (36, 0.09739)])
def test_gaffke_on_ties(tasks, half):
    assert differences_interval([0] * tasks) == pytest.approx((-half, half), abs=6e-6)


def test_gaffke_on_mixed_values():
    values = [0, 0, 0.1, -0.1, 0, -0.3, 0, 0.2, 0, 0]
    assert differences_interval(values) == pytest.approx((-0.32113, 0.30648), abs=6e-6)


def test_gaffke_takes_rows_that_differ_as_it_takes_each_alone():
    rows = np.array([[0.5] * 4, [-0.5] * 4, [0] * 4, [-1, 0, 0.2, 9]])
    assert gaffke(rows) == pytest.approx([gaffke(row[None])[0] for row in rows])
    assert gaffke(rows)[:3] == pytest.approx([1.5**-4, 1, 1])


@pytest.mark.parametrize("values", [[0.025], [-1, *[0.11] * 8, 1.2], [-0.2, 0.3], [-1, *[0.05] * 60, 50]], ids=len)
def test_the_approximation_for_many_values_is_a_little_above_the_exact_p(values, monkeypatch):
    rows = np.random.default_rng(1).choice(values, (200, statistics.EXACT + 1))
    approximate = gaffke(rows)
    monkeypatch.setattr(statistics, "EXACT", 1000)
    exact = gaffke(rows)
    matters = (exact > 1e-6) & (exact < 0.2)
    assert matters.any() and approximate[matters] / exact[matters] == pytest.approx(1.15, abs=0.15)
    assert (approximate[exact >= 0.2] > 0.19).all()


def test_the_approximation_is_not_below_the_exact_p_where_it_is_at_its_worst():
    """Many small losses, some large gains, and the one -1 that the test adds."""
    rng = np.random.default_rng(0)
    gains, losses = np.exp(rng.uniform(-2, 4, (300, 1))), -np.exp(rng.uniform(-5, 0, (300, 1)))
    rows = np.where(np.arange(600) < rng.integers(1, 150, (300, 1)), gains, losses)
    exact = statistics.race(np.column_stack([np.full(300, -1), rows]))
    kept = (exact > 1e-100) & (exact < 0.5)
    assert 1.04 < (gaffke(rows)[kept] / exact[kept]).min() < 1.1


@pytest.mark.parametrize(("margin", "fixed", "early"), [(0.1, 36, 51), (0.05, 72, 105)])
def test_how_many_ties_rule_out_a_margin(margin, fixed, early):
    ties = np.full((1, 200), margin / (1 - margin))
    assert gaffke(ties[:, : fixed - 1]) > 0.025 >= gaffke(ties[:, :fixed])
    assert (betting(ties, range(1, 201))[0] > 0.025).sum() == early - 1


def test_betting_on_fifty_ties_and_keeping_what_was_won():
    stakes = np.array([[0.1 / 0.9] * 50 + [-1] * 50])
    assert 1 / betting(stakes, [50, 100])[0] == pytest.approx([37.7688] * 2, abs=5e-5)


def test_the_t_interval_on_students_sleep_data():
    assert t_interval([1.2, 2.4, 1.3, 1.3, 0, 1.0, 1.8, 0.8, 4.6, 1.4]) == pytest.approx((0.7001142, 2.4598858))
    assert t_interval([3]) is t_interval([0.1] * 3) is None


def test_the_example_of_benjamini_and_hochberg_1995():
    p = [
        0.0001,
        0.0004,
        0.0019,
        0.0095,
        0.0201,
        0.0278,
        0.0298,
        0.0344,
        0.0459,
        0.324,
        0.4262,
        0.5719,
        0.6528,
        0.759,
        1,
    ]
    holm, fdr = (adjust(np.array(p[::-1]), policy)[::-1] for policy in ("holm", "benjamini_hochberg"))
    assert holm[:5] == pytest.approx([0.0015, 0.0056, 0.0247, 0.114, 0.2211])
    assert fdr[:5] == pytest.approx([0.0015, 0.003, 0.0095, 0.035625, 0.0603])
    assert fdr == pytest.approx(stats.false_discovery_control(p))
    assert ((holm <= 0.05).sum(), (fdr <= 0.05).sum()) == (3, 4)
    assert adjust(np.array([0.011, 0.5, 0.01]), "holm") == pytest.approx([0.03, 0.5, 0.03])


def test_pass_k_on_the_figures_of_tau_bench():
    tasks = np.repeat(range(5), [30, 7, 6, 2, 5]).tolist()
    assert [np.mean([pass_all(c, 4, k) for c in tasks]) for k in (1, 2, 3, 4)] == pytest.approx(
        [0.225, 0.14, 0.11, 0.1]
    )
    assert [pass_any(1, 4, k) for k in (1, 2, 4)] == pytest.approx([0.25, 0.5, 1])


def test_values_whose_sum_is_a_rounding_error_have_a_p_too():
    rows = np.random.default_rng(0).permuted(np.tile([-1.0] * 19 + [1 / 9] * 180, (300, 1)), axis=1)
    assert (gaffke(rows) == 1).all()
