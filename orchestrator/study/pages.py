"""What a study shows to participants, to its facilitator and to readers."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from orchestrator.analysis.document import Block, Estimate, Forest, Heading, Table, Verbatim
from orchestrator.study.protocol import ORDERS, SCALES, Design, Protocol

if TYPE_CHECKING:
    from orchestrator.study.report import Report

KEPT = (
    "What is recorded: a random code, your experience group, all that the terminal shows during a task (so do not "
    "type your name), the files that you leave, when you worked and for how long, and your answers. You are not asked "
    "who you are."
)
ERASED = (
    "You can stop at any time, and keep or withdraw your data. Withdrawing needs your code, and erases all of that "
    "from the study's folder except this: the number of your place, your group, the order that you were given, and the "
    "days on which you enrolled and withdrew. It does not reach copies or reports that were made before."
)
UNITS = {"success": "share of tasks", "time": "s a task", "workload": "Raw TLX", "preservation": "share of tasks"}
UNITS |= {"outside_help": "times a task", "built_in_help": "calls a task", **dict.fromkeys(SCALES, "TLX scale")}


def label(protocol: Protocol) -> str:
    return "" if protocol.mode == "real" else "REHEARSAL, not human data. "


def title(protocol: Protocol) -> Heading:
    return Heading(label(protocol) + protocol.title)


def consent_page(design: Design) -> list[Block]:
    return [title(design.protocol), Verbatim(design.consent), KEPT, ERASED]


def rules_page(protocol: Protocol) -> list[Block]:
    return [
        title(protocol),
        f"Each task opens a shell and shows its instructions. Its {protocol.task_timeout_seconds:g} seconds start "
        "then, and it is offered once. Type exit to hand in your work before they are over. Between tasks there is no "
        "clock: answer stop to any question, and go on later if you wish.",
        f"Help that you may use: {protocol.help}",
    ]


def protocol_page(design: Design, sha256: str) -> Iterator[Block]:
    protocol, (reference, candidate) = design.protocol, design.protocol.subjects
    sets = [("Practice, not scored", protocol.practice), *zip(("Set 1", "Set 2"), protocol.task_sets, strict=True)]
    yield title(protocol)
    yield f"Study {sha256[:16]}. Approval: {protocol.approval or 'none is declared'}."
    yield (
        f"A two-period crossover of {candidate} against {reference}, for {protocol.participants} participants. "
        f"The primary measure is {protocol.primary}, and all others are exploratory. Each is analysed by a t interval "
        "on one contrast a participant, adjusted for the period and the task set."
    )
    yield Table(["Stratum", "Experience"], list(protocol.strata.items()))
    yield "Each participant draws one of the sequences that are rarest in their stratum."
    yield Table(["Sequence", "Order"], [[str(n), order.describe(protocol)] for n, order in enumerate(ORDERS)])
    yield Table(["Tasks", "In order"], [[n, ", ".join(design.task_names[t] for t in ts) or "none"] for n, ts in sets])
    yield Heading("Rules")
    yield from rules_page(protocol)[1:]
    yield f"The instruction level is {protocol.instruction_level}."
    yield Heading("Consent")
    yield from consent_page(design)[1:]
    for subject, text in design.training.items():
        yield Heading(f"Training for {subject}")
        yield Verbatim(text) if text else "None."
    yield Heading("Workload, after each period")
    yield Table(["Scale", "Question"], list(SCALES.items()))


def status_page(protocol: Protocol, places: Sequence[dict[str, Any]]) -> Iterator[Block]:
    yield title(protocol)
    header = ["place", "code", "stratum", "sequence", "tasks_begun", "standing"]
    rows = [["-" if place[key] is None else str(place[key]) for key in header] for place in places]
    yield Table([key.replace("_", " ").capitalize() for key in header], rows) if rows else "Nobody has enrolled."


def figure(value: float | None, sign: str = "") -> str:
    return "unknown" if value is None else f"{value:{sign}.2f}"


def span(limits: tuple[float, float] | None) -> str:
    return " to ".join(figure(limit, "+") for limit in limits) if limits else "none"


def report_page(protocol: Protocol, report: "Report") -> Iterator[Block]:
    (reference, candidate), counts, primary = protocol.subjects, report.counts, report.measures[0]
    who = "participants" if report.human else "stand-ins"
    yield title(protocol)
    if not report.human:
        yield "This tests the procedure. A script may have typed all of it, and it says nothing about people."
    yield (
        f"{label(protocol)}Primary measure, {primary.name} ({UNITS[primary.name]}), {candidate} minus {reference}: "
        f"{figure(primary.effect.estimate, '+')}. 95% interval: {span(primary.effect.interval)}. From "
        f"{primary.effect.participants} {who}, on these tasks."
    )
    if primary.effect.estimate is None:
        yield f"An estimate needs two {who} who began with the same task set and with different subjects."
    if counts["finished"] != counts["planned"]:
        yield (
            f"{counts['finished']} {who} have finished, and {counts['planned']} were planned. The interval does not "
            "allow for choosing when to stop."
        )
    yield Table([name.capitalize() for name in counts], [[str(count) for count in counts.values()]])
    yield Heading(f"{label(protocol)}Differences, {candidate} minus {reference}")
    yield Table(
        ["Measure", who.capitalize(), reference, candidate, "Adjusted difference", "95% interval", "Bounds"],
        [
            [
                f"{each.name} ({UNITS[each.name]})",
                str(each.effect.participants),
                *map(figure, each.means.values()),
                figure(each.effect.estimate, "+"),
                span(each.effect.interval),
                span(each.bounds),
            ]
            for each in report.measures
        ],
    )
    yield (
        "All but the first are exploratory, and not corrected for their number. A task that did not succeed counts as "
        "the whole time limit. Lower workload is better on every scale. A difference uses those with every value of "
        "its measure. Its bounds cover all who enrolled, withdrawals too, with each missing value at its worst and at "
        "its best. Data that does not vary gives no interval, and is no evidence that the subjects are alike."
    )
    yield Heading(f"{label(protocol)}Strata, exploratory")
    yield Forest(
        f"{label(protocol)}{who.capitalize()}",
        f"{primary.name}, {candidate} minus {reference} (95% interval)",
        [
            Estimate(
                f"{name}: {e.participants}", e.estimate, e.interval, f"{figure(e.estimate, '+')} ({span(e.interval)})"
            )
            for name, e in (("All strata", primary.effect), *primary.strata.items())
        ],
    )
    yield Table(
        ["Sequence", *report.allocation],
        [
            [order.describe(protocol), *(str(c[n]) for c in report.allocation.values())]
            for n, order in enumerate(ORDERS)
        ],
    )
    yield Heading(f"{label(protocol)}Scored tasks")
    names = sorted({name for outcomes in report.outcomes.values() for name in outcomes})
    yield Table(
        ["Subject", *names], [[s, *(str(seen.get(n, 0)) for n in names)] for s, seen in report.outcomes.items()]
    )
    yield f"Study {report.study_sha256[:16]}. No model's result is in this report. claim_eligible: false."
