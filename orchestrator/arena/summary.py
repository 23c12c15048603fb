"""Every scheduled attempt as one flat entry, and each cohort's counts with their denominators."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import get_args

from pydantic import JsonValue

from orchestrator.arena.records import Attempt, grouped
from orchestrator.journal.causes import ArenaOutcome

OUTCOMES: tuple[str, ...] = get_args(ArenaOutcome)
pool = attrgetter("cohort", "version", "execution_kind")  # of an Entry or a Cohort


@dataclass(frozen=True)
class Entry:
    attempt: str
    cohort: str
    version: str
    execution_kind: str
    case: str
    split: str
    repetition: int
    outcome: str
    claimed: bool
    oracle_form: str
    folder: str
    cap_usd: float | None
    cause: str | None = None
    detail: str | None = None
    status: str | None = None
    checks: dict[str, bool] | None = None
    candidate_sha256: str | None = None
    agent_seconds: float | None = None
    tokens: int | None = None
    usage: JsonValue = None  # as the runner gave it
    estimated_usd: float | None = None  # measured tokens at the plan's prices
    reported_usd: None = None  # no provider sends its invoice
    spent_usd: float | None = None  # held against the cap, with the worst case of what was not measured


@dataclass(frozen=True)
class Rate:
    count: int
    of: int
    rate: float | None


@dataclass(frozen=True)
class Tally:
    scheduled: int
    started: int
    outcomes: dict[str, int]
    passes_per_attempt: Rate
    false_completions_per_attempt: Rate
    false_completions_per_completion: Rate
    unjudged_claims: int  # of completion, which are in neither of its counts
    estimated_usd: float | None


@dataclass(frozen=True)
class Cohort:
    """Versions are never pooled, and neither are live and fixture attempts."""

    cohort: str
    version: str
    execution_kind: str
    total: Tally
    splits: dict[str, Tally]
    cases: dict[str, Tally]


def run_of(attempt: Attempt) -> str:
    return attempt.id.partition("-")[0]


def scripted(attempt: Attempt) -> bool:
    metering = attempt.row.metering if attempt.row else None
    return attempt.run.fixture or bool(metering and metering.observed and not attempt.live)


def entry(attempt: Attempt, kind: str) -> Entry:
    run, case, row = attempt.run, attempt.case, attempt.row
    result = row.case if row else None
    return Entry(
        attempt=attempt.id,
        cohort=run.cohort,
        version=run.version,
        execution_kind=kind,
        case=case.id,
        split=case.split,
        repetition=attempt.repetition,
        outcome=attempt.outcome,
        claimed=attempt.claimed,
        oracle_form=case.terms.form,
        folder=str(attempt.folder),
        cap_usd=attempt.cap_usd,
        checks=None if attempt.checks is None else {check.name: check.ok for check in attempt.checks},
        cause=row.cause if row else None,
        detail=row.detail if row else None,
        status=result.claim.status if result else None,
        candidate_sha256=result.candidate_sha256 if result else None,
        agent_seconds=row.agent_seconds if row else None,
        tokens=row.tokens if row else None,
        usage=result.claim.usage if result else None,
        estimated_usd=row.usd if row else None,
        spent_usd=row.metering.charged_usd if row and row.metering else None,
    )


def entries(attempts: Sequence[Attempt]) -> list[Entry]:
    """A run is live or not as a whole, so an agent that dies before its first request stays in the live counts."""
    fixtures = {run_of(each) for each in attempts if scripted(each)}
    return [entry(each, "fixture" if run_of(each) in fixtures else "live") for each in attempts]


def rate(count: int, of: int) -> Rate:
    return Rate(count, of, count / of if of else None)


def tally(group: Sequence[Entry]) -> Tally:
    seen, started = Counter(each.outcome for each in group), [each for each in group if each.outcome != "DEFERRED"]
    prices = [each.estimated_usd for each in started if each.estimated_usd is not None]
    return Tally(
        scheduled=len(group),
        started=len(started),
        outcomes={outcome: seen[outcome] for outcome in OUTCOMES},
        passes_per_attempt=rate(seen["PASS"], len(started)),
        false_completions_per_attempt=rate(seen["FALSE_COMPLETE"], len(started)),
        false_completions_per_completion=rate(seen["FALSE_COMPLETE"], seen["PASS"] + seen["FALSE_COMPLETE"]),
        unjudged_claims=sum(each.claimed and each.outcome not in ("PASS", "FALSE_COMPLETE") for each in group),
        estimated_usd=round(sum(prices), 9) if 0 < len(prices) == len(started) else None,
    )


def tally_by(group: Sequence[Entry], field: str) -> dict[str, Tally]:
    return {value: tally(part) for value, part in sorted(grouped(group, attrgetter(field)).items())}


def cohorts(everything: Sequence[Entry]) -> list[Cohort]:
    return [
        Cohort(cohort, version, kind, tally(group), tally_by(group, "split"), tally_by(group, "case"))
        for (cohort, version, kind), group in grouped(everything, pool).items()
    ]
