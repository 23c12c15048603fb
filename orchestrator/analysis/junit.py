"""A campaign as JUnit XML: a suite for each subject and agent, and a test case for each scheduled trial."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.analysis.document import harmless
from orchestrator.analysis.status import standing
from orchestrator.journal.causes import JUDGED
from orchestrator.journal.fold import Attempt, State
from orchestrator.plan.schedule import Trial

COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
NOT_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def text(value: str) -> str:
    return harmless(value).translate(NOT_XML)


def case_name(trial: Trial) -> str:
    """Unlike a trial's id, it survives an edit of the task, so that a CI service can follow its history."""
    return f"{trial.workflow}[{trial.condition.name}/{trial.fault}/v{trial.variant}/r{trial.repetition}]"


def add_case(suite: Element, attempt: Attempt, chain: list[Attempt], live: bool) -> None:
    row, outcome = attempt.row, standing(attempt, live)
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=text(case_name(attempt.trial)))
    if row and row.trial_seconds is not None:
        case.set("time", f"{row.trial_seconds:.3f}")
    cause = row.cause if row else outcome
    if outcome == "skipped":
        SubElement(case, "skipped", message=cause)
    elif outcome != "success":  # a trial with no verdict is an error, so that half a campaign never looks green
        problem = SubElement(case, "failure" if outcome in JUDGED else "error", type=outcome, message=cause)
        problem.text = text(row.detail) if row else None
    # CI services obey markers in system-out, so nothing that an agent wrote goes there.
    SubElement(case, "system-out").text = "\n".join(f"trial {a.trial.trial_id}: {standing(a, live)}" for a in chain)


def junit(state: State, live: bool) -> str:
    suites: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in state.counted():
        suites[text(f"{attempt.trial.subject}.{attempt.trial.agent}")].append(attempt)
    root = Element("testsuites", name="trialyard")
    for name, attempts in sorted(suites.items()):
        suite = SubElement(root, "testsuite", name=name)
        for attempt in sorted(attempts, key=lambda each: case_name(each.trial)):
            add_case(suite, attempt, state.chain(attempt.trial.trial_id), live)
    for group in (root, *root):
        group.attrib |= {count: str(len(list(group.iter(tag)))) for count, tag in COUNTS.items()}
        group.set("time", f"{sum(float(case.get('time', 0)) for case in group.iter('testcase')):.3f}")
    indent(root)
    return str(tostring(root, encoding="us-ascii", xml_declaration=True), "ascii")
