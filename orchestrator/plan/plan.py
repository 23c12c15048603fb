"""The frozen plan: all that a trial needs, named by hash."""

import json
from typing import Literal

from pydantic import ValidationError

from orchestrator.errors import Refusal
from orchestrator.plan.analysis import Design
from orchestrator.plan.case import Terms
from orchestrator.plan.manifest import Limits, Manifest
from orchestrator.plan.prices import Price
from orchestrator.plan.records import Record, digest
from orchestrator.plan.schedule import Trial

FORMAT = 1
Transfer = Literal["upload", "download"]


class Remote(Record):
    """What the controller knows of a task that has a server."""

    branch: str  # where the work must be published
    strikes: Transfer  # which transfer faults strike
    recipient: dict[str, str] = {}  # the prompts of a second container's agent, if the work is handed off


class Fixture(Record):
    """One variant of one task under one VCS. Hashes name blobs in the campaign's store."""

    state: str
    contract: str
    solution: str
    prompts: dict[str, str]  # by the name of a condition
    facts: dict[str, str]
    vcs_version: str
    vcs_sha256: str
    case: Terms | None = None  # if the task is an Arena case
    image: str | None = None  # the task's own, with no agent in it: for its test and its qualification
    alternative: str | None = None  # a second correct solution
    editing: dict[str, str] = {}  # the contract and solution that the editing-only control has instead
    remote: Remote | None = None


class FrozenSubject(Record):
    verbs: str
    env: dict[str, str]
    core: list[str] = []  # its commands that have an equivalent in the other subject
    remote_core: list[str] = []  # and those that count too where there is a server
    serve: list[str] = []  # the command that runs its server


class Provenance(Record):
    created_at: str
    trialyard: str
    python: str
    platform: str
    engine: dict[str, str]
    manifest_path: str
    measurement_lock: str


class Plan(Record):
    format: Literal[1] = 1
    manifest: Manifest
    sources: dict[str, str]  # digests of everything that gives the plan its meaning
    provenance: Provenance
    subjects: dict[str, FrozenSubject]
    limits: dict[str, Limits]  # by workflow
    evaluator_image: str
    images: dict[str, str]
    fixtures: dict[str, Fixture]
    schedule: list[Trial]
    prices: dict[str, Price] = {}  # by provider and model
    ca_bundles: dict[str, str] = {}  # blobs, by provider
    agent_versions: dict[str, str] = {}
    gaps: dict[str, str] = {}  # by workflow and subject: why it cannot be done, and so has no fixture
    design: Design | None = None  # if the manifest has an analysis
    study: Literal["real", "rehearsal"] | None = None  # set for one participant's tasks, and by no manifest

    @property
    def image_ids(self) -> set[str]:
        """Every image that a trial can need, and so all that a cluster's nodes are sent."""
        own = (fixture.image for fixture in self.fixtures.values() if fixture.image)
        return {self.evaluator_image, *self.images.values(), *own}

    def image(self, trial: Trial) -> str:
        return self.images[key(trial.workflow, trial.subject, trial.agent)]

    def gap(self, trial: Trial) -> str | None:
        """Why a trial cannot be run. It stays in the schedule and the report, as skipped."""
        if reason := self.gaps.get(key(trial.workflow, trial.subject)):
            return reason
        if trial.fault != "none" and not self.fixture(trial).remote:
            return "faults strike during a transfer, and this workflow has no server"
        return None

    def fixture(self, trial: Trial) -> Fixture:
        if reason := self.gaps.get(key(trial.workflow, trial.subject)):
            raise Refusal(f"{trial.trial_id} has no fixture: {reason}")
        fixture = self.fixtures[key(trial.workflow, trial.subject, trial.variant)]
        return fixture.model_copy(update=fixture.editing) if trial.contract == "editing_only" else fixture


def key(*parts: object) -> str:
    return "/".join(map(str, parts))


def encode_plan(plan: Plan) -> bytes:
    data = plan.model_dump(mode="json")
    return json.dumps({"plan_sha256": digest(data), **data}, indent=1).encode() + b"\n"


def decode_plan(stored: bytes) -> tuple[Plan, str]:
    """The hash is of the data as stored, so fields that later releases add leave it alone."""
    try:
        data = dict(json.loads(stored))
        claimed = data.pop("plan_sha256", None)
        if claimed != digest(data):
            raise ValueError("it does not match its own hash")
        if data["format"] != FORMAT:
            raise Refusal(f"plan.json is in format {data['format']}; upgrade Trialyard to open it")
        return Plan.model_validate(data), claimed
    except ValidationError as error:
        raise Refusal(
            f"plan.json is from a newer Trialyard; upgrade to open it ({error.errors()[0]['loc']})"
        ) from error
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise Refusal(f"plan.json was changed after planning: {error}. Restore it, or plan a new campaign.") from error
