"""Turns one `arena run` into a campaign, or finds the campaign that it left unfinished."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator.agents import find_kind, taskrun
from orchestrator.arena import runners
from orchestrator.arena.records import Attempt, Run
from orchestrator.arena.store import RUN, RUNS, Arena, Sit, locked, write_record
from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.freeze import freeze
from orchestrator.campaign.gate import unmet
from orchestrator.campaign.host import Host
from orchestrator.campaign.sources import Sources, differences, load_sources, locate
from orchestrator.errors import Refusal
from orchestrator.journal import durable
from orchestrator.plan.manifest import Manifest
from orchestrator.tasks.documents import validated

MANIFEST = "manifest.json"
KEPT = {"seed", "repetitions", "parallel", "max_wall_seconds", "max_trials", "isolation_attested", "runtime"}
READ = {"agents", "providers", "budget", "limits", "trial_timeout_seconds"}
IGNORED = {"workflows", "subjects", "compare", "oak"}  # so that a campaign's manifest can serve


@dataclass(frozen=True)
class Order:
    cohort: str
    cases: Sequence[str]  # with none, all of them
    manifest: Path | None = None
    agent: str | None = None
    runner: Path | None = None
    options: Sequence[str] = ()
    fixture: bool = False
    approve_plans: bool = False
    authorised: bool = False
    timeout: float | None = None
    oracle_timeout: float | None = None
    repetitions: int | None = None
    parallel: int | None = None


def draw_up(arena: Arena, order: Order, host: Host) -> tuple[Run, Manifest]:
    catalog = arena.catalog()
    frozen = (list(run.cases) for run in arena.runs().values() if run.whole and run.cohort == order.cohort)
    if not (names := arena.case_names(order.cases or next(frozen, list(catalog)))):
        raise Refusal(f"{arena.folder} has no cases; add one with `trialyard arena ingest`")
    given = runners.read_manifest(order.manifest, order.runner, order.fixture)
    for key in given.model_dump(exclude_defaults=True).keys() & given.model_fields_set - KEPT - READ - IGNORED:
        raise Refusal(f"the Arena has no use for `{key}`; take it out of {order.manifest}")
    beside = order.manifest.resolve().parent if order.manifest else Path.cwd()
    runner = runners.locate_files(runners.choose(given, order.agent), beside, order.runner, arena.folder / "runners")
    runners.check_options(order.options, runner)
    if runner.provider:
        require_authority(order, given)
    version = runners.version(runner, given, [*runners.answers(arena, names, runner)], host)
    seconds = total = order.timeout or given.trial_timeout_seconds
    env = dict(runner.env)
    if runner.kind == "taskrun":  # whose timeout is for each call
        env |= {"TRIAL_CALL_SECONDS": str(seconds), "TRIAL_APPROVE_PLAN": str(int(order.approve_plans))}
        explicit = "trial_timeout_seconds" in given.model_fields_set
        total = (
            given.trial_timeout_seconds if explicit else min(taskrun.MAX_CALLS * seconds, given.max_wall_seconds / 2)
        )
    if total >= given.max_wall_seconds:
        raise Refusal(f"an attempt may take {total:g} s; raise max_wall_seconds above that, or remove it")
    providers = {
        name: p.model_dump(exclude_unset=True) for name, p in given.providers.items() if name == runner.provider
    }
    for table in (table for table in providers.values() if table.get("ca_bundle")):
        table["ca_bundle"] = str(locate(beside, table["ca_bundle"]))
    limits = given.limits.model_dump(exclude_unset=True)
    settings: dict[str, Any] = {
        **given.model_dump(include=KEPT),
        **{key: value for key in ("repetitions", "parallel") if (value := getattr(order, key))},
        "workflows": [str(arena.case_folder(name).resolve()) for name in names],
        "subjects": ["git"],
        "agents": [{**runner.agent.model_dump(exclude_unset=True), "env": env, "args": [*runner.args, *order.options]}],
        "trial_timeout_seconds": total,
        "limits": limits | ({"evaluation_seconds": order.oracle_timeout} if order.oracle_timeout else {}),
        "providers": providers,
        "budget": given.budget.model_dump(exclude_unset=True),
    }
    manifest = validated(settings, Manifest, "this run")
    configuration = {
        "options": list(order.options),
        "timeout_seconds": [seconds, total],
        "provider": runner.provider and given.providers[runner.provider].identity,
        **runner.model_dump(include={"model", "other_models", "effort"}),
        **manifest.model_dump(include={"budget", "runtime"}),
    }
    run = {
        "cohort": order.cohort,
        "version": version,
        "fixture": order.fixture or find_kind(runner.kind).SCRIPTED,
        "approve_plans": order.approve_plans,
        "repetitions": manifest.repetitions,
        "cases": {name: catalog[name] for name in names},
        "whole": not order.cases,
        "configuration": configuration,
    }
    return validated(run, Run, "this run"), manifest


def require_authority(order: Order, manifest: Manifest) -> None:
    if order.fixture:
        raise Refusal("--fixture never uses a provider; drop it, or name an agent that has none")
    if missing := list(unmet(manifest)):
        raise Refusal(f"a key is used only if the manifest has {', and '.join(missing)}")
    if not order.authorised:
        raise Refusal(
            "this uses a provider's key, and can spend money. To allow that, add --i-authorize-live-model-spend."
        )


def attempt(arena: Arena, order: Order, run: Run, manifest: Manifest, host: Host, sit: Sit) -> list[Attempt]:
    """A single attempt is always a new one. A schedule is frozen once in a cohort."""

    def sources_in(folder: Path) -> Sources:
        sources = load_sources(folder / MANIFEST, folder, manifest)
        return replace(sources, digests={**sources.digests, RUN: run.digest})

    (arena.folder / RUNS).mkdir(exist_ok=True)
    scheduled = not order.cases or len(run.cases) * run.repetitions > 1
    with locked(arena.folder / RUNS):  # so that the same command, given twice at once, schedules its attempts once
        folder = earlier = find_earlier(arena, run) if scheduled else None
        if folder and (changed := differences(Campaign(folder).plan, sources_in(folder).digests)):
            raise Refusal(
                f"cohort {run.cohort} was frozen with other settings ({changed.replace(RUN, 'its flags or its runner')}"
                "). Repeat the first command to go on with it, or name a new cohort."
            )
        if not folder:
            taken = (int(path.name) for path in (arena.folder / RUNS).glob("*") if path.name.isdecimal())
            (folder := arena.folder / RUNS / f"{max(taken, default=0) + 1:04}").mkdir()
        try:
            write_record(folder / RUN, run)
            durable.replace(folder / MANIFEST, manifest.model_dump_json(indent=1, exclude_unset=True).encode())
            if not earlier:
                freeze(sources_in(folder), folder, host)
        except BaseException:
            if not earlier:
                shutil.rmtree(folder)
            raise
    try:
        return list(arena.attempts_of(sit(folder), run))
    except (Refusal, KeyboardInterrupt):
        with locked(arena.folder / RUNS), locked(arena.folder):
            campaign = Campaign(folder)
            if not (earlier or campaign.live or campaign.state.sittings):  # so that it blocks no comparison
                shutil.rmtree(folder)
        raise


def find_earlier(arena: Arena, run: Run) -> Path | None:
    same = (folder for folder, other in arena.runs().items() if (other.cohort, other.cases) == (run.cohort, run.cases))
    return next(same, None)


def exit_code(attempts: list[Attempt]) -> int:
    outcomes = {each.outcome for each in attempts} - {"PASS"}
    return 3 if outcomes & {"RUNNING", "DEFERRED"} else 2 if outcomes == {"STOPPED"} else int(bool(outcomes))
