"""Drills a manifest or a plan, and vets a campaign before each use of a key."""

import asyncio
import secrets
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.gate import require_no_keys, take_keys
from orchestrator.campaign.host import Host
from orchestrator.campaign.locks import measurement_lock
from orchestrator.campaign.preflight import require_images
from orchestrator.campaign.sources import DEMO, Sources
from orchestrator.campaign.trial_images import TrialImages
from orchestrator.checks.drill import Scope, drill
from orchestrator.checks.drill_page import Setting, not_shown
from orchestrator.checks.qualify import qualify_campaign
from orchestrator.errors import Refusal
from orchestrator.journal.events import DrillFinished, Event, TasksQualified
from orchestrator.plan.manifest import Manifest
from orchestrator.plan.plan import Plan


def scope_of(plan: Plan, host: Host, owner: str, folder: Path | None) -> Scope:
    targets = {(plan.image(trial), plan.limits[trial.workflow]) for trial in plan.schedule}
    solutions = {each for fixture in plan.fixtures.values() for each in (fixture.solution, fixture.alternative) if each}
    remote = (trial for trial in plan.schedule if not plan.gap(trial) and plan.fixture(trial).remote)
    served = {(plan.image(trial), plan.limits[trial.workflow], trial.subject) for trial in remote}
    keys = list(take_keys(plan.manifest, host).values())
    return Scope(targets, plan.manifest.runtime, solutions, keys, owner, folder, served)


def drill_campaign(campaign: Campaign, host: Host) -> tuple[DrillFinished, Setting]:
    plan = campaign.plan
    host.engine.require_policy(plan.manifest.runtime)
    require_images(host, set(plan.images.values()))
    with measurement_lock(host.engine.lock_path, False, host.step):
        scope = scope_of(plan, host, secrets.token_hex(8), None)
        return drill_for_review(scope, f"the plan in {campaign.folder}", plan.manifest, plan.images, host)


def drill_manifest(sources: Sources, host: Host) -> tuple[DrillFinished, Setting]:
    """It builds the images, and no fixture."""
    manifest, tasks = sources.manifest, sources.tasks
    require_no_keys(sources, host)
    host.engine.require_policy(manifest.runtime)
    with measurement_lock(host.engine.lock_path, False, host.step):
        images = TrialImages(sources, host.images).trials()
        trials = [(image, tasks[name.split("/")[0]], name.split("/")[1]) for name, image in images.items()]
        targets = {(image, task.limits(manifest.limits)) for image, task, _ in trials}
        served = {(image, t.limits(manifest.limits), subject) for image, t, subject in trials if t.settings.remote}
        scripts = (script for task in tasks.values() for script in (task.solution, task.alternative) if script)
        solutions = {sha256(script.encode()).hexdigest() for script in scripts}
        keys = list(take_keys(manifest, host).values())
        scope = Scope(targets, manifest.runtime, solutions, keys, secrets.token_hex(8), served=served)
        source = "the demo's images, and none of yours" if sources.path == DEMO else str(sources.path)
        return drill_for_review(scope, source, manifest, images, host)


def drill_for_review(
    scope: Scope, source: str, manifest: Manifest, images: dict[str, str], host: Host
) -> tuple[DrillFinished, Setting]:
    runtime = manifest.runtime or host.engine.info["DefaultRuntime"]
    caveats = list(not_shown(manifest, scope, take_keys(manifest, host)))
    with host.step("Drilling containment"):
        return asyncio.run(drill(host.engine, scope)), Setting(source, host.engine.facts, runtime, images, caveats)


def vet(campaign: Campaign, host: Host, record: Callable[[Event], None]) -> None:
    """The caller holds the campaign's lock and the measurement lock."""
    tasks = qualify_campaign(campaign, host, locked=True)
    record(TasksQualified(held=tasks.held, digest=tasks.digest, counts=tasks.counts))
    if not tasks.held:
        lines = "".join(f"\n  {problem:.300}" for problem in tasks.problems[:5])
        raise Refusal(f"a task did not qualify, so no key was used. `trialyard qualify` shows all that failed:{lines}")
    with host.step("Drilling containment"):
        result = asyncio.run(drill(host.engine, scope_of(campaign.plan, host, campaign.owner, campaign.folder)))
    record(result)
    if not result.held:
        lines = "".join(f"\n  {f.probe} {f.result}: {f.detail}" for f in result.findings if f.result != "held")
        remedy = "Mend this and run again, with a new plan if you change an image or the manifest"
        raise Refusal(f"the containment drill did not hold, so no key was used. {remedy}:{lines}")
