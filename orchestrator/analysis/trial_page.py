"""Puts one attempt, or a list of them, into words."""

from collections.abc import Iterable, Iterator, Mapping

from oracles.records import Omissions, Verdict
from orchestrator.analysis.document import Block, Heading, Table, Verbatim
from orchestrator.analysis.status import standing
from orchestrator.journal.events import Row, TrialRegraded
from orchestrator.journal.fold import Attempt

SHOWN_CHARACTERS = 8000
TITLES = {"prompt.txt": "Prompt", "stdout": "Standard output", "stderr": "Standard error"}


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


def trial_page(
    attempt: Attempt, live: bool, texts: Mapping[str, str], verdict: Verdict | None, omitted: Omissions | None
) -> Iterator[Block]:
    row = attempt.row
    yield Heading(f"Trial {attempt.trial.trial_id}: {standing(attempt, live)}" + (f" ({row.cause})" if row else ""))
    if row and row.detail:
        yield Verbatim(row.detail)
    fields = (row or attempt.trial).model_dump(exclude={"trial_id", "outcome", "cause", "detail", "state", "artifacts"})
    fields |= fields.pop("metering", None) or {}
    fields |= {f"vcs_calls.{name}": value for name, value in (fields.pop("vcs_calls", None) or {}).items()}
    yield Table(["field", "value"], [[name, str(value)] for name, value in fields.items() if value is not None])
    for name, title in TITLES.items():
        if text := texts.get(name):
            yield Heading(title)
            if len(text) > SHOWN_CHARACTERS:
                half = SHOWN_CHARACTERS // 2
                text = f"{text[:half]}\n[the rest is in trials/{attempt.trial.trial_id}/{name}]\n{text[-half:]}"
            yield Verbatim(text)
    if verdict:
        yield Heading("Checks")
        rows = [[c.name, c.aspect, c.cause or "passed", c.detail] for c in verdict.checks]
        yield Table(["check", "aspect", "result", "detail"], rows)
        for check in (check for check in verdict.checks if check.differences):
            yield Heading(f"Expected against actual: {check.name}")
            yield Table(
                ["path", "expected", "actual"],
                [[d.path, brief(d.expected), brief(d.actual)] for d in check.differences],
            )
            yield from (Verbatim(f"{d.path}\n{d.diff}") for d in check.differences[:3] if d.diff)
    if row and attempt.regrades:
        yield Heading("Regraded")
        yield from regrade_page((row, each) for each in attempt.regrades)
    if omitted and omitted.count:
        yield f"The archived state leaves out {omitted.count} special, unreadable or oversized paths:"
        yield Verbatim("\n".join(omitted.examples))
