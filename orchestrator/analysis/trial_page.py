"""Puts one attempt, or a list of them, into words."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from oracles.records import Omissions, Verdict
from orchestrator.analysis.document import Block, Heading, Table, Verbatim
from orchestrator.analysis.status import standing
from orchestrator.analysis.transcripts import Transcript, read_transcript
from orchestrator.analysis.wording import aside
from orchestrator.journal.events import TrialRegraded
from orchestrator.journal.fold import Attempt
from orchestrator.journal.row import Row

SHOWN_CHARACTERS = 8000
TITLES = {"prompt.txt": "Prompt", "stdout": "Standard output", "stderr": "Standard error", "vcs-calls": "VCS calls"}
TITLES |= {"recipient-prompt.txt": "The recipient's prompt"}
UNSAID = {"v", "prev", "hash", "row", "at", "event", "trial_id", "engine_time_ns", "settings"}


class Evidence(NamedTuple):
    """What an attempt left in the campaign's folder."""

    texts: dict[str, str]
    verdict: Verdict | None
    omitted: Omissions | None


class Timeline(NamedTuple):
    """An attempt's events, as plain records, so that a new kind needs nothing here."""

    records: Sequence[Mapping[str, Any]]
    left_out: int = 0  # from their middle


def listing_page(attempts: Iterable[Attempt], live: bool) -> Iterator[Block]:
    yield Table(
        ["trial", "workflow", "subject", "agent", "outcome", "cause"],
        [
            [t.trial_id, t.workflow, t.subject, t.agent, standing(a, live), a.row.cause if a.row else ""]
            for a in attempts
            for t in [a.trial]
        ],
    )


def regrade_page(regrades: Iterable[tuple[Row, TrialRegraded]]) -> Iterator[Block]:
    yield Table(
        ["trial", "original", "regraded", "agrees", "evaluator", "paths not archived", "detail"],
        [
            [
                row.trial_id,
                row.cause,
                new.cause,
                "yes" if new.agrees_with(row) else "no",
                new.evaluator_image[7:19],
                str(new.omitted_paths),
                new.detail[:200],
            ]
            for row, new in regrades
        ],
    )


def brief(file: str | None) -> str:
    mode, _, digest = (file or "absent").partition(" ")
    return f"{mode} {digest[:12]}"


def checks_page(verdict: Verdict) -> Iterator[Block]:
    yield Heading("Checks")
    rows = [[c.name, c.aspect, c.cause or "passed", c.detail] for c in verdict.checks]
    yield Table(["check", "aspect", "result", "detail"], rows)
    for check in (check for check in verdict.checks if check.differences):
        yield Heading(f"Expected against actual: {check.name}")
        yield Table(
            ["path", "expected", "actual"],
            [[d.path, brief(d.expected), brief(d.actual)] for d in check.differences],
        )
        yield from (Verbatim(f"{d.path}\n{d.diff}", diff=True) for d in check.differences[:3] if d.diff)


def particulars(record: Mapping[str, Any]) -> str:
    return ", ".join(
        [
            f"{name} ({particulars(value)})" if isinstance(value, dict) else f"{name} {value}"
            for name, value in record.items()
            if value is not None and value is not False and name not in UNSAID
        ]
    )


def timeline_page(timeline: Timeline) -> Iterator[Block]:
    records, left_out = timeline
    rows = [[f"{each['at'] - records[0]['at']:.3f}", each["event"], particulars(each)[:400]] for each in records]
    if left_out:
        rows.insert(len(rows) // 2, ["", "", f"[{left_out:,} more are in events.jsonl]"])
    if rows:
        yield Heading("Timeline")
        yield Table(["seconds", "event", "detail"], rows)


def steps_page(transcript: Transcript) -> Iterator[str]:
    for number, step in enumerate(transcript.steps.values(), 1):
        yield f"[step {number}]"
        yield from filter(None, (step.reasoning_content, step.message))
        yield from (f"> {call.function_name}: {particulars(call.arguments)}" for call in step.tool_calls)
        yield from (result.content for result in step.results)


def texts_page(trial_id: str, texts: Mapping[str, str], characters: int, kind: str) -> Iterator[Block]:
    """The output of an agent of a known `kind` is shown as its steps."""
    for name, text in texts.items():
        if not text:
            continue
        yield Heading(TITLES.get(name, name))
        if name == "stdout" and None not in (transcript := read_transcript(kind, text)).steps:
            text = "\n".join(steps_page(transcript))
            if transcript.unread_lines:
                yield f"Lines that are no steps, and are only in trials/{trial_id}/stdout: {transcript.unread_lines}."
        if len(text) > characters:
            half = characters // 2
            text = f"{text[:half]}\n[the rest is in trials/{trial_id}/{name}]\n{text[-half:]}"
        yield Verbatim(text, diff=name.endswith(".patch"))


def flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[list[str]]:
    """Names and values, leaving out what is unknown. A nested field is named as `metering.requests` is."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        elif value is not None:
            yield [prefix + name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]


def trial_page(
    attempt: Attempt,
    live: bool,
    kind: str,
    evidence: Evidence,
    timeline: Timeline,
    characters: int = SHOWN_CHARACTERS,
    private: Collection[str] = (),
) -> Iterator[Block]:
    """`kind` is its agent's. Each text is cut to so many `characters`, and the row's `private` fields are left out."""
    trial, row, (texts, verdict, omitted) = attempt.trial, attempt.row, evidence
    yield Heading(f"Trial {trial.trial_id}: {standing(attempt, live)}{aside(row.cause if row else None)}")
    if row and row.detail:
        yield Verbatim(row.detail)
    fault = f", with fault {trial.fault}" * (trial.fault != "none")
    yield f"{trial.workflow} (variant {trial.variant}) under {trial.subject}, by {trial.agent}{fault}."
    if verdict:
        yield from checks_page(verdict)
    if row and attempt.regrades:
        yield Heading("Regraded")
        yield from regrade_page((row, each) for each in attempt.regrades)
    if omitted and omitted.count:
        yield f"The archived state leaves out {omitted.count} special, unreadable or oversized paths:"
        yield Verbatim("\n".join(omitted.examples))
    yield from texts_page(trial.trial_id, texts, characters, kind)
    yield from timeline_page(timeline)
    yield Heading("Row")
    fields = (row or trial).model_dump(
        exclude={"trial_id", "outcome", "cause", "detail", "state", "artifacts", *private}
    )
    yield Table(["field", "value"], list(flattened(fields)))
