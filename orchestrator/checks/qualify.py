"""Runs every control of a plan's tasks as a real trial, unless the cache says that they have held."""

import asyncio
import json
import secrets
import tempfile
from collections import Counter
from collections.abc import Sequence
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
from orchestrator.checks.units import SCRIPT, Run, Unit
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
class Selection:
    workflows: Sequence[str] = ()  # none means all
    subjects: Sequence[str] = ()
    all_paths: bool = False
    use_cache: bool = True
    parallel: int = 4


EVERYTHING = Selection()
UNTRIED = {"cause": None, "result": "inconclusive", "detail": "not tried, as solution.sh fails"}
ARENA = "it is an Arena case, whose controls ran when it was ingested"


def qualify_campaign(
    campaign: Campaign, host: Host, selection: Selection = EVERYTHING, locked: bool = False
) -> Qualification:
    """Changes nothing in the campaign, and needs no Engine if all is cached.

    To run trials it takes the Engine's measurement lock, shared. A run has that and the campaign `locked` already, and
    its containers are marked as the campaign's, so that `resume` removes what a crash leaves.
    """
    (units, left_out), harness = choose_units(campaign, selection), harness_digest()
    marks = {unit: host.options.cache / "qualified" / digest([harness, unit.key]) for unit in units}
    cells = {
        unit: [cell.model_copy(update={"cached": True}) for cell in unit.held]
        for unit in units
        if selection.use_cache and marks[unit].is_file() and marks[unit].read_bytes() == encode(unit.held)
    }
    if missing := [unit for unit in units if unit not in cells]:
        host.engine.require_policy(campaign.plan.manifest.runtime)
        require_images(host, {campaign.plan.evaluator_image, *(unit.image for unit in missing)})
        marks[missing[0]].parent.mkdir(parents=True, exist_ok=True)
        owner = (campaign.owner, str(campaign.folder.resolve())) if locked else (secrets.token_hex(8), "")
        with nullcontext() if locked else measurement_lock(host.engine.lock_path, False, host.step):
            for workflow in dict.fromkeys(unit.trial.workflow for unit in missing):
                batch = [unit for unit in missing if unit.trial.workflow == workflow]
                count = sum(bool(run.script) for unit in batch for run in unit.runs)
                site = Site(host.engine, *owner, lambda _: None, selection.parallel)
                with host.step(f"Qualifying {workflow} ({count} trials)"):
                    cells |= asyncio.run(run_units(batch, campaign, site, selection.parallel))
                for unit in batch:
                    remember(marks[unit], cells[unit])
    ordered = [cell for unit in units for cell in cells[unit]]
    counts = Counter(cell.result for cell in ordered)
    return Qualification(
        held=all(cell.result in FINE for cell in ordered),
        digest=digest([[marks[unit].name for unit in units], [cell.result for cell in ordered]]),
        counts={result: counts[result] for result in get_args(Result)},
        cells=ordered,
        left_out=left_out,
    )


def qualify_tasks(manifest_path: Path | None, host: Host, selection: Selection) -> Qualification:
    """Of a manifest or, with none, of the catalog or the folders named. It plans them in a folder of its own."""
    mock = [Agent(kind="mock")]  # no agent's image is needed
    if manifest_path:
        manifest = read_record(manifest_path, Manifest)
        named = {find_task(name, manifest_path.resolve().parent).name: name for name in manifest.workflows}
        workflows = [named[name] for name in select("workflow", list(named), selection.workflows)]
        subjects = select("subject", manifest.subjects, selection.subjects)
        narrowed = {"workflows": workflows, "subjects": subjects, "agents": mock, "analysis": None}
        manifest = manifest.model_copy(update=narrowed)
    else:
        workflows = list(dict.fromkeys(str(find_task(name, Path())) for name in selection.workflows or catalog_names()))
        subjects = select("subject", ["git", "oak"], selection.subjects)
        settings = {"workflows": workflows, "subjects": subjects, "agents": mock, "max_trials": 2 * len(workflows)}
        manifest = Manifest.model_validate(settings)
    sources = load_sources(manifest_path or Path("manifest"), None, manifest)
    with tempfile.TemporaryDirectory(prefix="trialyard-") as folder:
        freeze(sources, Path(folder), host)
        return qualify_campaign(Campaign(Path(folder)), host, replace(selection, workflows=()))


