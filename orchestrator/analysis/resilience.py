"""What became of the trials that have a server, and what could not be tried. Its page is here too."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from oracles.records import INVARIANTS
from orchestrator.analysis.document import Block, Heading, Table
from orchestrator.analysis.wording import words
from orchestrator.journal.fold import State
from orchestrator.journal.row import Row

NOTE = (
    "A trial whose fault never fired says nothing of it. So survival and the three invariants, each shown as "
    "held/judged, are over the trials in which it did. Requests and bytes are means."
)


@dataclass(frozen=True)
class Resilience:
    workflow: str
    fault: str
    subject: str
    agent: str
    condition: str
    split: str
    finished: int
    fired: int | None  # None where no fault was planned
    survived: int
    invariants: dict[str, tuple[int, int]]  # held, and judged
    mean_requests: float | None
    mean_bytes: float | None


@dataclass(frozen=True)
class Gap:
    workflow: str
    subject: str
    reason: str
    trials: int


def resilience(state: State) -> list[Resilience]:
    plan, groups = state.plan, defaultdict(list)
    served = {name.partition("/")[0] for name, fixture in plan.fixtures.items() if fixture.remote}
    for row in (attempt.row for attempt in (state.counted() if served else ()) if attempt.started):
        if row and row.workflow in served:
            groups[row.workflow, row.fault, row.subject, row.agent, row.condition.name, row.split].append(row)
    return [describe(names, rows) for names, rows in sorted(groups.items())]


def describe(names: tuple[str, str, str, str, str, str], rows: list[Row]) -> Resilience:
    struck = [row for row in rows if row.fault == "none" or row.fault_fired]
    results = {name: [getattr(row, name) for row in struck] for name in INVARIANTS}
    traffic = [row.traffic for row in rows if row.traffic]
    return Resilience(
        *names,
        finished=len(rows),
        fired=None if rows[0].fault == "none" else len(struck),
        survived=sum(row.outcome == "success" for row in struck),
        invariants={name: (held.count(True), len(held) - held.count(None)) for name, held in results.items()},
        mean_requests=sum(each.requests for each in traffic) / len(traffic) if traffic else None,
        mean_bytes=sum(each.bytes_up + each.bytes_down for each in traffic) / len(traffic) if traffic else None,
    )


def coverage_gaps(state: State) -> list[Gap]:
    """From the plan, so that they show before anything has run."""
    plan = state.plan
    if not plan.gaps and plan.manifest.faults == ["none"]:
        return []
    counts = Counter((trial.workflow, trial.subject, gap) for trial in plan.schedule if (gap := plan.gap(trial)))
    return [Gap(*names, count) for names, count in sorted(counts.items())]


def resilience_page(results: list[Resilience]) -> Iterator[Block]:
    if results:
        names = ["workflow", "fault", "subject"]
        names += [
            name for name in ("agent", "condition", "split") if len({getattr(each, name) for each in results}) > 1
        ]
        yield Heading("Servers and faults")
        yield Table(
            [*names, "fired", "survived", *(words(name) for name in INVARIANTS), "requests", "bytes"],
            [
                [
                    *(getattr(each, name) for name in names),
                    "-" if each.fired is None else f"{each.fired}/{each.finished}",
                    f"{each.survived}/{each.finished if each.fired is None else each.fired}",
                    *(f"{held}/{judged}" for held, judged in each.invariants.values()),
                    *("unknown" if mean is None else f"{mean:,.0f}" for mean in (each.mean_requests, each.mean_bytes)),
                ]
                for each in results
            ],
        )
        yield NOTE


def gaps_page(gaps: list[Gap]) -> Iterator[Block]:
    if gaps:
        yield Heading("What could not be tried")
        rows = [[gap.workflow, gap.subject, str(gap.trials), gap.reason] for gap in gaps]
        yield Table(["workflow", "subject", "trials", "coverage gap"], rows)
