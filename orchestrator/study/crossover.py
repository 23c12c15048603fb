"""The two-period crossover t analysis, with one contrast for each participant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from orchestrator.study.protocol import Order


@dataclass(frozen=True)
class Effect:
    """Candidate minus reference, with a 95% interval. What the data cannot give is None."""

    participants: int
    estimate: float | None = None
    standard_error: float | None = None
    degrees_of_freedom: int | None = None
    interval: tuple[float, float] | None = None


def crossover(differences: Sequence[tuple[Order, float]]) -> Effect:
    """From each participant's order, and their value under the candidate less that under the reference.

    Half of period 1 minus period 2 is fitted to which subject came first and which task set did. With one order
    of the sets, that is the two-sample t analysis. With both, a harder set does not pass for a worse subject.
    """
    from scipy.special import stdtrit

    count = len(differences)
    subject = np.array([order.subject - 0.5 for order, _ in differences])
    halves = subject * np.array([difference for _, difference in differences])
    sets = np.array([order.task_set for order, _ in differences])
    columns = [subject, *(sets == first for first in np.unique(sets))]
    model = np.column_stack(columns)
    if not count or np.linalg.matrix_rank(model) < len(columns):
        return Effect(count)
    inverse = np.linalg.inv(model.T @ model)
    fit, freedom = inverse @ model.T @ halves, count - len(columns)
    estimate, residuals = round(float(fit[0]), 10) + 0.0, halves - model @ fit
    if not freedom or np.allclose(residuals, 0, atol=1e-9):
        return Effect(count, estimate, None, freedom)
    error = float(np.sqrt(residuals @ residuals / freedom * inverse[0, 0]))
    margin = float(stdtrit(freedom, 0.975)) * error
    return Effect(count, estimate, error, freedom, (estimate - margin, estimate + margin))
