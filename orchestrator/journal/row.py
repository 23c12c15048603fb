"""What is known of one attempt that has ended. A measurement that was not taken is None, never zero."""

from typing import Any, Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, model_validator

from orchestrator.journal.causes import CAUSES, Outcome
from orchestrator.plan.case import CaseResult
from orchestrator.plan.prices import Usage
from orchestrator.plan.records import Record
from orchestrator.plan.schedule import Trial


class Metering(Record):
    """What the gateway saw of one trial. `charged` counts against caps, and is no measurement."""

    requests: int
    measured: int
    refused: int
    unaccounted: int  # sent, and its usage never came
    observed: Usage | None
    charged_tokens: int
    charged_usd: float | None
    resolved_models: dict[str, list[str]]
    model_drift: bool
    cli_tokens: int | None
    cli_disagrees: bool | None
    settings: dict[str, str | None]  # of its first request


class Calls(Record):
    """What the shim in front of the VCS saw."""

    total: int
    help: int
    errors: int
    recoveries: int  # a command worked after it had failed
    outside_core: int
    verbs: dict[str, int]
    truncated: bool


class Traffic(Record):
    """Between the agent and its server. Bytes are those of bodies, as they were on the wire."""

    requests: int
    bytes_up: int
    bytes_down: int
    server_crashes: int


class Row(Trial):
    retry_of: str | None = None
    outcome: Outcome
    cause: str
    detail: str = ""
    completed: bool | None = None
    preserved: bool | None = None
    exactly_once: bool | None = None
    idempotent_retry: bool | None = None
    unpublished_preserved: bool | None = None
    fault_fired: bool | None = None
    traffic: Traffic | None = None
    exit_code: int | None = None
    signal: int | None = None
    oom_killed: bool | None = None
    timeout_seconds: float | None = None
    agent_seconds: NonNegativeFloat | None = None
    trial_seconds: NonNegativeFloat | None = None
    timing: Literal["exclusive", "contended"] | None = None
    storage: Literal["tmpfs"] | None = None
    tokens: NonNegativeInt | None = None
    token_source: str | None = None
    turns: NonNegativeInt | None = None
    tool_calls: NonNegativeInt | None = None
    usd: NonNegativeFloat | None = None
    live: bool = False  # a model answered, and no reply was scripted
    metering: Metering | None = None
    vcs_calls: Calls | None = None
    case: CaseResult | None = None
    agent_version: str | None = None
    sitting: int | None = None
    host: str | None = None
    node: str | None = None  # of a cluster
    load: NonNegativeFloat | None = None
    image_cache: Literal["cold", "warm"] | None = None
    output_bytes: NonNegativeInt | None = None
    output_truncated: bool | None = None
    state: str | None = None  # the final workspace, in the blob store
    artifacts: dict[str, str] = {}  # SHA-256 of each file in the trial's folder

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cause not in CAUSES or CAUSES[self.cause].outcome != self.outcome:
            raise ValueError(f"cause {self.cause} does not give outcome {self.outcome}")
        if self.outcome == "success" and not (self.completed and self.preserved):
            raise ValueError("a success must be both completed and preserved")
        if self.outcome == "success" and self.fault != "none" and not self.fault_fired:
            raise ValueError("a trial cannot have survived a fault that never fired")
        return self

    @classmethod
    def of(cls, trial: Trial, cause: str, **fields: Any) -> Self:
        outcome = CAUSES[cause].outcome if cause in CAUSES else None
        return cls.model_validate({**dict(trial), "cause": cause, "outcome": outcome, **fields})
