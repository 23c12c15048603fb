"""How far a campaign has got."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from orchestrator.analysis.eligibility import eligible
from orchestrator.journal.causes import OUTCOMES
from orchestrator.journal.fold import Attempt, State
from orchestrator.plan.prices import NANO


@dataclass(frozen=True)
class Recovery:
    acknowledged: bool
    uncertain: list[str]
    archive: str | None = None
    sha256: str | None = None


@dataclass(frozen=True)
class Spent:
    """Over every attempt. `charged` counts against the caps, and includes reservations: it is no measurement."""

    requests: int
    unaccounted_requests: int
    measured_tokens: int
    measured_usd: float | None
    charged_tokens: int
    charged_usd: float | None
    scripted_trials: int
    cli_disagreements: int
    resolved_models: dict[str, list[str]]
    halted: str | None


@dataclass(frozen=True)
class Status:
    plan_sha256: str
    claim_eligible: bool
    counts: dict[str, int]  # one attempt for each scheduled trial, chosen by `counted_attempt`
    counted_attempt: str
    all_attempts: dict[str, int]
    unjudged: dict[str, int]  # by cause, the trials whose latest attempt ended with no verdict
    exit_code: int
    live: bool
    stop_reason: str | None
    recoveries: list[Recovery]
    engine_gaps: int
    mock_agents: list[str]
    regraded: int
    regraded_differently: list[str]  # by the latest regrade of each
    spending: Spent | None
    study: str | None  # its mode, if the folder is part of a study


def standing(attempt: Attempt, live: bool) -> str:
    if attempt.row:
        return attempt.row.outcome
    return "unstarted" if attempt.pending else "running" if live else "interrupted"


def every_attempt(state: State) -> list[Attempt]:
    """In scheduled order, each followed by its retries."""
    return [attempt for chain in state.chains.values() for attempt in chain]


def known_of(attempt: Attempt, live: bool) -> dict[str, Any]:
    """The fields of its row, or as many as it has before it ends."""
    return {**vars(attempt.row or attempt.trial), "retry_of": attempt.retry_of, "outcome": standing(attempt, live)}


def tally(attempts: Iterable[Attempt], live: bool) -> dict[str, int]:
    seen = Counter(standing(attempt, live) for attempt in attempts)
    started = seen.total() - seen["unstarted"] - seen["skipped"]
    return {
        "scheduled": seen.total(),
        "started": started,
        "finished": started - seen["interrupted"] - seen["running"],
        **{name: seen[name] for name in (*OUTCOMES, "running", "unstarted")},
    }


def unjudged(state: State, live: bool) -> dict[str, int]:
    latest = (chain[-1] for chain in state.chains.values())
    ended = (each.row for each in latest if standing(each, live) in ("infrastructure_failure", "interrupted"))
    return dict(sorted(Counter(row.cause if row else "controller_lost" for row in ended).items()))


def summarise(state: State, plan_sha256: str, live: bool = False, unacknowledged: list[str] | None = None) -> Status:
    counts, everything = tally(state.counted(), live), tally(state.attempts.values(), live)
    recoveries = [Recovery(True, event.uncertain, event.archive, event.sha256) for event in state.recoveries]
    if unacknowledged is not None:
        recoveries.append(Recovery(False, unacknowledged))
    if counts["interrupted"] or everything["running"] or everything["unstarted"]:
        exit_code = 3
    else:
        exit_code = 0 if counts["success"] == counts["started"] > 0 else 1
    return Status(
        plan_sha256=plan_sha256,
        claim_eligible=eligible(state, torn=unacknowledged is not None),
        counts=counts,
        counted_attempt=state.plan.manifest.counted_attempt,
        all_attempts=everything,
        unjudged=unjudged(state, live),
        exit_code=exit_code,
        live=live,
        stop_reason=state.stop_reason,
        recoveries=recoveries,
        engine_gaps=state.engine_gaps,
        mock_agents=sorted({trial.agent for trial in state.plan.schedule if trial.mock}),
        regraded=sum(bool(attempt.regrades) for attempt in state.attempts.values()),
        regraded_differently=[
            name for name, a in state.attempts.items() if a.row and a.regrades and not a.regrades[-1].agrees_with(a.row)
        ],
        spending=spent(state) if state.plan.prices else None,
        study=state.plan.study,
    )


def spent(state: State) -> Spent:
    spending, priced = state.spending, all(price.tiers for price in state.plan.prices.values())
    account = spending.campaign
    return Spent(
        requests=account.charged.requests,
        unaccounted_requests=account.unaccounted,
        measured_tokens=account.usage.total if account.usage else 0,
        measured_usd=account.measured_nano_usd / NANO if priced and account.measured_nano_usd is not None else None,
        charged_tokens=account.charged.tokens,
        charged_usd=account.charged.nano_usd / NANO if priced else None,
        scripted_trials=sum(trial.scripted for trial in spending.trials.values()),
        cli_disagreements=sum(bool(row.metering and row.metering.cli_disagrees) for row in state.rows),
        resolved_models=account.models,
        halted=spending.overrun.overrun if spending.overrun else None,
    )
