"""Runs every control of a plan's tasks as a real trial, unless the cache says that they have held."""

import asyncio
import secrets
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import get_args

from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.freeze import freeze
from orchestrator.campaign.host import Host
from orchestrator.campaign.ledger import BlobStore
from orchestrator.campaign.locks import measurement_lock
from orchestrator.campaign.preflight import require_images
from orchestrator.campaign.sources import harness_digest, load_sources
from orchestrator.campaign.turns import in_turns
from orchestrator.checks.matrix import FINE, Cell, Qualification, Result, classify
from orchestrator.checks.probes import SCRIPT, Probe, Unit
from orchestrator.errors import Refusal
from orchestrator.journal import durable
from orchestrator.journal.events import Event
from orchestrator.plan.manifest import Agent, Manifest
from orchestrator.plan.records import digest, suggest
from orchestrator.sandbox.site import Site
from orchestrator.tasks.documents import read_record
from orchestrator.tasks.load import catalog_names, find_task
from orchestrator.trial.run import run_trial


@dataclass(frozen=True)
class Scope:
    workflows: Sequence[str] = ()  # none means all
    subjects: Sequence[str] = ()
    all_paths: bool = False
    use_cache: bool = True
    parallel: int = 4


EVERYTHING = Scope()


def qualify_campaign(campaign: Campaign, host: Host, scope: Scope = EVERYTHING, locked: bool = False) -> Qualification:
    """Changes nothing in the campaign, and needs no Engine if all is cached.

    To run trials it takes the Engine's measurement lock, shared, unless the caller has it `locked`.
    """
    units, harness = list(choose_units(campaign, scope)), harness_digest()
    if not units and not locked and any(fixture.case for fixture in campaign.plan.fixtures.values()):
        raise Refusal("there is nothing to qualify: an Arena case's controls run when it is ingested")
    marks = {unit: host.options.cache / "qualified" / digest([harness, unit.key]) for unit in units}
    cells = {
        unit: [cell.model_copy(update={"cached": True}) for cell in unit.held]
        for unit in units
        if scope.use_cache and marks[unit].is_file() and marks[unit].read_bytes() == encode(unit.held)
    }
    if missing := [unit for unit in units if unit not in cells]:
        host.engine.require_policy(campaign.plan.manifest.runtime)
        require_images(host, {campaign.plan.evaluator_image, *(unit.image for unit in missing)})
        marks[missing[0]].parent.mkdir(parents=True, exist_ok=True)
        with nullcontext() if locked else measurement_lock(host.engine.lock_path, False, host.step):
            for workflow in dict.fromkeys(unit.trial.workflow for unit in missing):
                batch = [unit for unit in missing if unit.trial.workflow == workflow]
                count = sum(bool(probe.script) for unit in batch for probe in unit.probes)
                with host.step(f"Qualifying {workflow} ({count} trials)"):
                    cells |= asyncio.run(run_units(batch, campaign, host, scope.parallel))
                for unit in batch:
                    remember(marks[unit], cells[unit])
    ordered = [cell for unit in units for cell in cells[unit]]
    counts = Counter(cell.result for cell in ordered)
    return Qualification(
        held=all(cell.result in FINE for cell in ordered),
        digest=digest([[marks[unit].name for unit in units], [cell.result for cell in ordered]]),
        counts={result: counts[result] for result in get_args(Result)},
        cells=ordered,
    )


