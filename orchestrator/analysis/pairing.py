"""From a campaign's attempts to the pairs that its analysis takes. Only tasks are ever pooled."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.inference import Gains, Rules, Values, choose_looks, gains
from orchestrator.journal.causes import JUDGED
from orchestrator.journal.fold import Attempt, State
from orchestrator.journal.row import Row
from orchestrator.plan.analysis import Analysis
from orchestrator.plan.manifest import Manifest
from orchestrator.plan.schedule import Trial

FURTHER = ("context", "commands", "contract", "split")  # factors that a page names only when they are not the default
GOOD_WORK = ("fault_not_fired", "unsupported_format")  # only befall work that failed no check, so a retry would bias
MEASURES = {"seconds": "agent_seconds", "tokens": "tokens", "usd": "usd"}


def factor_names(manifest: Manifest) -> tuple[str, ...]:
    return ("agent" if manifest.compare == "subject" else "subject", "instruction_level", "fault", *FURTHER)


def strata(
    manifest: Manifest, attempts: Iterable[Attempt], *more: str
) -> Iterator[tuple[dict[str, str], dict[str, list[Attempt]]]]:
    """For each condition, its factors and each arm's attempts. Given in scheduled order, the arms' lists are paired."""
    names = (*more, *factor_names(manifest))
    groups: dict[tuple[str, ...], dict[str, list[Attempt]]] = defaultdict(lambda: defaultdict(list))
    factors, arm = attrgetter(*names), attrgetter(manifest.compare)
    for attempt in attempts:
        groups[factors(attempt.trial)][arm(attempt.trial)].append(attempt)
    return ((dict(zip(names, values, strict=True)), arms) for values, arms in sorted(groups.items()))


def task_of(analysis: Analysis | None, trial: Trial) -> Hashable:
    """What counts as one independent task."""
    if analysis and analysis.unit in ("pair", "variant"):
        return trial.workflow, trial.variant
    return analysis.family(trial.workflow) if analysis else trial.workflow


def deciding(chain: list[Attempt], retries: int) -> Row | None:
    """The first of the allowed attempts that showed what the agent did. Lost work shows, however the trial ended.

    A failure in which the model never answered says nothing of the model: two of those are no tie.
    """
    for row in filter(None, (attempt.row for attempt in chain[: 1 + retries])):
        if row.preserved is False or row.outcome == "success":
            return row
        if row.outcome in JUDGED:
            return None if row.metering and not (row.metering.observed or row.metering.resolved_models) else row
        if row.cause in GOOD_WORK:
            break
    return None


def measure(pairs: list[tuple[Row | None, Row | None]]) -> Values:
    def cells(row: Row | None) -> tuple[float | None, ...]:
        return (row.outcome == "success", row.preserved, *read(row)) if row else (None,) * (2 + len(MEASURES))

    read = attrgetter(*MEASURES.values())
    table = np.array([[cells(row) for row in pair] for pair in pairs], float).T[:, :, None]
    values = dict(zip(("success", "preserved", *MEASURES), table, strict=True))
    values["tokens"][:, 0, [bool(a and b and a.token_source != b.token_source) for a, b in pairs]] = np.nan
    return values


@dataclass(frozen=True)
class Pairing:
    """One question's pairs: a candidate and the reference under one condition, unit by unit, in scheduled order."""

    state: State
    analysis: Analysis
    factors: dict[str, str]
    candidate: str
    questions: int
    units: list[list[tuple[Trial, Trial]]]

    @cached_property
    def chains(self) -> list[tuple[list[Attempt], list[Attempt]]]:
        return [(self.state.chains[a.trial_id], self.state.chains[b.trial_id]) for unit in self.units for a, b in unit]

    @cached_property
    def rules(self) -> Rules:
        firsts = (unit[0][0] for unit in self.units)
        rounds = Counter(self.analysis.round(each.workflow, each.variant, each.repetition) for each in firsts)
        sizes, looks = [len(unit) for unit in self.units], choose_looks(list(accumulate(rounds.values())))
        return Rules(self.analysis, self.state.plan.manifest.trial_timeout_seconds, self.questions, sizes, looks)

    def rows(self) -> list[tuple[Row | None, Row | None]]:
        return [(deciding(a, self.analysis.retries), deciding(b, self.analysis.retries)) for a, b in self.chains]

    def ended_as(self, *causes: str) -> NDArray[np.bool_]:
        """By pair, whether either first attempt did, with no agent having run."""
        firsts = ((a[0].row, b[0].row) for a, b in self.chains)
        return np.array([any(r and r.cause in causes and r.agent_seconds is None for r in pair) for pair in firsts])

    def gains(self) -> dict[str, Gains]:
        values, kept = measure(self.rows()), ~self.ended_as(*self.analysis.exclusions)
        return {name: gains(name, values, self.rules.timeout).only(kept) for name in self.analysis.thresholds}


def pairings(state: State, analysis: Analysis) -> list[Pairing]:
    manifest, found = state.plan.manifest, []
    reference, *candidates = manifest.arms
    conditions = list(strata(manifest, (chain[0] for chain in state.chains.values())))
    for factors, arms in conditions:
        for candidate in candidates:
            units = defaultdict(list)
            for a, b in zip(arms[reference], arms[candidate], strict=True):
                units[task_of(analysis, a.trial) if analysis.clustered else a.trial.block].append((a.trial, b.trial))
            questions = len(conditions) * len(candidates)
            found.append(Pairing(state, analysis, factors, candidate, questions, list(units.values())))
    return found
