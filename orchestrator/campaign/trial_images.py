"""Which image each trial gets: the task's, plus the agent's additions, the VCS and the supervisor."""

from itertools import product

from orchestrator.agents import find_kind
from orchestrator.campaign.sources import Sources, locate
from orchestrator.errors import Refusal
from orchestrator.plan.manifest import Agent
from orchestrator.plan.plan import key
from orchestrator.sandbox import recipes
from orchestrator.sandbox.images import Images
from orchestrator.sandbox.recipes import Base, Recipe
from orchestrator.tasks.load import Task


class TrialImages:
    def __init__(self, sources: Sources, images: Images) -> None:
        self._sources, self._images = sources, images
        oak = sources.manifest.oak
        binary = sources.locate(oak.binary) if oak.binary else None
        self._vcs: dict[str, Recipe] = {"git": recipes.git(), "oak": recipes.oak(oak.version, binary)}

    def evaluator(self) -> str:
        return self._images.for_trials(recipes.evaluator())

    def fixture(self, task: Task, subject: str) -> str:
        return self._images.for_trials(recipes.subject(self._task_base(task), self._vcs[subject]))

    def trials(self) -> dict[str, str]:
        """By the plan's key for a task, a subject and an agent."""
        tasks, manifest = self._sources.tasks.values(), self._sources.manifest
        return {
            key(task.name, subject, name): self.trial(task, subject, agent)
            for task, subject, (name, agent) in product(tasks, manifest.subjects, manifest.named_agents.items())
        }

    def trial(self, task: Task, subject: str, agent: Agent) -> str:
        base = self._agent_base(task, agent)
        if cli := find_kind(agent.kind).CLI:
            base = recipes.cli(base, agent.kind, cli.pins.encode(), cli.python, cli.check)
        recipe = recipes.subject(base, self._vcs[subject])
        return self._images.for_trials(
            recipes.agent(recipe, self._sources.locate(agent.files)) if agent.files else recipe
        )

    def _task_base(self, task: Task) -> Base:
        if task.settings.dockerfile:
            return recipes.custom(locate(task.folder, task.settings.dockerfile), recipes.base())
        return self._images.named(task.settings.image) if task.settings.image else recipes.base()

    def _agent_base(self, task: Task, agent: Agent) -> Base:
        base = chosen = self._task_base(task)
        if agent.dockerfile:
            chosen = recipes.custom(self._sources.locate(agent.dockerfile), base)
        elif agent.image:
            chosen = self._images.named(agent.image)
        if base is not recipes.base() and not self._images.builds_on(chosen, base):
            raise Refusal(
                f"task {task.name} brings its own image, and an agent's image would replace it. Give the "
                "agent `files`, or a dockerfile that begins with `ARG BASE` and `FROM $BASE`."
            )
        return chosen
