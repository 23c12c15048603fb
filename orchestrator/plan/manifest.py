"""The manifest: what a user asks for."""

from collections import Counter
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from orchestrator.plan.analysis import Analysis
from orchestrator.plan.fields import AnyCase, Megabytes, Name, Seconds, Settings, Text, Variable
from orchestrator.plan.providers import Budget, Provider
from orchestrator.plan.records import Record, suggest

MAX_TRIALS = 10_000
FIRST_HOLDOUT = 1_000_000  # so that no variant can be in both sets
OAK_VERSION = "0.109.0"  # the newest published release that has `oak serve` with merge

Subject = Annotated[Literal["git", "oak"], AnyCase]
Level = Annotated[Literal["none", "cheatsheet", "full"], AnyCase]
Context = Annotated[Literal["first_use", "trained", "warmed"], AnyCase]
Commands = Annotated[Literal["agent_default", "core_equivalent"], AnyCase]
Contract = Annotated[Literal["vcs", "editing_only"], AnyCase]
Fault = Annotated[
    Literal[
        "none",
        "before_request",
        "during_transfer",
        "before_acknowledgement",
        "local_interruption",
        "disk_full",
        "permission_denied",
        "repeated",
    ],
    AnyCase,
]
Variant = Annotated[int, Field(ge=0, lt=FIRST_HOLDOUT)]


class Condition(NamedTuple):
    """What decides a trial's prompt, besides its task."""

    instruction_level: str
    context: str = "first_use"
    commands: str = "agent_default"
    contract: str = "vcs"

    @property
    def name(self) -> str:
        return self.instruction_level if self == Condition(self.instruction_level) else "/".join(self)


class Limits(Settings):
    memory_mb: int = Field(2048, ge=32, le=1 << 20)
    cpus: float = Field(2, ge=0.01, le=1024)
    pids: int = Field(512, ge=8, le=1 << 20)
    workspace_mb: Megabytes = 1024
    scratch_mb: Megabytes = 512  # each of HOME and /tmp
    output_mb: float = Field(8, gt=0, le=1024)  # each of standard output and standard error
    setup_seconds: Seconds = 120
    evaluation_seconds: Seconds = 300


class Network(Settings):
    """Between an agent and its server, the same for every subject."""

    round_trip_ms: float = Field(0, ge=0, le=60_000)
    megabits_per_second: float | None = Field(None, ge=0.01)  # each way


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
    provider: Name | None = None
    model: Text | None = None
    other_models: list[Text] = []
    effort: Name | None = None
    command: list[Text] | None = Field(None, min_length=1)
    args: list[Text] = []
    after: Text | None = None
    env: dict[Variable, Text] = {}
    files: Text | None = None

    @model_validator(mode="after")
    def _names_its_model(self) -> Self:
        if self.provider and not self.model:
            raise ValueError("an agent with a provider needs an explicit `model`")
        if self.other_models and not self.provider:
            raise ValueError("other_models needs a `provider`")
        return self

    @property
    def models(self) -> list[str]:
        """What it may ask its provider for."""
        return [self.model, *self.other_models] if self.provider and self.model else []


class Oak(Record):
    version: Annotated[str, StringConstraints(pattern=r"^\d+\.\d+\.\d+[\w.+-]*$")] = OAK_VERSION
    binary: Text | None = None


class Manifest(Settings):
    workflows: list[Text] = Field(min_length=1)
    subjects: list[Subject] = Field(min_length=1)
    agents: list[Agent] = Field(min_length=1)
    seed: int = Field(0, ge=0, lt=1 << 32)
    repetitions: int = Field(1, ge=1)
    variants: list[Variant] = [0]
    holdout_variants: list[Variant] = []
    instruction_levels: list[Level] = Field(["cheatsheet"], min_length=1)
    contexts: list[Context] = Field(["first_use"], min_length=1)
    command_sets: list[Commands] = Field(["agent_default"], min_length=1)
    contracts: list[Contract] = Field(["vcs"], min_length=1)
    faults: list[Fault] = Field(["none"], min_length=1)
    compare: Annotated[Literal["subject", "agent"], AnyCase] = "subject"
    counted_attempt: Annotated[Literal["first", "first_judged", "last"], AnyCase] = "first"
    parallel: int = Field(1, ge=1, le=4096)
    trial_timeout_seconds: Seconds = 120
    max_wall_seconds: Seconds = 3600
    max_trials: int = Field(100, ge=1, le=MAX_TRIALS)
    isolation_attested: bool = False
    runtime: Name | None = None
    limits: Limits = Limits()
    network: Network = Network()
    oak: Oak = Oak()
    providers: dict[Name, Provider] = {}
    budget: Budget = Budget()
    analysis: Analysis | None = None

    @field_validator("variants", "holdout_variants", mode="before")
    @classmethod
    def _count_or_list(cls, value: Any) -> Any:
        return list(range(min(value, MAX_TRIALS + 1))) if isinstance(value, int) else value

    @field_validator(
        "workflows",
        "subjects",
        "variants",
        "holdout_variants",
        "faults",
        "instruction_levels",
        "contexts",
        "command_sets",
        "contracts",
    )
    @classmethod
    def _no_repeats(cls, values: list[Any]) -> list[Any]:
        if repeated := [value for value, count in Counter(values).items() if count > 1]:
            raise ValueError(f"{repeated[0]} is listed twice; use repetitions to repeat trials")
        return values

    @model_validator(mode="after")
    def _feasible(self) -> Self:
        size = self.repetitions * len(self.workflows) * len(self.subjects) * len(self.agents)
        size *= len(self.all_variants) * len(self.conditions) * len(self.faults)
        if not size:
            raise ValueError("there are no variants; give variants or holdout_variants a count of 1 or more")
        if size > MAX_TRIALS:
            raise ValueError(f"the schedule has more than the {MAX_TRIALS} trials that a plan holds; split it")
        if size > self.max_trials:
            raise ValueError(f"the schedule has {size} trials and max_trials is {self.max_trials}; raise max_trials")
        if len(self.named_agents) < len(self.agents):
            raise ValueError("two agents have the same name; give each its own")
        if self.trial_timeout_seconds > self.max_wall_seconds:
            raise ValueError("no trial could start: raise max_wall_seconds above trial_timeout_seconds")
        for name in (agent.provider for agent in self.agents):
            if name and name not in self.providers:
                hint = suggest(name, list(self.providers)) if self.providers else "add one"
                raise ValueError(f"there is no table [providers.{name}]; {hint}")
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
    def early_stopping(self) -> Analysis | None:
        """The analysis, if it may stop the campaign early."""
        return self.analysis if self.analysis and self.analysis.stopping == "early" else None

    @property
    def all_variants(self) -> list[int]:
        return [*self.variants, *(FIRST_HOLDOUT + number for number in self.holdout_variants)]

    @property
    def conditions(self) -> list[Condition]:
        """An agent that is only to edit is told nothing about the VCS, so that contract is one condition."""
        with_vcs = product(self.instruction_levels, self.contexts, self.command_sets) if "vcs" in self.contracts else ()
        editing = [Condition("none", contract="editing_only")] * ("editing_only" in self.contracts)
        return [*(Condition(*each) for each in with_vcs), *editing]

    @property
    def arms(self) -> list[str]:
        """What is compared. The first is the reference."""
        return list(self.subjects) if self.compare == "subject" else list(self.named_agents)
