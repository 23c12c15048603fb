"""Joining a study, and leaving it."""

import fcntl
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.analysis.document import Table
from orchestrator.campaign.folder import BLOBS, EVENTS, PLAN
from orchestrator.campaign.locks import campaign_lock, opened, try_lock
from orchestrator.errors import Refusal
from orchestrator.journal import durable, log
from orchestrator.journal.events import ConsentGiven, PlaceTaken, PlaceWithdrawn
from orchestrator.plan.plan import Plan, decode_plan, encode_plan
from orchestrator.plan.records import suggest
from orchestrator.study import pages
from orchestrator.study.folder import MARK, SHARED, Study, open_study
from orchestrator.study.protocol import ORDERS, allocate
from orchestrator.study.questions import Desk, choose

LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"  # none that is read as another


def welcome(study: Study, desk: Desk) -> str:
    """Nothing is stored unless they agree. Returns their code."""
    desk.say(pages.consent_page(study.design))
    choose(desk, "Type agree to take part, or stop", "agree")
    desk.say(["Which of these describes you?", Table(["Group", "Experience"], list(study.protocol.strata.items()))])
    stratum = choose(desk, "Type the name of your group", "|".join(map(re.escape, study.protocol.strata)))
    return enrol(study.folder, stratum)


def enrol(folder: Path, stratum: str) -> str:
    """Call it once consent is given. The code is random, and says nothing about its holder."""
    with open_study(folder) as study:
        if stratum not in study.protocol.strata:
            raise Refusal(f"there is no stratum {stratum}; {suggest(stratum, list(study.protocol.strata))}")
        study.require_registered()
        place = len(study.places) + 1
        sequence = allocate([each.sequence for each in study.active if each.stratum == stratum])
        code = "-".join("".join(secrets.choice(LETTERS) for _ in range(4)) for _ in range(2))
        plan, draft = encode_plan(plan_for(study, place, sequence)), study.home(place).with_name(".enrolling")
        shutil.rmtree(draft, ignore_errors=True)
        (draft / BLOBS).mkdir(parents=True)
        for blob in (folder / SHARED / BLOBS).glob("*.zst"):
            share(blob, draft / BLOBS)
        durable.sync(draft / BLOBS)
        durable.replace(draft / PLAN, plan)
        durable.replace(draft / EVENTS, log.encode(ConsentGiven(place=place, code=code), decode_plan(plan)[1])[0])
        durable.sync(draft.rename(study.home(place)).parent)
        study.register(PlaceTaken(place=place, stratum=stratum, sequence=sequence))
    return code


def plan_for(study: Study, place: int, sequence: int) -> Plan:
    protocol, shared, schedule = study.protocol, study.shared_plan(), []
    trials = {(trial.workflow, trial.subject, trial.variant): trial for trial in shared.schedule}
    for subject, task_set in ORDERS[sequence].periods(protocol):
        for split, tasks in (("practice", protocol.practice), ("development", protocol.task_sets[task_set])):
            for task in tasks:
                trial = trials[study.design.task_names[task], subject, min(task_set, max(shared.manifest.variants))]
                schedule.append(trial.model_copy(update={"split": split, "mock": protocol.mode == "rehearsal"}))
    sources = {**shared.sources, MARK: study.mark(place, sequence)}
    return shared.model_copy(update={"schedule": schedule, "sources": sources})


def share(blob: Path, folder: Path) -> None:
    """A blob never changes, so all participants can hold the one file."""
    try:
        (folder / blob.name).hardlink_to(blob)
    except OSError:  # a file system without links, or too many of them
        durable.sync(Path(shutil.copy(blob, folder)))


@contextmanager
def seated(study: Study, place: PlaceTaken) -> Iterator[None]:
    """Held from a participant's first question to their last. The campaign's own lock is free between tasks."""
    (blobs := study.home(place.place) / BLOBS).mkdir(parents=True, exist_ok=True)
    with opened(blobs) as fd:
        if not try_lock(fd, fcntl.LOCK_EX):
            raise Refusal("this participant is at work in another terminal; stop there first")
        yield


def leaver(study: Study, who: str) -> PlaceTaken:
    """By code, or by the number of a place whose folder is lost or unreadable."""
    return next((each for each in study.active if str(each.place) == who), None) or study.find(who)


def withdraw(folder: Path, who: str) -> PlaceTaken:
    """The register comes first, so that whoever opens the study next finishes an erasure that is cut off."""
    with open_study(folder) as study:
        place = leaver(study, who)
        with seated(study, place), campaign_lock(study.home(place.place)):
            study.register(PlaceWithdrawn(place=place.place))
            study.erase(place.place)
    return place
