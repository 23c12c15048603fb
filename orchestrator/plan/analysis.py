"""The manifest's [analysis] table, and what planning freezes beside it."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from orchestrator.plan.fields import AnyCase, Name, Seconds, Settings, Text
from orchestrator.plan.records import Record

RATIO_LIMIT = 10  # a pair's ratio counts as at most this, and at least its inverse

Margin = Annotated[float, Field(ge=0.001, le=0.5)]
Ratio = Annotated[float, Field(gt=1 / RATIO_LIMIT, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]


class Efficiency(Settings):
    """The estimands that are tested after the gates, each with the least gain that matters."""

    restricted_seconds: float | None = Field(None, ge=0)
    seconds_ratio: Ratio | None = None
    tokens_ratio: Ratio | None = None
    usd_ratio: Ratio | None = None


class Assumed(Settings):
    """The truth under which power is simulated. What is left out comes from the pilot, but never the effect."""

    difference: float = Field(0, ge=-0.5, le=0.5)
    ratio: Ratio | None = None
    success: Rate | None = None
    preserved: Rate | None = None
    missing: float | None = Field(None, ge=0, lt=1)
    spread: float | None = Field(None, ge=0, le=5)
    seconds: Seconds | None = None
    usd: float | None = Field(None, ge=0)


class Analysis(Settings):
    scope: Annotated[Literal["these_tasks", "tasks_like_these"], AnyCase]
    margin: Margin
    preservation_margin: Margin | None = None
    efficiency: Efficiency = Efficiency()
    alpha: float = Field(0.025, ge=0.0001, le=0.05)
    multiplicity: Annotated[Literal["holm", "benjamini_hochberg"], AnyCase] = "holm"
    cluster: Annotated[Literal["workflow", "variant"], AnyCase] = "workflow"
    families: dict[Name, list[Annotated[Text, AnyCase]]] = {}
    # Both are settled before the agent starts, so leaving a pair out cannot depend on what it did.
    exclusions: list[Annotated[Literal["setup_failed", "not_applicable"], AnyCase]] = []
    retries: int = Field(0, ge=0)
    stopping: Annotated[Literal["fixed", "early"], AnyCase] = "fixed"
    replicate_above: float = Field(0.01, ge=0, le=1)
    replicates: Text | None = None
    pilot: Text | None = None
    power: float = Field(0.8, ge=0.8, le=0.99)
    assume: Assumed = Assumed()

    @model_validator(mode="after")
    def _one_clustering(self) -> Self:
        if (self.families or self.cluster == "variant") and not self.clustered:
            raise ValueError('on these_tasks the pairs are the units; take out cluster and families, or change "scope"')
        if self.families and self.cluster == "variant":
            raise ValueError('families group workflows; take them out, or cluster = "variant"')
        for name, count in Counter(name for members in self.families.values() for name in members).items():
            if count > 1:
                raise ValueError(f"{name} is listed twice in families; a workflow belongs to one")
        return self

    @property
    def clustered(self) -> bool:
        return self.scope == "tasks_like_these"

    @property
    def unit(self) -> str:
        """What is taken to be independent."""
        return "family" if self.families else self.cluster if self.clustered else "pair"

    @property
    def thresholds(self) -> dict[str, float]:
        """By estimand, in its own unit. The first two are the gates."""
        gates = {"success": -self.margin, "preserved": -(self.preservation_margin or self.margin)}
        named = self.efficiency.model_dump(exclude_none=True)
        return gates | {name: value if name.endswith("ratio") else 0 - value for name, value in named.items()}

    def family(self, workflow: str) -> str:
        return next(
            (f"family {name}" for name, members in self.families.items() if workflow.lower() in members), workflow
        )

    def round(self, workflow: str, variant: int, repetition: int) -> str | int:
        """The trials of a round are together a fair sample of the scope, so results may be looked at after each."""
        if not self.clustered:
            return repetition
        return variant if self.cluster == "variant" else self.family(workflow)


class Earlier(Record):
    """Another campaign, as it stood when this one was planned."""

    plan_sha256: str
    journal_head: str
    live: bool
    tasks: list[str]  # every name under which one of its tasks could be recognised
    ran: list[str] = []  # its subjects, and the models that answered live
    confirmed: list[str] = []


class Design(Record):
    code_sha256: str
    pilot: Earlier | None = None
    original: Earlier | None = None  # which this campaign replicates
    power: float | None = None  # the lower Monte Carlo limit, for this schedule
