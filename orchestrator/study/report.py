"""From participants' journals to a study's results. Pure. The unit is the participant, never the task."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from orchestrator.analysis.status import standing
from orchestrator.journal.causes import JUDGED
from orchestrator.journal.events import HelpReported, PlaceTaken, WorkloadRated
from orchestrator.journal.row import Row
from orchestrator.study.crossover import Effect, crossover
from orchestrator.study.folder import Participant
from orchestrator.study.protocol import ORDERS, SCALES, Protocol

Values = Sequence[float | None]  # of one measure in one period: one for each task, or for each scale


@dataclass(frozen=True)
class Measure:
    name: str
    primary: bool
    means: dict[str, float | None]  # by subject, over the participants in `effect`
    effect: Effect
    bounds: tuple[float, float] | None  # of the estimate over all who enrolled, whatever the missing values are
    strata: dict[str, Effect]


@dataclass(frozen=True)
class Report:
    study_sha256: str
    mode: str
    human: bool
    claim_eligible: bool
    counts: dict[str, int]
    allocation: dict[str, list[int]]  # by stratum and sequence, without those who withdrew
    outcomes: dict[str, dict[str, int]]  # of scored tasks, by subject
    measures: list[Measure]
    participants: list[dict[str, object]]


def ceilings(protocol: Protocol) -> dict[str, float | None]:
    """Every measure, with its largest value. The smallest is 0."""
    of_tasks = {"success": 1, "time": protocol.task_timeout_seconds, "workload": 100, "preservation": 1}
    return {**of_tasks, "outside_help": None, "built_in_help": None, **dict.fromkeys(SCALES, 100)}


def observe(participant: Participant, subject: str, limit: float) -> dict[str, Values]:
    """A task that was not judged is missing. One that did not succeed takes the whole time limit."""
    scored = [attempt.row for attempt in participant.attempts(subject) if attempt.trial.split != "practice"]
    rows = [row if row and row.outcome in JUDGED else None for row in scored]
    helped = {event.trial_id: event.times for event in participant.events(HelpReported)}
    ratings = next((event.ratings for event in participant.events(WorkloadRated) if event.subject == subject), {})

    def of_tasks(read: Callable[[Row], float | None]) -> Values:
        return [read(row) if row else None for row in rows]

    return {
        "success": of_tasks(lambda row: row.outcome == "success"),
        "time": of_tasks(lambda row: row.agent_seconds if row.outcome == "success" else limit),
        "workload": [ratings.get(scale) for scale in SCALES],
        "preservation": of_tasks(lambda row: row.preserved),
        "outside_help": of_tasks(lambda row: helped.get(row.trial_id)),
        "built_in_help": of_tasks(lambda row: row.vcs_calls.help if row.vcs_calls else None),
        **{scale: [ratings.get(scale)] for scale in SCALES},
    }


def mean(values: Values) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known and len(known) == len(values) else None


def measure(name: str, protocol: Protocol, periods: Mapping[PlaceTaken, Sequence[Values]]) -> Measure:
    """`periods` has each place's values under the reference, and under the candidate."""
    means = ((place, mean(reference), mean(candidate)) for place, (reference, candidate) in periods.items())
    whole = {place: (a, b) for place, a, b in means if a is not None and b is not None}

    def effect(*strata: str) -> Effect:
        return crossover([(ORDERS[p.sequence], b - a) for p, (a, b) in whole.items() if p.stratum in strata])

    def imputed(reference: float, candidate: float) -> float | None:
        def fill(values: Values, unknown: float) -> float:
            return fmean(unknown if value is None else value for value in values)

        filled = [(ORDERS[p.sequence], fill(b, candidate) - fill(a, reference)) for p, (a, b) in periods.items()]
        return crossover(filled).estimate

    top = ceilings(protocol)[name]
    low, high = (imputed(top, 0), imputed(0, top)) if top else (None, None)
    return Measure(
        name=name,
        primary=name == protocol.primary,
        means={subject: mean([pair[i] for pair in whole.values()]) for i, subject in enumerate(protocol.subjects)},
        effect=effect(*protocol.strata),
        bounds=None if low is None or high is None else (low, high),
        strata={stratum: effect(stratum) for stratum in protocol.strata},
    )


def report(sha256: str, protocol: Protocol, places: Sequence[PlaceTaken], people: Sequence[Participant]) -> Report:
    """`places` includes those who withdrew. Of them only the order is known, and only the bounds use it."""
    subjects, limit = protocol.subjects, protocol.task_timeout_seconds
    seen = {each.place: [observe(each, subject, limit) for subject in subjects] for each in people}
    measures = [
        measure(
            name, protocol, {p: [values[name] for values in seen[p]] if p in seen else [[None]] * 2 for p in places}
        )
        for name in ceilings(protocol)
    ]
    taken, done = Counter((place.stratum, place.sequence) for place in seen), sum(each.finished for each in people)
    scored = [attempt for each in people for attempt in each.state.counted() if attempt.trial.split != "practice"]
    return Report(
        study_sha256=sha256,
        mode=protocol.mode,
        human=protocol.mode == "real",
        claim_eligible=False,
        counts={
            "planned": protocol.participants,
            "enrolled": len(places),
            "finished": done,
            "unfinished": len(people) - done,
            "withdrawn": len(places) - len(people),
        },
        allocation={stratum: [taken[stratum, number] for number in range(len(ORDERS))] for stratum in protocol.strata},
        outcomes={s: dict(Counter(standing(a, False) for a in scored if a.trial.subject == s)) for s in subjects},
        measures=sorted(measures, key=lambda each: not each.primary),
        participants=[
            {
                **place.model_dump(include={"place", "stratum", "sequence"}),
                **{s: {name: mean(v) for name, v in values.items()} for s, values in zip(subjects, pair, strict=True)},
            }
            for place, pair in seen.items()
        ],
    )
