"""All that a trial is given: a serialisable specification, and a narrow way back to the controller."""

from typing import Protocol, Self

from orchestrator.journal.events import Event
from orchestrator.plan.manifest import Agent, Limits, Network
from orchestrator.plan.plan import Fixture, FrozenSubject, Plan
from orchestrator.plan.records import Record
from orchestrator.plan.schedule import Trial
from orchestrator.sandbox.link import Stream
from orchestrator.sandbox.policy import Policy, Role
from orchestrator.sandbox.workspace import Layout
from orchestrator.tasks.states import Store

STOP_SECONDS = 30


class Controller(Store, Protocol):
    async def append(self, trial_id: str, artifact: str, data: bytes) -> None: ...
    def note(self, event: Event) -> None: ...


class Person(Protocol):
    """Someone at a terminal, who takes the agent's place."""

    def size(self) -> str: ...
    def type_into(self, process: Stream) -> None: ...
    async def show(self, data: bytes) -> None: ...


class TrialSpec(Record):
    trial: Trial
    agent: Agent
    subject: FrozenSubject
    fixture: Fixture
    image: str
    evaluator_image: str
    limits: Limits
    runtime: str | None
    timeout_seconds: float
    network: Network = Network()

    @classmethod
    def of(cls, plan: Plan, trial: Trial) -> Self:
        return cls(
            trial=trial,
            agent=plan.manifest.named_agents[trial.agent],
            subject=plan.subjects[trial.subject],
            fixture=plan.fixture(trial),
            image=plan.image(trial),
            evaluator_image=plan.evaluator_image,
            limits=plan.limits[trial.workflow],
            runtime=plan.manifest.runtime,
            timeout_seconds=plan.manifest.trial_timeout_seconds,
            network=plan.manifest.network,
        )

    @property
    def layout(self) -> Layout:
        """The containers' lifetime is the sum of the phases' deadlines: the trial's hard end-to-end limit."""
        phases = self.limits.setup_seconds + self.timeout_seconds + self.limits.evaluation_seconds
        images: dict[Role, str] = {"evaluator": self.evaluator_image, "agent": self.image}
        if remote := self.fixture.remote:
            images["server"] = self.fixture.image or self.image
            images |= {"recipient": self.image} if remote.recipient else {}
        policy = Policy(self.limits, self.runtime, phases + (2 * len(images) - 2) * STOP_SECONDS)
        return Layout(self.trial.trial_id, policy, images)
