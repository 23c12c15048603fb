"""Joining a study, and leaving it."""

import fcntl
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.campaign.folder import BLOBS, EVENTS, PLAN
from orchestrator.campaign.locks import campaign_lock, opened, try_lock
from orchestrator.errors import Refusal
from orchestrator.journal import durable, log
from orchestrator.journal.events import ConsentGiven, PlaceTaken, PlaceWithdrawn
from orchestrator.plan.plan import decode_plan, encode_plan
from orchestrator.plan.records import suggest
from orchestrator.study.folder import SHARED, Study, open_study
from orchestrator.study.freeze import plan_for
from orchestrator.study.protocol import allocate

LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"  # none that is read as another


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
        shutil.copytree(folder / SHARED / BLOBS, draft / BLOBS)
        for blob in (draft / BLOBS).iterdir():
            durable.sync(blob)
        durable.replace(draft / PLAN, plan)
        durable.replace(draft / EVENTS, log.encode(ConsentGiven(place=place, code=code), decode_plan(plan)[1])[0])
        durable.sync(draft.rename(study.home(place)).parent)
        study.register(PlaceTaken(place=place, stratum=stratum, sequence=sequence))
    return code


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