def qualify_tasks(manifest_path: Path | None, host: Host, scope: Scope) -> Qualification:
    """Of a manifest or, with none, of the catalog or the folders named. It plans them in a folder of its own."""
    mock = [Agent(kind="mock")]  # no agent's image is needed
    if manifest_path:
        manifest = read_record(manifest_path, Manifest)
        named = {find_task(name, manifest_path.resolve().parent).name: name for name in manifest.workflows}
        workflows = [named[name] for name in select("workflow", list(named), scope.workflows)]
        subjects = select("subject", manifest.subjects, scope.subjects)
        manifest = manifest.model_copy(update={"workflows": workflows, "subjects": subjects, "agents": mock})
    else:
        workflows = list(dict.fromkeys(str(find_task(name, Path())) for name in scope.workflows or catalog_names()))
        subjects = select("subject", ["git", "oak"], scope.subjects)
        settings = {"workflows": workflows, "subjects": subjects, "agents": mock, "max_trials": 2 * len(workflows)}
        manifest = Manifest.model_validate(settings)
    sources = load_sources(manifest_path or Path("manifest"), None, manifest)
    with tempfile.TemporaryDirectory(prefix="trialyard-") as folder:
        freeze(sources, Path(folder), host)
        return qualify_campaign(Campaign(Path(folder)), host, replace(scope, workflows=()))


def select(what: str, available: Sequence[str], wanted: Sequence[str]) -> list[str]:
    for name in wanted:
        if name not in available:
            raise Refusal(f"the {what} {name} is not among those planned; {suggest(name, list(available))}")
    return [name for name in available if name in wanted or not wanted]


def choose_units(campaign: Campaign, scope: Scope) -> Iterator[Unit]:
    """A workflow's first variant gets every control. With one subject, each control takes both paths there."""
    plan = campaign.plan
    calm = (trial.model_copy(update={"fault": "none"}) for trial in plan.schedule)
    trials = {(t.workflow, t.subject, t.contract, t.variant): t for t in calm if not plan.gap(t)}
    workflows = select("workflow", list(plan.limits), scope.workflows)
    subjects = select("subject", list(plan.subjects), scope.subjects)
    for workflow, subject, contract in product(workflows, subjects, plan.manifest.contracts):
        variants = sorted(key[3] for key in trials if key[:3] == (workflow, subject, contract))
        for variant in variants:
            if plan.fixture(trials[workflow, subject, contract, variant]).case:
                continue  # an Arena case's controls ran when it was ingested
            whole = variant == variants[0]
            both_paths = scope.all_paths or (whole and len(subjects) == 1)
            yield Unit(campaign, trials[workflow, subject, contract, variant], whole, both_paths)


def encode(cells: list[Cell]) -> bytes:
    return "".join(f"{cell.model_dump_json()}\n" for cell in cells).encode()


def remember(mark: Path, cells: list[Cell]) -> None:
    """Only a fixture whose controls all held at once. A later failure takes that back."""
    if all(cell.result in FINE for cell in cells):
        durable.replace(mark, encode(cells))
    else:
        mark.unlink(missing_ok=True)


class Scratch(BlobStore):
    """A trial's controller that reads the campaign's blobs and keeps nothing."""

    def __init__(self, campaign: Campaign, script: str) -> None:
        super().__init__(campaign.blobs)
        self._script = script.encode()

    async def fetch(self, digest: str) -> bytes:
        return self._script if digest == SCRIPT else await super().fetch(digest)

    async def store(self, data: bytes) -> str:
        return sha256(data).hexdigest()

    async def append(self, trial_id: str, artifact: str, data: bytes) -> None:
        pass

    def note(self, event: Event) -> None:
        pass


async def run_units(units: list[Unit], campaign: Campaign, host: Host, parallel: int) -> dict[Unit, list[Cell]]:
    async def run(unit: Unit, probe: Probe) -> Cell:
        if probe.script is None:
            return probe.cell
        row = await run_trial(unit.spec_for(probe), Scratch(campaign, probe.script), site)
        result = classify(str(probe.cell.expected), row)
        detail = "" if result == "held" else row["detail"] or f"the script ended with status {row['exit_code']}"
        return probe.cell.model_copy(update={"cause": row["cause"], "result": result, "detail": detail})

    jobs = [(unit, probe) for unit in units for probe in unit.probes]
    async with Site(host.engine, secrets.token_hex(8), "", lambda _: None, parallel) as site:
        cells = iter(await in_turns(lambda job: run(*job), jobs, parallel))
    return {unit: [next(cells) for _ in unit.probes] for unit in units}
