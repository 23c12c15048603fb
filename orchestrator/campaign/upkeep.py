"""Looking after the Engine: what is ready on it, and what dead controllers left there."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from orchestrator.campaign.folder import Campaign, require_plan
from orchestrator.campaign.host import Host
from orchestrator.campaign.locks import campaign_lock, has_controller, measurement_lock, opened, try_lock
from orchestrator.errors import EngineError
from orchestrator.plan.manifest import OAK_VERSION
from orchestrator.sandbox import leftovers, recipes


def abandoned(host: Host) -> list[str]:
    """Work with no campaign folder, such as qualification, is surely dead only if nobody holds the measurement lock."""
    lock = host.engine.lock_path
    with ExitStack() as held:
        alone = not lock.is_dir() or try_lock(held.enter_context(opened(lock)), fcntl.LOCK_EX)
        idle = leftovers.idle_owners(host.engine)

    def dead(folder: str) -> bool:
        return not (Path(folder).is_dir() and has_controller(Path(folder))) if folder else alone

    return [owner for owner, folder in idle.items() if dead(folder)]


def clean(host: Host, folder: Path | None, images_too: bool) -> list[str]:
    """Never touches what a live controller is using, nor any campaign's files."""
    if folder is None:
        removed = [name for owner in abandoned(host) for name in leftovers.remove(host.engine, owner)]
    else:
        require_plan(folder)
        with campaign_lock(folder):
            removed = leftovers.remove(host.engine, Campaign(folder, locked_by_us=True).owner)
    if images_too:
        with measurement_lock(host.engine.lock_path, True, host.step):
            removed += host.images.remove_all()
    return removed


def examine(host: Host) -> Iterator[tuple[str, str]]:
    """Findings, as a subject and a statement. Raises if trials cannot run here."""
    engine = host.engine
    facts = engine.facts
    if tuple(map(int, engine.api.api_version.split("."))) < (1, 41):
        raise EngineError(f"Docker Engine {facts['ServerVersion']} is too old; install 20.10 or later")
    yield "engine", f"Docker {facts['ServerVersion']} on {facts['OperatingSystem']}, {facts['Architecture']}"
    yield "resources", f"{facts['NCPU']} CPUs, {int(facts['MemTotal']) >> 20} MiB, {facts['Driver']} storage"
    engine.require_policy(None)
    yield "policy", f"seccomp and all limits can be enforced; runtimes: {', '.join(engine.info['Runtimes'])}"
    standard = [recipes.subject(recipes.base(), vcs) for vcs in (recipes.git(), recipes.oak(OAK_VERSION, None))]
    for recipe in (recipes.evaluator(), *standard):
        yield (
            recipe.name,
            recipe.tag if engine.image(recipe.tag) else "not built yet; `trialyard images build` does it",
        )
    count = len(abandoned(host))
    yield "leftovers", f"from {count} dead controllers; `trialyard clean` removes them" if count else "none"
