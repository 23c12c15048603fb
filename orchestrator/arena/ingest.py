"""Builds a declared case, and admits it if its controls behave."""

import asyncio
import io
import json
import re
import secrets
import shutil
from hashlib import sha256
from pathlib import Path

from oracles import changes
from oracles.records import Omissions
from orchestrator.arena.declaration import Declaration
from orchestrator.arena.materials import Materials, case_image, gather
from orchestrator.arena.store import FOREVER, Arena, Sit, locked, write_record
from orchestrator.arena.trees import Tree
from orchestrator.campaign.freeze import freeze
from orchestrator.campaign.host import Host
from orchestrator.campaign.locks import measurement_lock
from orchestrator.campaign.sources import load_sources
from orchestrator.errors import ProcessFailed, Refusal, StreamLost
from orchestrator.journal import durable
from orchestrator.journal.blobs import Blobs, StoredState
from orchestrator.journal.row import Row
from orchestrator.plan.case import CASE, Case, Terms
from orchestrator.plan.manifest import Agent, Manifest
from orchestrator.sandbox import recipes
from orchestrator.sandbox.files import pack
from orchestrator.sandbox.policy import BIN, Policy
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout
from orchestrator.tasks import cases

CONTROLS, CONTROL_RUNS = "controls", 2
IGNORED = ["__pycache__/", ".pytest_cache/", ".venv/", "/.autocode/"]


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


def build(folder: Path, declared: Declaration, materials: Materials, image: str, builder: str, host: Host) -> Case:
    (folder / cases.BLOBS).mkdir()
    blobs, base, ignored = Blobs(folder / cases.BLOBS), materials.base, "\n".join([*IGNORED, *declared.ignore, ""])
    layout = Layout("case", Policy(declared.limits, None, declared.limits.setup_seconds + 60), {"agent": builder})
    parts, (commit, version, vcs_sha256) = asyncio.run(build_base(base, ignored, layout, blobs, host))
    preparation = {**materials.preparation, "adapted_base_commit": commit}
    files = {**materials.files, "preparation.json": json.dumps(preparation, indent=1).encode()}
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        durable.replace(folder / name, data)
    tree = {path: changes.entry(*file) for path, file in base.items()}
    rules = {
        path.rpartition("/")[0]: content.decode("utf-8-sig", "surrogateescape")
        for path, (mode, content) in base.items()
        if path.rpartition("/")[2] == ".gitignore" and mode != changes.LINK
    }
    rules[""] = f"{rules.get('', '')}\n{ignored}"
    terms = Terms(
        checks=declared.checks,
        oracle=blobs.put(as_tar(materials.under("oracle"))),
        probe=declared.probe and blobs.put(as_tar(materials.under("probe"))),
        draws_inputs=bool(declared.inputs),
        reference=blobs.put(b"".join(cases.as_commit(change(base, materials.reference)))),
        env=declared.env,
    )
    assert declared.split
    return Case(
        id=folder.name,
        title=materials.title,
        split=declared.split,
        issue=declared.issue,
        links=declared.links,
        fixture_case=declared.fixture_case,
        preparation=preparation,
        image=image,
        limits=declared.own_limits,
        base_commit=commit,
        base_sha256=changes.identity(tree),
        state=blobs.put(StoredState(parts=parts, omitted=Omissions(0, ())).model_dump_json().encode()),
        contract=blobs.put(json.dumps({"tree": tree, "ignore": rules}, sort_keys=True).encode()),
        prompt=blobs.put(materials.files["prompt.md"]),
        terms=terms,
        vcs_version=version,
        vcs_sha256=vcs_sha256,
        files={name: sha256(data).hexdigest() for name, data in files.items()},
    )


def as_tar(files: dict[str, bytes]) -> bytes:
    pack(files, packed := io.BytesIO())
    return packed.getvalue()


def change(before: Tree, after: Tree) -> list[bytes]:
    written = (changes.put(path, *file) for path, file in sorted(after.items()) if before.get(path) != file)
    return [*map(changes.delete, sorted(before.keys() - after.keys())), *written]


async def build_base(base: Tree, ignored: str, layout: Layout, blobs: Blobs, host: Host) -> tuple[list[str], list[str]]:
    try:
        async with Site(host.engine, secrets.token_hex(8), "", lambda _: None) as site, site.workspace(layout) as place:
            async with asyncio.timeout(layout.rules.limits.setup_seconds):
                await place.ready()
                container, commit = place.containers["agent"], cases.as_commit(change({}, base), first=True)
                said = await (await cases.shell(container, "Git", cases.BUILD, commit, ignored)).result()
                return await cases.archive(container, blobs), said.decode().splitlines()
    except (ProcessFailed, StreamLost, TimeoutError) as error:
        raise Refusal(
            f"cannot build the base: {str(error) or 'it took too long'}. For a large tree, raise workspace_mb or "
            "setup_seconds in the case's [limits]."
        ) from error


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
