"""Dated sweeps, and the reliability table that is made from them."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from orchestrator.analysis.document import Block, Heading, Table
from orchestrator.plan.fields import AnyCase
from orchestrator.plan.records import Record
from orchestrator.tasks.documents import read_record

MODES = {"live": "Live models", "fake": "Fake provider"}

Whole = BeforeValidator(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value)
Count = Annotated[int, Field(strict=True, ge=0), Whole]
Amount = Annotated[float, Field(strict=True, ge=0)] | None
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def day(value: object) -> datetime.date:
    try:
        return datetime.datetime.strptime(str(value).strip(), "%Y-%m-%d").date()
    except ValueError:
        raise ValueError("must be a date written YYYY-MM-DD") from None


class CaseCost(Record, extra="ignore"):
    """Other keys are dropped, so that a whole block of costs can be pasted."""

    case: Words
    run: Words | None = None
    estimated_usd: Amount
    reported_usd: Amount
    spent_usd: Amount
    cap_usd: Amount


class Sweep(Record):
    date: Annotated[datetime.date, BeforeValidator(day)]
    profile: Words
    master: Annotated[str, StringConstraints(pattern="^[0-9a-f]{7,64}$"), AnyCase]
    mode: Annotated[Literal["live", "fake"], AnyCase]
    runs: Count
    passed: Count
    false_completions: Count
    note: Words
    median_minutes: Amount = None
    prompts_hash: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")] | None = None
    case_costs: list[CaseCost] = []

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.passed + self.false_completions > self.runs:
            raise ValueError(f"passed and false_completions add up to more than its {self.runs} runs")
        if len(self.case_costs) > self.runs:
            raise ValueError(f"case_costs has more entries than its {self.runs} runs")
        return self


class Sweeps(Record):
    sweeps: list[Sweep]

    @model_validator(mode="before")
    @classmethod
    def _listed(cls, data: Any) -> Any:
        if not isinstance(data, list):
            raise ValueError("it must hold a list of sweeps, in square brackets")
        return {"sweeps": data}


def read_sweeps(path: Path) -> list[Sweep]:
    return read_record(path, Sweeps).sweeps


def dollars(usd: float | None, otherwise: str = "unknown") -> str:
    if usd is None:
        return otherwise
    return "under 0.0001" if 0 < usd < 0.0001 else f"{abs(usd):,.4f}"  # JSON has a negative zero


def median_spent(sweep: Sweep) -> str:
    known = [cost.spent_usd for cost in sweep.case_costs if cost.spent_usd is not None]
    return f"{dollars(median(known))} ({len(known)} of {sweep.runs} runs)" if known else "unknown"


def sweeps_table(sweeps: list[Sweep], short: bool) -> Table:
    rows = [
        {
            "Date": str(sweep.date),
            "Profile": sweep.profile,
            "Commit": sweep.master[:12],
            "Passed": f"{sweep.passed} of {sweep.runs}",
            "False completions": f"{sweep.false_completions} of {sweep.runs}",
            "Median minutes": "unknown" if sweep.median_minutes is None else f"{sweep.median_minutes:g}",
            "Median dollars": median_spent(sweep),
            "Prompts": (sweep.prompts_hash or "unknown")[:12],
            "Note": sweep.note,
        }
        for sweep in sweeps
    ]
    shown = {
        "Median dollars": any(sweep.case_costs for sweep in sweeps),
        "Prompts": not short and any(sweep.prompts_hash for sweep in sweeps),
        "Note": not short,
    }
    header = [name for name in rows[0] if shown.get(name, True)]
    return Table(header, [[row[name] for name in header] for row in rows])


def costs_table(sweeps: list[Sweep]) -> Table:
    return Table(
        ["Date", "Profile", "Commit", "Case", "Run", "Estimated", "Reported", "Spent", "Cap"],
        [
            [
                *(str(sweep.date), sweep.profile, sweep.master[:12], cost.case, cost.run or "unknown"),
                *map(dollars, (cost.estimated_usd, cost.reported_usd, cost.spent_usd)),
                dollars(cost.cap_usd, "no cap"),
            ]
            for sweep in sweeps
            for cost in sweep.case_costs
        ],
    )


def reliability_page(sweeps: list[Sweep]) -> Iterator[Block]:
    yield Heading("Reliability")
    yield "Made by trialyard arena table. Change the sweeps file, and not this page."
    for mode, title in MODES.items():
        if chosen := [sweep for sweep in sweeps if sweep.mode == mode]:
            yield Heading(title)
            yield sweeps_table(chosen, short=False)
            if (costs := costs_table(chosen)).rows:
                yield Heading(f"Cost per case: {title.lower()}")
                yield "In dollars. Unknown is not zero. Spent is the amount that was held against the cap."
                yield costs


def readme_page(sweeps: list[Sweep]) -> list[Block]:
    live = [sweep for sweep in sweeps if sweep.mode == "live"]
    return [sweeps_table(live, short=True) if live else "No live sweep is recorded."]
