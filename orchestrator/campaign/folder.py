"""A campaign's folder, opened for reading. This needs no Engine and no sources, and changes nothing."""

import io
from pathlib import Path

from orchestrator.analysis.status import Status, summarise
from orchestrator.campaign.locks import has_controller
from orchestrator.errors import Refusal
from orchestrator.journal.blobs import Blobs
from orchestrator.journal.fold import Attempt, State
from orchestrator.journal.log import Reader
from orchestrator.journal.recovery import uncertain_starts
from orchestrator.plan.plan import decode_plan

PLAN, EVENTS, ROWS, TRIALS, BLOBS = "plan.json", "events.jsonl", "rows.jsonl", "trials", "blobs"


def require_plan(folder: Path) -> None:
    if not (folder / PLAN).is_file():
        raise Refusal(f"{folder} holds no {PLAN}; name a campaign's folder, or make one with `trialyard plan`")


class Campaign:
    def __init__(self, folder: Path, locked_by_us: bool = False) -> None:
        require_plan(folder)
        self.folder, self.blobs = folder, Blobs(folder / BLOBS)
        self.plan, self.plan_sha256 = decode_plan((folder / PLAN).read_bytes())
        self.live = not locked_by_us and has_controller(folder)
        folders = {path.name for path in (folder / TRIALS).glob("*")}  # before the journal, which is ahead of them
        self.state = State(self.plan)
        with (folder / EVENTS).open("rb", 1 << 20) if (folder / EVENTS).exists() else io.BytesIO() as lines:
            self.journal = Reader(lines, self.plan_sha256)
            for event in self.journal:
                self.state.apply(event)
        torn = self.journal.torn and not self.live  # a live controller may be in the middle of a line
        self.uncertain = uncertain_starts(self.state, torn, folders)
        self.needs_recovery = torn or bool(self.uncertain)
        self.state.reserve(self.uncertain)

    def status(self) -> Status:
        return summarise(self.state, self.plan_sha256, self.live, self.uncertain if self.needs_recovery else None)

    def find(self, wanted: str) -> Attempt:
        """By id, or by a prefix that fits one scheduled trial."""
        prefix, dot, number = wanted.strip().lower().partition(".")
        matches = [trial_id + dot + number for trial_id in self.state.chains if trial_id.startswith(prefix)]
        if len(matches) != 1 or matches[0] not in self.state.attempts:
            problem = "more than one trial" if len(matches) > 1 else "no trial"
            raise Refusal(f"{wanted} fits {problem}; `trialyard show` lists them")
        return self.state.attempts[matches[0]]

    def artifact(self, trial_id: str, name: str) -> Path:
        return self.folder / TRIALS / trial_id / name
