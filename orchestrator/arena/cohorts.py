"""Turns one `arena run` into a campaign, or finds the campaign that it left unfinished."""

import shutil
from dataclasses import replace
from pathlib import Path

from orchestrator.arena.records import Attempt, Run
from orchestrator.arena.store import RUN, RUNS, Arena, Sit, locked, write_record
from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.freeze import freeze
from orchestrator.campaign.gate import secret, take_keys
from orchestrator.campaign.host import Host
from orchestrator.campaign.sources import Sources, differences, load_sources
from orchestrator.errors import Refusal
from orchestrator.journal import durable
from orchestrator.plan.manifest import Manifest

MANIFEST = "manifest.json"


def attempt(arena: Arena, run: Run, manifest: Manifest, host: Host, sit: Sit, plan_only: bool) -> list[Attempt]:
    def sources_in(folder: Path) -> Sources:
        sources = load_sources(folder / MANIFEST, folder, manifest)
        return replace(sources, digests={**sources.digests, RUN: run.digest})

    (arena.folder / RUNS).mkdir(exist_ok=True)
    with locked(arena.folder / RUNS):  # so that the same command, given twice at once, schedules its attempts once
        folder = earlier = find_earlier(arena, run) if run.is_schedule else None
        if folder and (changed := differences(Campaign(folder).plan, sources_in(folder).digests)):
            raise Refusal(
                f"cohort {run.cohort} was frozen with other settings ({changed.replace(RUN, 'its flags or its runner')}"
                "). Repeat the first command to go on with it, or name a new cohort."
            )
        if not folder:
            take_keys(manifest, host)  # which refuses a pasted key, before `secret` could repeat it as a name
            for provider in () if plan_only else manifest.providers.values():  # before minutes of building images
                secret(host, provider.key_env, f"the key for {provider.base_url}")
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