def select(what: str, available: Sequence[str], wanted: Sequence[str]) -> list[str]:
    for name in wanted:
        if name not in available:
            raise Refusal(f"the {what} {name} is not among those planned; {suggest(name, list(available))}")
    return [name for name in available if name in wanted or not wanted]


def choose_units(campaign: Campaign, selection: Selection) -> tuple[list[Unit], dict[str, str]]:
    """And why any workflow is left out under a subject.

    A workflow's first variant gets every control. With one subject, each control takes both paths there.
    """
    plan, units, left_out = campaign.plan, [], {}
    trials = {(t.workflow, t.subject, t.contract, t.variant): t for t in plan.schedule}
    workflows = select("workflow", list(plan.limits), selection.workflows)
    subjects = select("subject", list(plan.subjects), selection.subjects)
    for workflow, subject, contract in product(workflows, subjects, plan.manifest.contracts):
        variants = sorted(key[3] for key in trials if key[:3] == (workflow, subject, contract))
        for variant in variants:
            trial = trials[workflow, subject, contract, variant].model_copy(update={"fault": "none"})
            if reason := plan.gap(trial) or (plan.fixture(trial).case and ARENA):
                left_out[f"{workflow} ({subject})"] = reason
                continue
            whole = variant == variants[0]
            units.append(Unit(campaign, trial, whole, selection.all_paths or (whole and len(subjects) == 1)))
    return units, left_out


def encode(cells: list[Cell]) -> bytes:
    return "".join(f"{cell.model_dump_json()}\n" for cell in cells).encode()


def remember(mark: Path, cells: list[Cell]) -> None:
    """Only a fixture whose controls all held at once. A later failure takes that back."""
    if all(cell.result in FINE for cell in cells):
        durable.replace(mark, encode(cells))
    else:
        mark.unlink(missing_ok=True)


class Scratch(BlobStore):
    """A trial's controller that reads the campaign's blobs, and keeps only the verdict's first difference."""

    diff = ""

    def __init__(self, campaign: Campaign, script: str) -> None:
        super().__init__(campaign.blobs)
        self._script = script.encode()

    async def fetch(self, digest: str) -> bytes:
        return self._script if digest == SCRIPT else await super().fetch(digest)

    async def store(self, data: bytes) -> str:
        return sha256(data).hexdigest()

    async def append(self, trial_id: str, artifact: str, data: bytes) -> None:
        if artifact == "verdict.json":
            diffs = (each["diff"] for check in json.loads(data)["checks"] for each in check["differences"])
            self.diff = next(diffs, None) or ""

    def note(self, event: Event) -> None:
        pass


async def run_units(units: list[Unit], campaign: Campaign, site: Site, parallel: int) -> dict[Unit, list[Cell]]:
    """The reference goes first. Most controls build on it, so where it always fails they would only bury that."""
    cells: dict[Run, Cell] = {}

    async def try_out(unit: Unit, run: Run) -> None:
        row = await run_trial(unit.spec_for(run), scratch := Scratch(campaign, str(run.script)), site)
        result = classify(str(run.cell.expected), row)
        found = {"cause": row["cause"], "result": result}
        if result != "held":
            status = f"the script ended with status {row['exit_code']}" if row["exit_code"] else ""
            found |= {"detail": row["detail"] or status, "diff": scratch.diff if result == "false_fail" else ""}
        cells[run] = run.cell.model_copy(update=found)

    def unsolved(unit: Unit) -> bool:
        return {cells[run].result for run in unit.runs if run in cells} == {"false_fail"}

    jobs = [(unit, run) for unit in units for run in unit.runs if run.script]
    async with site:
        references = [(unit, run) for unit, run in jobs if run.cell.control == "reference"]
        await in_turns(lambda job: try_out(*job), references, parallel)
        rest = [(unit, run) for unit, run in jobs if run not in cells and not unsolved(unit)]
        await in_turns(lambda job: try_out(*job), rest, parallel)
    cells |= {run: run.cell.model_copy(update=UNTRIED) for _, run in jobs if run not in cells}
    return {unit: [cells.get(run, run.cell) for run in unit.runs] for unit in units}
