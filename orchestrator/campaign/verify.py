"""Checks a campaign's evidence against itself and against its seals. It needs no Engine and changes nothing.

Someone who can write the folder can rewrite all of it, seals too. Only a hash that was published elsewhere shows that.
"""

# ruff: noqa: PTH113, PTH114, PTH123
# Paths are text here, as making a Path costs more than hashing a small file.

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

import zstandard
from pydantic import ValidationError

from orchestrator.campaign.evidence import entries
from orchestrator.campaign.folder import BLOBS, EVENTS, PLAN, ROWS, TRIALS, Campaign, Moment, read_whole
from orchestrator.campaign.recount import Recount, json_problems, rows_problems, text_problems
from orchestrator.errors import Refusal
from orchestrator.plan.records import Record

SEAL = "seal.json"  # left in a campaign, which may go on
CONTENTS = "bundle.json"  # in a bundle, which may not
VIEWS = [f"report/{name}" for name in ("report.html", "report.json", "report.md", "rows.csv")]
HTML, JSON, MARKDOWN, CSV = VIEWS
ENDS_UNSEEN = ("uncertain_start", "controller_lost")


class Seal(Record):
    trialyard: str
    moment: Moment
    files: dict[str, str]  # the SHA-256 of each, by its path


@dataclass
class Verification:
    verified: bool = False
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    plan_sha256: str | None = None
    head: str | None = None
    records: int | None = None
    sealed_records: int | None = None
    artifacts: int | None = None
    blobs: int | None = None
    recounted: list[str] = field(default_factory=list)


def hash_file(path: Path | str, packed: bool = False) -> str:
    digest = sha256()
    with open(path, "rb", buffering=0) as file:
        stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True) if packed else file
        while chunk := stream.read(1 << 16):
            digest.update(chunk)
    return digest.hexdigest()


