"""Turns a manifest into a frozen plan: images built and pinned, fixtures built and hashed."""

import asyncio
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

from orchestrator import __version__
from orchestrator.agents import find_kind
from orchestrator.campaign.costs import require_room
from orchestrator.campaign.design import allow_for_gaps, freeze_design
from orchestrator.campaign.folder import BLOBS, EVENTS, PLAN, ROWS, TRIALS, read_whole
from orchestrator.campaign.gate import require_no_keys
from orchestrator.campaign.host import Host
from orchestrator.campaign.ledger import BlobStore
from orchestrator.campaign.locks import campaign_lock, measurement_lock
from orchestrator.campaign.pricing import find_prices
from orchestrator.campaign.sources import Sources, differences
from orchestrator.campaign.trial_images import TrialImages
from orchestrator.campaign.turns import in_turns
from orchestrator.errors import Refusal
from orchestrator.journal import durable
from orchestrator.journal.blobs import Blobs
from orchestrator.plan.plan import Fixture, Plan, Provenance, decode_plan, encode_plan, key
from orchestrator.plan.prices import Price
from orchestrator.plan.records import digest
from orchestrator.plan.schedule import build_schedule
from orchestrator.sandbox.policy import Policy, Role
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout
from orchestrator.tasks.cases import case_fixture
from orchestrator.tasks.fixtures import Order, build_fixture
from orchestrator.tasks.subjects import load_subject

BUILDERS = 4


def freeze(sources: Sources, folder: Path, host: Host) -> None:
    """Planning the same thing again changes nothing."""
    if (folder / PLAN).exists():
        if changed := differences(decode_plan(read_whole(folder / PLAN))[0], sources.digests, sources.manifest):
            raise Refusal(f"{folder} holds a plan that differs in: {changed}. Plan in another folder.")
        return
    prices = find_prices(sources.manifest)
    require_room(sources.manifest, prices)
    require_no_keys(sources, host)
    host.engine.require_policy(sources.manifest.runtime)
    for case in (task.case for task in sources.tasks.values() if task.case):
        if not host.engine.image(case.image):
            raise Refusal(
                f"the image of {case.id}, {case.image}, is not on this Engine. Bring it with `trialyard images save "
                "FILE --arena DIR` and `load`, or ingest the case into a new arena: a rebuilt image is not the one "
                "that was admitted."
            )
    with staging(folder) as stage:
        with measurement_lock(host.engine.lock_path, False, host.step):
            plan = make_plan(sources, prices, folder, host, Blobs(stage))
        stage.rename(folder / BLOBS)
        durable.replace(folder / PLAN, encode_plan(plan))
        durable.sync(folder.resolve().parent)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A place for the blobs until the plan is whole. If planning fails, nothing of it remains."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with campaign_lock(folder):
        for name in (PLAN, EVENTS, ROWS, TRIALS, BLOBS):
            if (folder / name).exists():
                raise Refusal(f"{folder} already holds {name}; plan in an empty folder")
        stage = folder / ".planning"
        stage.mkdir(exist_ok=True)
        try:
            yield stage
        finally:
            shutil.rmtree(stage, ignore_errors=True)
            with suppress(OSError):
                for path in made:
                    path.rmdir()


def make_plan(sources: Sources, prices: dict[str, Price], folder: Path, host: Host, blobs: Blobs) -> Plan:
    manifest, images, design = sources.manifest, TrialImages(sources, host.images), freeze_design(sources)
    evaluator, for_trials = images.evaluator(), images.trials()
    limits = {name: task.limits(manifest.limits) for name, task in sources.tasks.items()}
    orders = {}
    fixtures: dict[str, Fixture | str] = {}
    for (name, task), subject in product(sources.tasks.items(), manifest.subjects):
        if task.case:
            image = images.fixture(task, subject)
            fixtures[key(name, subject, 0)] = case_fixture(task.case, task.folder, image, manifest.conditions, blobs)
            continue
        pair: dict[Role, str] = {"evaluator": evaluator, "agent": images.fixture(task, subject)}
        policy = Policy(limits[name], manifest.runtime, limits[name].setup_seconds + limits[name].evaluation_seconds)
        for variant in manifest.all_variants:
            orders[key(name, subject, variant)] = Order(
                task, variant, subject, manifest.conditions, Layout("fixture", policy, pair)
            )
    if orders:
        with host.step(f"Building {len(orders)} fixture{'s' * (len(orders) > 1)}"):
            fixtures |= asyncio.run(build_fixtures(orders, folder.resolve(), host, BlobStore(blobs)))
    plan = Plan(
        manifest=manifest,
        sources=sources.digests,
        provenance=Provenance(
            created_at=datetime.now(UTC).isoformat(),
            trialyard=__version__,
            python=platform.python_version(),
            platform=f"{platform.system()} {platform.machine()}",
            engine=host.engine.facts,
            manifest_path=str(sources.path),
            measurement_lock=str(host.engine.lock_path),
        ),
        subjects={name: load_subject(name) for name in manifest.subjects},
        limits=limits,
        evaluator_image=evaluator,
        images=for_trials,
        fixtures={name: built for name, built in fixtures.items() if not isinstance(built, str)},
        gaps={name.rpartition("/")[0]: built for name, built in fixtures.items() if isinstance(built, str)},
        schedule=build_schedule(manifest, {name: task.digest for name, task in sources.tasks.items()}, sources.agents),
        prices=prices,
        design=design,
        ca_bundles={name: blobs.put(bundle.encode()) for name, bundle in sources.ca_bundles.items()},
        agent_versions={
            name: cli.version for name, a in manifest.named_agents.items() if (cli := find_kind(a.kind).CLI)
        },
    )
    return allow_for_gaps(plan, sources)


async def build_fixtures(
    orders: dict[str, Order], folder: Path, host: Host, store: BlobStore
) -> dict[str, Fixture | str]:
    owner = digest([platform.node(), str(folder)])[:16]
    async with Site(host.engine, owner, str(folder), lambda _: None) as site:
        built = await in_turns(lambda order: build_fixture(order, site, store), orders.values(), BUILDERS)
    return dict(zip(orders, built, strict=True))
