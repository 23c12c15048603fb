"""What a study declares before anyone enrols, and the orders in which its participants work."""

import secrets
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from orchestrator.plan.fields import AnyCase, Name, Text
from orchestrator.plan.manifest import Environment, Level, Limits, Oak, Subject
from orchestrator.plan.records import Record

Mode = Annotated[Literal["real", "rehearsal"], AnyCase]
PLACEHOLDER = "FILL IN"
# The NASA Task Load Index (Hart and Staveland, 1988). Raw TLX is the mean of its six scales.
USUAL = "0 is very low, 100 is very high"
SCALES = {
    "mental_demand": f"How much thinking, deciding, remembering and searching did the tasks take? {USUAL}",
    "physical_demand": f"How much physical activity did they take? {USUAL}",
    "temporal_demand": f"How much time pressure did you feel? {USUAL}",
    "performance": "How well did you do what was asked? Mind the direction: 0 is perfect, 100 is failure",
    "effort": f"How hard did you have to work to do as well as you did? {USUAL}",
    "frustration": f"How discouraged, irritated or stressed were you? {USUAL}",
}


def stated(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


Stated = Annotated[Text, AfterValidator(stated)]
Tasks = Annotated[list[Text], Field(min_length=1, max_length=50)]


class Protocol(Environment):
    mode: Mode
    title: Stated
    consent: Stated  # a file
    help: Stated
    strata: dict[Annotated[Name, AnyCase], Stated] = Field(min_length=1)
    participants: int = Field(ge=4, le=10_000)
    task_sets: list[Tasks] = Field(min_length=2, max_length=2)
    primary: Annotated[Literal["success", "time", "workload"], AnyCase]
    approval: Stated | None = None
    subjects: list[Subject] = Field(["git", "oak"], min_length=2, max_length=2)
    practice: list[Text] = Field([], max_length=50)
    packages: list[Text] = []
    training: dict[Subject, Text] = {}  # files
    instruction_level: Level = "cheatsheet"
    task_timeout_seconds: float = Field(900, gt=0, le=86_400)
    seed: int = Field(0, ge=0, lt=1 << 32)
    parallel: int = Field(1, ge=1, le=256)
    runtime: Name | None = None
    limits: Limits = Limits()
    oak: Oak = Oak()

    @field_validator("strata", "training", mode="before")
    @classmethod
    def _distinct(cls, table: object) -> object:
        if isinstance(table, dict) and len({name.strip().lower() for name in table}) < len(table):
            raise ValueError("two names differ only in letter case; rename or remove one")
        return table

    @model_validator(mode="after")
    def _fair(self) -> Self:
        if self.mode == "real" and not self.approval:
            raise ValueError("a real study needs `approval`: who approved it, or why it needs no approval")
        if self.packages and (self.image or self.dockerfile):
            raise ValueError("give packages, image or dockerfile, and only one of them")
        if "stop" in self.strata:
            raise ValueError("a stratum cannot be called stop, which participants type to leave; rename it")
        if len(set(self.subjects)) < 2:
            raise ValueError("subjects must be two different ones")
        if len(self.task_sets[0]) != len(self.task_sets[1]):
            raise ValueError("the task sets differ in length; give both the same number of tasks")
        if any(len(set(tasks)) < len(tasks) for tasks in (*self.task_sets, self.practice)):
            raise ValueError("a task is listed twice in one set; remove one")
        if shown := set(self.practice) & {*self.task_sets[0], *self.task_sets[1]}:
            raise ValueError(f"{min(shown)} is both practised and scored; practise on another task")
        if self.training and set(self.training) != set(self.subjects):
            raise ValueError("training names a file for one subject only; give one for each, or none")
        return self


class Design(Record):
    """The protocol, frozen with the texts and the tasks that it names."""

    format: Literal[1] = 1
    protocol: Protocol
    consent: str
    training: dict[str, str]
    task_names: dict[str, str]  # by what the protocol calls them
    plan_sha256: str  # of the fixtures and images that all participants share


class Order(NamedTuple):
    """Which subject comes first, and which task set. Its index in ORDERS is a participant's sequence."""

    subject: int
    task_set: int

    def periods(self, protocol: Protocol) -> list[tuple[str, int]]:
        return [(protocol.subjects[self.subject ^ period], self.task_set ^ period) for period in (0, 1)]

    def describe(self, protocol: Protocol) -> str:
        return ", then ".join(f"{subject} on set {tasks + 1}" for subject, tasks in self.periods(protocol))


ORDERS = [Order(subject, task_set) for subject in (0, 1) for task_set in (0, 1)]


def allocate(taken: Sequence[int]) -> int:
    """Given the sequences in a stratum, one of the rarest. It is drawn now, so that no file foretells it."""
    firsts = [ORDERS[sequence].subject for sequence in taken]
    use = [(taken.count(sequence), firsts.count(order.subject)) for sequence, order in enumerate(ORDERS)]
    return secrets.choice([sequence for sequence, count in enumerate(use) if count == min(use)])
