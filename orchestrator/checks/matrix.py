"""The result of qualification, and its page. Pure."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from orchestrator.analysis.document import Block, Heading, Table, Verbatim
from orchestrator.journal.causes import CAUSES, JUDGED
from orchestrator.plan.records import Record

Result = Literal["held", "not_applicable", "false_pass", "false_fail", "wrong_reason", "inconclusive"]
AgentPath = Literal["mock", "command"]
FINE = ("held", "not_applicable")
MEANINGS = {
    "false_fail": "A false fail is a right solution that was rejected: mend it, or what fixture.py expects.",
    "false_pass": "A false pass is a wrong solution that was accepted: make the task's test stricter.",
}
NOT_SHOWN = (
    "Not shown: that a prompt is clear and does not give the answer away, or that hidden cases catch every wrong fix. "
    "Controls ran in each task's own image, with no agent's additions."
)


class Cell(Record):
    workflow: str
    subject: str
    variant: int
    control: str
    path: AgentPath | None = None
    expected: str | None = None
    cause: str | None = None  # None if no trial was run
    result: Result
    detail: str = ""
    diff: str = ""  # of a false fail
    cached: bool = False

    @property
    def untried(self) -> bool:
        return self.result == "inconclusive" and not self.cause


class Qualification(Record):
    held: bool
    digest: str  # of what was qualified, and of each result
    counts: dict[str, int]
    cells: list[Cell]
    left_out: dict[str, str] = {}  # why, by workflow and subject

    @property
    def problems(self) -> list[str]:
        return [
            f"{cell.workflow} ({cell.subject}, variant {cell.variant}), {cell.control} through {cell.path}: "
            f"{cell.result.replace('_', ' ')}; expected {cell.expected}, got {cell.cause}. {cell.detail}".strip()
            for cell in self.cells
            if cell.result not in FINE and not cell.untried
        ]


def classify(expected: str, row: dict[str, Any]) -> Result:
    """A control whose script broke off was not tried, whatever its verdict."""
    cause = row["cause"]
    if CAUSES[cause].outcome not in JUDGED:
        return "inconclusive"
    if expected == "verified" != cause:
        return "false_fail"
    if row["exit_code"] != 0:
        return "inconclusive"
    return "held" if cause == expected else "false_pass" if cause == "verified" else "wrong_reason"


def mark(cells: Sequence[Cell]) -> str:
    if bad := [cell for cell in cells if cell.result not in FINE]:
        return "?" if all(cell.untried for cell in bad) else "X"
    return "".join(sorted({cell.path[0] for cell in cells if cell.path}, reverse=True)) or "-"


def matrix_page(result: Qualification) -> Iterator[Block]:
    columns: dict[tuple[str, str], list[Cell]] = {}
    for cell in result.cells:
        columns.setdefault((cell.workflow, cell.subject), []).append(cell)
    yield Heading(f"Qualification {result.digest[:16]}: {'held' if result.held else 'did not hold'}")
    held = Counter(cell.expected == "verified" for cell in result.cells if cell.result == "held")
    yield f"Right solutions accepted: {held[True]}. Wrong ones rejected, each for its own reason: {held[False]}."
    rows = []
    for number, (names, cells) in enumerate(columns.items(), 1):
        counts = Counter(cell.result if cell.result in FINE else "other" for cell in cells)
        variants = len({cell.variant for cell in cells})
        source = "cache" if all(cell.cached for cell in cells) else "this run"
        rows.append([str(number), *names, str(variants), *(str(counts[name]) for name in (*FINE, "other")), source])
    yield Table(["column", "workflow", "subject", "variants", "held", "not applicable", "not held", "from"], rows)
    yield Table(
        ["control", *map(str, range(1, len(columns) + 1))],
        [
            [control, *(mark([cell for cell in cells if cell.control == control]) for cells in columns.values())]
            for control in dict.fromkeys(cell.control for cell in result.cells)
        ],
    )
    yield "m: held through the mock agent. c: held through a command agent. X: did not hold. -: does not apply."
    if any(cell.untried for cell in result.cells):
        yield "?: not tried, as solution.sh fails."
    if reasons := {(cell.control, cell.detail): None for cell in result.cells if cell.result == "not_applicable"}:
        yield Table(["control", "does not apply where"], list(reasons))
    if result.left_out:
        yield Table(["not qualified", "why"], list(result.left_out.items()))
    if result.held:
        yield NOT_SHOWN
        return
    yield Heading("What did not hold")
    yield Verbatim("\n".join(result.problems))
    yield from (Verbatim(diff, diff=True) for diff in dict.fromkeys(cell.diff for cell in result.cells) if diff)
    yield from (meaning for name, meaning in MEANINGS.items() if any(cell.result == name for cell in result.cells))