class Verifier:
    def __init__(self, folder: Path, result: Verification) -> None:
        self.folder, self.result, self.problems = folder, result, result.problems
        self.files: dict[str, str] = {}  # the SHA-256 of each that has been looked at
        self._links = {"": False}

    def run(self, seals: list[Seal], page: Path | None = None) -> Campaign | None:
        campaign = None
        with self._noting():
            campaign = Campaign(self.folder, locked_by_us=True)
        if campaign:
            bundled = (self.folder / CONTENTS).exists()
            self._journal(campaign)
            self._artifacts(campaign)
            self._blobs(campaign)
            if self._hash(ROWS):
                self.problems += rows_problems(campaign, whole=bundled)
                self.result.recounted.append(ROWS)
            views = {name for name in VIEWS if bundled and self._hash(name)}
            for name in (SEAL, CONTENTS):
                with self._noting():
                    seals = [*seals, *filter(None, [read_seal(self.folder / name)])]
            for seal in seals:
                with self._noting():
                    self._seal(campaign, seal)
            with self._noting():
                if bundled:
                    self._bundled_views(campaign, {name: read_whole(self.folder / name) for name in views})
                elif (self.folder / HTML).exists():
                    self.result.notes.append(f"With no {CONTENTS}, report/ is not checked. --report recounts a page.")
            with self._noting():
                if page:
                    self._page(campaign, page)
        self.problems[:] = dict.fromkeys(self.problems)
        self.result.verified = not self.problems
        return campaign

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.problems.append(str(refusal))
        except ValidationError as error:
            self.problems.append(f"a stored {error.title} has its hash, and is not one that this release can read")

    def _hash(self, name: str) -> str | None:
        """A link is never followed: a bundle made of it would carry off whatever it points to."""
        if name not in self.files:
            path = f"{self.folder}/{name}"
            if {"", ".", ".."} & set(name.split("/")) or not os.path.isfile(path):
                return None
            if self._through_link(name):
                self.problems.append(f"{name} is reached through a symbolic link")
                return None
            self.files[name] = hash_file(path)
        return self.files[name]

    def _through_link(self, name: str) -> bool:
        if name not in self._links:
            self._links[name] = os.path.islink(f"{self.folder}/{name}") or self._through_link(name.rpartition("/")[0])
        return self._links[name]

    def _expect(self, name: str, digest: str, witness: str) -> None:
        if (found := self._hash(name)) != digest:
            self.problems.append(f"{name} does not match its hash in {witness}" if found else f"{name} is missing")

    def _journal(self, campaign: Campaign) -> None:
        result, stored = self.result, (self.folder / PLAN).read_bytes()
        result.plan_sha256, result.head, result.records = campaign.plan_sha256, *campaign.journal.position[:2]
        if stored != json.dumps(json.loads(stored), indent=1).encode() + b"\n":
            self.problems.append(f"{PLAN} has the data that was planned, but not the same bytes")
        self._hash(PLAN)
        self._hash(EVENTS)
        if campaign.journal.torn:
            self.problems.append(f"{EVENTS} ends in a torn line; if a crash did that, see `resume --help`")
        elif campaign.uncertain:
            self.problems.append(f"{EVENTS} is cut short: {campaign.uncertain[0]} has a folder and no start")
        for recovery in campaign.state.recoveries:
            self._expect(recovery.archive, recovery.sha256, "the journal")
            result.notes.append(f"A torn journal was recovered, and is kept as {recovery.archive}.")

    def _artifacts(self, campaign: Campaign) -> None:
        attempts, unhashed = campaign.state.attempts, 0
        recorded = {f"{TRIALS}/{r.trial_id}/{n}": h for r in campaign.state.rows for n, h in r.artifacts.items()}
        for name, digest in recorded.items():
            self._expect(name, digest, "the journal")
        for trial in entries(self.folder / TRIALS):
            if not (attempt := attempts.get(trial.name)):
                self.problems.append(f"{TRIALS}/{trial.name} is of no trial in the journal")
                continue
            for entry in entries(Path(trial)):
                if entry.is_dir() or (name := f"{TRIALS}/{trial.name}/{entry.name}") in recorded:
                    continue  # a subfolder is an investigator's own
                if attempt.row and (attempt.row.artifacts or attempt.row.cause not in ENDS_UNSEEN):
                    self.problems.append(f"{name} was added after its trial ended")
                else:
                    unhashed += bool(self._hash(name))
        self.result.artifacts = len(recorded)
        if unhashed:
            self.result.notes.append(
                f"Files that the journal has no hash of, as it did not see their attempts end: {unhashed}."
            )

    def _blobs(self, campaign: Campaign) -> None:
        present, sound = {entry.name.removesuffix(".zst") for entry in entries(self.folder / BLOBS)}, set()
        for digest in sorted(present):
            name = f"{BLOBS}/{digest}.zst"
            try:
                if self._hash(name) and hash_file(self.folder / name, packed=True) == digest:
                    sound.add(digest)
            except zstandard.ZstdError:
                continue
        states, named = named_blobs(campaign)
        while states:
            named.add(digest := states.pop())
            if digest in sound:
                with self._noting():
                    state = campaign.blobs.state(digest)
                    named.update(state.parts)
                    states |= set(state.others.values()) - named
        self.problems += [f"{BLOBS}/{digest}.zst does not match its hash" for digest in sorted(present - sound)]
        self.problems += [f"{BLOBS}/{digest}.zst is missing" for digest in sorted(named - present)]
        self.result.blobs = len(present)

    def _seal(self, campaign: Campaign, seal: Seal) -> None:
        for name, digest in seal.files.items():
            if name in self.files:
                self._expect(name, digest, "the seal")
            else:  # a seal vouches for nothing that the journal does not account for
                self.problems.append(f"{name} is missing, or is in the seal and no part of the campaign")
        if seal.moment.head != campaign.journal.head or seal.moment.records != campaign.journal.records:
            Campaign(self.folder, as_of=seal.moment)  # which refuses, unless the journal has only grown
        self.result.sealed_records = max(seal.moment.records, self.result.sealed_records or 0)

    def _bundled_views(self, campaign: Campaign, stored: dict[str, bytes]) -> None:
        recount = Recount(campaign, HTML, stored.get(HTML, b""))
        if (views := recount.views).campaign is not campaign:
            raise Refusal(f"{HTML} was not made from the whole of this journal")
        self.problems += recount.problems(
            *json_problems(JSON, stored.get(JSON, b""), views.json()),
            *text_problems(MARKDOWN, stored.get(MARKDOWN, b""), views.markdown()),
            *text_problems(CSV, stored.get(CSV, b""), views.csv()),
        )
        self.result.recounted += VIEWS

    def _page(self, campaign: Campaign, page: Path) -> None:
        recount = Recount(campaign, page.name, read_whole(page))
        self.problems += recount.problems()
        self.result.recounted.append(page.name)
        if later := campaign.journal.records - recount.views.campaign.journal.records:
            self.result.notes.append(f"The journal has gained {later:,} records since {page.name} was made.")


def read_seal(path: Path) -> Seal | None:
    try:
        return Seal.model_validate_json(read_whole(path)) if path.exists() else None
    except ValueError as error:
        raise Refusal(f"{path.name} is damaged, or is from a newer Trialyard") from error


def named_blobs(campaign: Campaign) -> tuple[set[str], set[str]]:
    """The states that the plan and the journal name, and their other blobs."""
    plan, attempts = campaign.plan, campaign.state.attempts.values()
    states = {each.state for each in plan.fixtures.values()} | {row.state for row in campaign.state.rows if row.state}
    named = {*plan.ca_bundles.values(), *(regrade.verdict for attempt in attempts for regrade in attempt.regrades)}
    for each in plan.fixtures.values():
        named |= {each.contract, each.solution, each.alternative, *each.prompts.values(), *each.editing.values()}
        named |= set(each.remote.recipient.values() if each.remote else ())
        named |= set(each.case.blobs if each.case else ())
    return states, set(filter(None, named))
