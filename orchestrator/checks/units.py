"""Turns one fixture of a plan into the trials that qualify it, and into the key of their results."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from oracles.records import Contract
from orchestrator.campaign.folder import Campaign
from orchestrator.checks.controls import CONTROLS, EDITING_ONLY, FOR_EVERY_VARIANT, GENERAL
from orchestrator.checks.matrix import AgentPath, Cell
from orchestrator.checks.remote_controls import REMOTE
from orchestrator.checks.targets import NotApplicable, Targets, tamper_function
from orchestrator.errors import Refusal
from orchestrator.plan.manifest import Agent, Network
from orchestrator.plan.records import digest
from orchestrator.plan.schedule import Trial
from orchestrator.sandbox.policy import BIN
from orchestrator.trial.spec import TrialSpec

PATHS: tuple[AgentPath, AgentPath] = ("mock", "command")
LEAST_SECONDS = 120  # controls share the machine, and a plan's timeout was chosen for its agents
SCRIPT = "script"  # stands where a solution's hash would


@dataclass(frozen=True, eq=False)
class Run:
    """One control through one path."""

    cell: Cell  # as it will be if it holds
    script: str | None  # None if the control does not apply


class Unit:
    """One variant of one workflow under one subject."""

    def __init__(self, campaign: Campaign, trial: Trial, whole: bool, both_paths: bool) -> None:
        self.trial, self.spec = trial, TrialSpec.of(campaign.plan, trial)
        fixture, read = self.spec.fixture, campaign.blobs.get
        if not fixture.image:
            raise Refusal("this campaign was planned by a release that had no qualification; plan a new one")
        self.image = fixture.image
        contract = Contract(**json.loads(read(fixture.contract)))
        alternative = fixture.alternative and read(fixture.alternative).decode()
        targets = Targets(contract, read(fixture.solution).decode(), alternative)
        self.runs = list(self._runs(targets, whole, both_paths))
        self.held = [run.cell for run in self.runs]
        self.key = digest(
            [
                campaign.plan.sources[f"task {trial.workflow}"],
                without_ids(contract),
                self.spec.model_dump(mode="json", include={"subject", "evaluator_image", "limits", "runtime"}),
                fixture.model_dump(include={"image", "vcs_sha256", "solution", "alternative"}),
                [cell.model_dump() for cell in self.held],
            ]
        )

    def _runs(self, targets: Targets, whole: bool, both_paths: bool) -> Iterator[Run]:
        names = self.trial.model_dump(include={"workflow", "subject", "variant"})
        turn = int(digest(self.trial.workflow), 16) + (self.trial.subject == "oak")
        controls = EDITING_ONLY if targets.contract.editing_only else REMOTE if targets.contract.remote else CONTROLS
        alternating = REMOTE.keys() - {"reference"} if targets.contract.remote else GENERAL
        names["workflow"] += " (editing only)" * targets.contract.editing_only
        for number, control in enumerate((name for name in controls if whole or name in FOR_EVERY_VARIANT), turn):
            try:
                cause, *lines = controls[control](targets)
            except NotApplicable as reason:
                yield Run(Cell(**names, control=control, result="not_applicable", detail=str(reason)), None)
                continue
            for path in PATHS if both_paths or (whole and control not in alternating) else [PATHS[number % 2]]:
                cell = Cell(**names, control=control, path=path, expected=cause, cause=cause, result="held")
                yield Run(cell, "\n".join([tamper_function(), *lines]))

    def spec_for(self, run: Run) -> TrialSpec:
        """The plan's own trial, with a control for its agent, in the task's image."""
        spec, fixture = self.spec, self.spec.fixture
        if run.cell.path == "mock":
            agent, fixture = Agent(kind="mock"), fixture.model_copy(update={"solution": SCRIPT})
        else:  # a script may be longer than a manifest's command can be
            command = [f"{BIN}/sh", "-ec", f"{spec.subject.verbs}\n{run.script}"]
            agent = Agent.model_construct(kind="command", command=command, env=fixture.facts)
        return spec.model_copy(
            update={
                "trial": self.trial.model_copy(update={"trial_id": digest(run.cell.model_dump())[:12]}),
                "agent": agent,
                "fixture": fixture,
                "image": self.image,
                "network": Network(),
                "timeout_seconds": max(spec.timeout_seconds, LEAST_SECONDS),
            }
        )


def without_ids(contract: Contract) -> dict[str, Any]:
    """Commit ids hold the time of building, so they differ between builds of the same fixture."""
    answers = {name: re.sub("^[0-9a-f]{40,64}$", "", value) for name, value in contract.answers.items()}
    remote = contract.remote and {**contract.remote, "tips": sorted(contract.remote["tips"])}
    return {**asdict(contract), "tips": sorted(contract.tips), "answers": answers, "remote": remote}
