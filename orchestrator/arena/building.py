"""Makes a case's folder from its materials. Its base is built by real Git, in a container."""

import asyncio
import io
import json
import secrets
from hashlib import sha256
from pathlib import Path

from oracles import changes
from oracles.records import Omissions
from orchestrator.arena.declaration import Declaration
from orchestrator.arena.materials import Materials
from orchestrator.arena.trees import Tree
from orchestrator.campaign.host import Host
from orchestrator.errors import ProcessFailed, Refusal, StreamLost
from orchestrator.journal import durable
from orchestrator.journal.blobs import Blobs, StoredState
from orchestrator.plan.case import Case, Terms
from orchestrator.sandbox.files import pack
from orchestrator.sandbox.policy import Policy
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout
from orchestrator.tasks import cases

IGNORED = ["__pycache__/", ".pytest_cache/", ".venv/", "/.autocode/"]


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
