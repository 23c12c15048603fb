"""Puts a status into words."""

from collections.abc import Iterator

from orchestrator.analysis.document import Block, Heading, Table
from orchestrator.analysis.status import Spent, Status
from orchestrator.analysis.wording import words
from orchestrator.journal.causes import OUTCOMES

STOPS = {
    "insufficient_budget_for_frozen_trial_timeout": "max_wall_seconds has no room for another whole trial timeout",
    "insufficient_budget_for_whole_trial": "what is left of the budget cannot fund another whole trial",
    "usage_overrun": "a request used more than was reserved for it",
}
PAUSES = {  # after which `resume` can go on
    "repeated_infrastructure_failures": "several trials in a row failed for reasons that were not the agent's",
    "provider_served_nothing": "the provider served none of an agent's requests; mend that, and resume",
    "engine_unavailable": "the Docker Engine stopped answering",
    "no_usable_node": "no node of the cluster could run its next trial",
    "controller_error": "the controller met an error",
    "operator_stop": "it was told to",
}


def status_page(status: Status, title: str = "Status") -> Iterator[Block]:
    counts, everything = status.counts, status.all_attempts
    yield Heading(f"{title}: {counts['success']} of {counts['started']} started trials verified")
    retried = everything["scheduled"] > counts["scheduled"]
    names = ["scheduled", "started", "finished", *OUTCOMES, *["running"] * status.live, "unstarted"]
    columns = [counts, *[everything] * retried]
    yield Table(
        ["", "trials", *["all attempts"] * retried],
        [[words(name), *(str(column[name]) for column in columns)] for name in names],
    )
    if retried:
        effect = ", so a retry changes no count of trials" * (status.counted_attempt == "first")
        yield f"Some trials were retried. The plan's counted_attempt is {status.counted_attempt}{effect}."
    if status.study:
        label = "REHEARSAL, not human data. " * (status.study == "rehearsal")
        yield f"{label}This folder is part of a study: `trialyard study status` shows its progress."
    elif status.live:
        yield "A controller is running this campaign now."
    elif everything["unstarted"]:
        why = (STOPS | PAUSES).get(status.stop_reason or "")
        stopped = f" The last run stopped because {why} ({status.stop_reason})." if why else ""
        yield f"The schedule is incomplete.{stopped}" + " `trialyard resume` goes on." * (
            status.stop_reason not in STOPS
        )
    if status.unjudged and not status.study:
        causes = ", ".join(f"{cause} ({trials})" for cause, trials in status.unjudged.items())
        yield (
            f"Trials that ended with no verdict: {causes}. They stay in the record. `trialyard show` says what "
            "happened, and `trialyard retry` adds a linked attempt."
        )
    for recovery in status.recoveries:
        reserved = f" Reserved as uncertain starts: {', '.join(recovery.uncertain)}." * bool(recovery.uncertain)
        if recovery.acknowledged:
            yield f"A torn journal was recovered, and is kept as {recovery.archive}.{reserved}"
        else:
            yield f"The journal is torn, and this is unacknowledged. Only its intact part is shown.{reserved}"
    if status.engine_gaps:
        yield f"The Engine's event stream broke {status.engine_gaps} times. Containers were inspected instead."
    if status.mock_agents and not status.study:
        yield f"Mock agents ({', '.join(status.mock_agents)}) follow a script: they measure no model and no person."
    if status.regraded:
        differ = ", ".join(status.regraded_differently) or "none"
        yield f"Attempts regraded: {status.regraded}, which changes no count. Judged differently: {differ}."
    if status.spending:
        yield from spending_page(status.spending)


def spending_page(spent: Spent) -> Iterator[Block]:
    def dollars(usd: float | None) -> str:
        return "unknown" if usd is None else f"{usd:,.4f}"

    yield Table(
        [f"requests: {spent.requests:,}", "tokens", "dollars"],
        [
            ["measured", f"{spent.measured_tokens:,}", dollars(spent.measured_usd)],
            ["charged to the budget", f"{spent.charged_tokens:,}", dollars(spent.charged_usd)],
        ],
    )
    if spent.unaccounted_requests:
        yield f"Requests that brought no usage: {spent.unaccounted_requests}. Their worst case is charged."
    for requested, resolved in spent.resolved_models.items():
        yield f"{requested} was answered by {', '.join(resolved)}." + " The model drifted." * (len(resolved) > 1)
    if spent.cli_disagreements:
        yield f"Trials in which the agent's own count of tokens is not the provider's: {spent.cli_disagreements}."
    if spent.scripted_trials:
        yield f"Trials with scripted replies: {spent.scripted_trials}. They are not live, and measure no model."
    if spent.halted:
        yield f"The campaign is halted for good: {spent.halted}."
