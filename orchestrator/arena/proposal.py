"""Development failures, as a brief for whoever improves the runner. It tells nothing of the other splits."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from orchestrator.analysis.document import Block, Heading, Table
from orchestrator.arena.annotations import diagnose
from orchestrator.arena.attribution import Attribution
from orchestrator.arena.records import Attempt
from orchestrator.arena.store import Arena, write_record
from orchestrator.plan.case import Case
from orchestrator.plan.records import Record, digest

PROPOSALS = "proposals"
ATTEMPT = re.compile(r"\b[0-9]{4,}-[0-9a-f]{4,}")  # an id, or enough of its beginning
AREAS = {
    "FALSE_COMPLETE": ["requirements", "planning", "implementation", "validation before claiming completion"],
    "STOPPED": ["whether the stop was needed", "plan approval", "questions and recovery"],
    "FAIL": ["requirements", "planning", "implementation", "limits"],
    "ERROR": ["the runner's exit and deadline", "whether the candidate broke the oracle", "the infrastructure"],
}


class Failure(Record):
    attempt: str
    case: str
    version: str
    live: bool
    outcome: str
    cause: str
    failed_checks: list[str] | None  # names alone: a check's detail may hold the expected answer
    investigation_areas: list[str]
    root_cause: str
    failure_attribution: Attribution


class Proposal(Record):
    cohort: str
    development_attempts: int
    unfinished: int
    failures: list[Failure]


def held_out(cases: Mapping[str, Case]) -> set[str]:
    """A successor has its predecessor's checks, so a whole line of them is held out if one is."""
    held = {name for name, case in cases.items() if case.split == "holdout"}
    links = [{name, case.fixture_case} for name, case in cases.items() if case.fixture_case]
    while more := {name for link in links if link & held for name in link} - held:
        held |= more
    return held


def texts(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from texts(part)
    elif isinstance(data, str):
        yield data


def discreet(arena: Arena, attributions: Sequence[Attribution], held: set[str]) -> list[Attribution]:
    """With a blank for each that names a held-out case, or an attempt at one in any cohort."""
    written = ["\n".join(texts(each.model_dump())).lower() for each in attributions]
    cited = {prefix for text in written for prefix in ATTEMPT.findall(text)}
    secret = [each.id for each in arena.matching(cited) if each.case.id in held]
    names = {name.lower() for name in held} | (cited & {each[:end] for each in secret for end in range(len(each) + 1)})
    named = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})(?!\w)")
    return [
        Attribution() if names and named.search(text) else each
        for text, each in zip(written, attributions, strict=True)
    ]


def failure(attempt: Attempt, attribution: Attribution) -> Failure:
    assert attempt.row
    return Failure(
        attempt=attempt.id,
        case=attempt.case.id,
        version=attempt.run.version,
        live=attempt.live,
        outcome=attempt.outcome,
        cause=attempt.row.cause,
        failed_checks=attempt.checks and [check.name for check in attempt.checks if not check.ok],
        investigation_areas=AREAS[attempt.outcome],
        root_cause=attribution.confirmed_diagnosis or "UNDETERMINED",
        failure_attribution=attribution,
    )


def propose(arena: Arena, name: str) -> Proposal:
    cases, cohort = arena.cases(), arena.cohort(name)
    held = held_out({each.case.id: each.case for each in cohort} | cases)
    shown = [each for each in cohort if each.case.split == "development" and each.case.id not in held]
    failed = [each for each in shown if each.outcome in AREAS]
    attributions = discreet(arena, [diagnose(arena.folder, each).attribution for each in failed], held)
    return Proposal(
        cohort=name,
        development_attempts=len(shown),
        unfinished=sum(each.outcome in ("RUNNING", "DEFERRED") for each in shown),
        failures=list(map(failure, failed, attributions)),
    )


def save(arena: Path, proposal: Proposal) -> Path:
    """Named by its content, so that none replaces another."""
    path = arena / PROPOSALS / f"{proposal.cohort}-{digest(proposal.model_dump())[:12]}.json"
    path.parent.mkdir(exist_ok=True)
    write_record(path, proposal)
    return path


def proposal_page(proposal: Proposal) -> Iterator[Block]:
    counts = f"{len(proposal.failures)} of {proposal.development_attempts} development attempts failed"
    yield Heading(f"Proposal for {proposal.cohort}: {counts}")
    if proposal.unfinished:
        yield f"Development attempts with no result yet: {proposal.unfinished}."
    for each in proposal.failures:
        said = each.failure_attribution
        yield Heading(f"{each.case}: {each.outcome} ({each.cause})" + ", not live" * (not each.live))
        fields = {
            "attempt": each.attempt,
            "failed checks": "unknown" if each.failed_checks is None else ", ".join(each.failed_checks) or "none",
            "look into": "; ".join(each.investigation_areas),
            "root cause": each.root_cause,
            "confirmed by": said.confirmed_by,
            "regression check": said.regression and said.regression.check,
            "suspected cause": said.suspected_cause,
            "evidence": ", ".join(f"{ref.path} ({ref.handoff})" for ref in said.evidence_refs),
        }
        yield Table(["field", "value"], [[name, value] for name, value in fields.items() if value])
