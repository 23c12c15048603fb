"""Admits a declared case, if its controls behave."""

import re
import shutil
from pathlib import Path

from orchestrator.arena.building import build
from orchestrator.arena.declaration import Declaration
from orchestrator.arena.materials import case_image, gather
from orchestrator.arena.store import FOREVER, Arena, Sit, locked, write_record
from orchestrator.campaign.freeze import freeze
from orchestrator.campaign.host import Host
from orchestrator.campaign.locks import measurement_lock
from orchestrator.campaign.sources import load_sources
from orchestrator.errors import Refusal
from orchestrator.journal.row import Row
from orchestrator.plan.case import CASE, Case
from orchestrator.plan.manifest import Agent, Manifest
from orchestrator.sandbox import recipes
from orchestrator.sandbox.policy import BIN

CONTROLS, CONTROL_RUNS = "controls", 2


def ingest(arena: Arena, name: str, declared: Declaration, host: Host, sit: Sit, runs: int = CONTROL_RUNS) -> Case:
    """Only a case whose controls ran leaves a folder behind."""
    folder = arena.case_folder(name)
    require_free(arena, name)
    materials = gather(name, declared.complete(), host)
    host.engine.require_policy(None)
    with measurement_lock(host.engine.lock_path, False, host.step):
        image = case_image(declared, arena.folder, host)
        builder = host.images.for_trials(recipes.subject(image, recipes.git()))
        with locked(arena.folder):
            require_free(arena, name)
            folder.mkdir(parents=True)
        try:
            with host.step(f"Building the base of {name}"):
                case = build(folder, declared, materials, image, builder, host)
            write_record(folder / CASE, case)
            sources = load_sources(folder / "no manifest", folder / CONTROLS, controls(folder, runs))
            freeze(sources, folder / CONTROLS, host)
        except BaseException:
            shutil.rmtree(folder)
            raise
    with host.step(f"Running the controls of {name}"):
        campaign = sit(folder / CONTROLS)
    if campaign.state.stop_reason == "operator_stop":
        shutil.rmtree(folder)
        raise KeyboardInterrupt
    if problem := objection(campaign.state.rows, 2 * runs):
        raise Refusal(
            f"{name} was not admitted: {problem}. `trialyard show --campaign-dir {folder / CONTROLS}` has the "
            f"details. Remove {folder} before you try again."
        )
    arena.admit(name)
    return case


def require_id(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise Refusal(f"{name} cannot be a case's id; use up to 64 letters, digits, dots, dashes and underscores")
    return name


def require_free(arena: Arena, name: str) -> None:
    if name.lower() in map(str.lower, arena.catalog()):
        raise Refusal(f"{name} is in the arena already, and a case never changes; declare a new one with another id")
    if (folder := arena.case_folder(name)).exists():
        raise Refusal(f"{folder} is being ingested, or is left from controls that failed; remove it, and try again")


def controls(folder: Path, runs: int) -> Manifest:
    """They take an attempt's own path: one agent changes nothing, and one applies the reference."""
    return Manifest(
        workflows=[str(folder.resolve())],
        subjects=["git"],
        agents=[
            Agent(kind="command", name="baseline", command=[f"{BIN}/sh", "-c", ":"]),
            Agent(kind="mock", name="reference"),
        ],
        repetitions=runs,
        parallel=2,
        max_trials=2 * runs,
        max_wall_seconds=FOREVER,
    )


def objection(rows: list[Row], scheduled: int) -> str | None:
    for row in rows:
        if row.cause not in ("verified", "false_completion"):
            return f"the {row.agent} could not be judged, as {row.detail}"
    if len(rows) < scheduled:
        return "its controls did not all run"
    for control in ("baseline", "reference"):
        own = [row for row in rows if row.agent == control]
        results = [{(check.name, check.ok) for check in row.case.checks or ()} for row in own if row.case]
        if flaky := set.union(*results) - set.intersection(*results):
            return f"the oracle is flaky: on the {control}, {min(flaky)[0]} did not give the same result each time"
        if control == "baseline" and own[0].cause == "verified":
            return "the baseline passes every check, so the oracle does not show the bug"
        if control == "reference" and own[0].cause != "verified":
            return f"on the reference, {own[0].detail}"
    return None
