"""The manifest: what a user asks for."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from orchestrator.plan.records import Record

MAX_TRIALS = 10_000
OAK_VERSION = "0.109.0"  # the newest published release that has `oak serve` with merge

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$", max_length=64)]
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=30_000)]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Seconds = Annotated[float, Field(gt=0, le=366 * 86_400)]
Megabytes = Annotated[int, Field(ge=1, le=1 << 20)]
Subject = Annotated[Literal["git", "oak"], AnyCase]
Level = Annotated[Literal["none", "cheatsheet", "full"], AnyCase]


class Settings(Record, validate_default=True):
    """A default hashes as it would had the user written it out."""


class Limits(Settings):
    memory_mb: int = Field(2048, ge=32, le=1 << 20)
    cpus: float = Field(2, ge=0.01, le=1024)
    pids: int = Field(512, ge=8, le=1 << 20)
    workspace_mb: Megabytes = 1024
    scratch_mb: Megabytes = 512  # each of HOME and /tmp
    output_mb: float = Field(8, gt=0, le=1024)  # each of standard output and standard error
    setup_seconds: Seconds = 120
    evaluation_seconds: Seconds = 300


class Environment(Record):
    """Where a task or an agent gets its image from. With neither, it is the default base."""

    image: Text | None = None
    dockerfile: Text | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.image and self.dockerfile:
            raise ValueError("give image or dockerfile, not both")
        return self


class Agent(Environment):
    kind: Annotated[Name, AnyCase]
    name: Name | None = None
    model: Text | None = None
    command: list[Text] | None = Field(None, min_length=1)
    after: Text | None = None
    env: dict[Variable, Text] = {}
    files: Text | None = None


class Oak(Record):
    version: Annotated[str, StringConstraints(pattern=r"^\d+\.\d+\.\d+[\w.+-]*$")] = OAK_VERSION
    binary: Text | None = None


class Manifest(Settings):
    workflows: list[Text] = Field(min_length=1)
    subjects: list[Subject] = Field(min_length=1)
    agents: list[Agent] = Field(min_length=1)
    seed: int = Field(0, ge=0, lt=1 << 32)
    repetitions: int = Field(1, ge=1)
    variants: list[Annotated[int, Field(ge=0)]] = Field([0], min_length=1)
    instruction_levels: list[Level] = Field(["cheatsheet"], min_length=1)
    faults: list[Annotated[Literal["none"], AnyCase]] = Field(["none"], min_length=1)
    compare: Annotated[Literal["subject", "agent"], AnyCase] = "subject"
    counted_attempt: Annotated[Literal["first", "first_judged", "last"], AnyCase] = "first"
    parallel: int = Field(1, ge=1, le=256)
    trial_timeout_seconds: Seconds = 120
    max_wall_seconds: Seconds = 3600
    max_trials: int = Field(100, ge=1, le=MAX_TRIALS)
    isolation_attested: bool = False
    runtime: Name | None = None
    limits: Limits = Limits()
    oak: Oak = Oak()

    @field_validator("variants", mode="before")
    @classmethod
    def _count_or_list(cls, value: Any) -> Any:
        return list(range(min(value, MAX_TRIALS + 1))) if isinstance(value, int) else value

    @field_validator("workflows", "subjects", "variants", "instruction_levels", "faults")
    @classmethod
    def _no_repeats(cls, values: list[Any]) -> list[Any]:
        value, count = Counter(values).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{value} is listed twice; use repetitions to repeat trials")
        return values

    @model_validator(mode="after")
    def _feasible(self) -> Self:
        size = self.repetitions * len(self.workflows) * len(self.subjects) * len(self.agents)
        size *= len(self.variants) * len(self.instruction_levels) * len(self.faults)
        if size > self.max_trials:
            remedy = "raise max_trials" if size <= MAX_TRIALS else f"split it, as a plan holds {MAX_TRIALS}"
            raise ValueError(f"the schedule has {size} trials and max_trials is {self.max_trials}; {remedy}")
        if len(self.named_agents) < len(self.agents):
            raise ValueError("two agents have the same name; give each its own")
        if self.trial_timeout_seconds > self.max_wall_seconds:
            raise ValueError("no trial could start: raise max_wall_seconds above trial_timeout_seconds")
        return self

    @property
    def named_agents(self) -> dict[str, Agent]:
        """An agent with no name goes by its kind, numbered if several do."""
        unnamed = Counter(agent.kind for agent in self.agents if not agent.name)
        return {
            agent.name or (agent.kind if unnamed[agent.kind] == 1 else f"{agent.kind}-{number}"): agent
            for number, agent in enumerate(self.agents, 1)
        }

    @property
    def arms(self) -> list[str]:
        """What is compared. The first is the reference."""
        return list(self.subjects) if self.compare == "subject" else list(self.named_agents)
