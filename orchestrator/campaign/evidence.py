"""What one attempt left in the campaign's folder."""

import os
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from oracles.records import Verdict
from orchestrator.analysis.trial_page import Evidence, Timeline
from orchestrator.campaign.folder import Campaign
from orchestrator.errors import Refusal
from orchestrator.journal.fold import Attempt
from orchestrator.journal.log import TRIAL_ID
from orchestrator.plan.plan import key

VERDICT = TypeAdapter(Verdict)
FIRST = ("prompt.txt", "stdout", "stderr")
EACH_END = 100  # the events that a long timeline keeps


def final_state(attempt: Attempt) -> str:
    if not attempt.row or not attempt.row.state:
        raise Refusal(f"{attempt.trial.trial_id} has no final state; `trialyard shell --initial` opens its fixture")
    return attempt.row.state


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """Hidden ones are a file manager's, or the drafts of a write that crashed."""
    found = os.scandir(folder) if folder.is_dir() else ()
    return sorted((entry for entry in found if not entry.name.startswith(".")), key=lambda entry: entry.name)


def read_evidence(campaign: Campaign, attempt: Attempt) -> Evidence:
    """If the row has hashes, only the files that it names. Links are not followed."""
    trial, row, plan = attempt.trial, attempt.row, campaign.plan
    folder, recorded = campaign.artifact(trial.trial_id, ""), row.artifacts if row else {}
    found = [entry.name for entry in entries(folder) if entry.is_file(follow_symlinks=False)]
    files = {name: (folder / name).read_bytes() for name in found if name in recorded or not recorded}
    for name, digest in recorded.items():
        if name not in files or sha256(files[name]).hexdigest() != digest:
            raise Refusal(f"{folder / name} is not what the journal recorded; restore it from a copy")
    verdict = files.pop("verdict.json", None)
    files.pop("provider.jsonl", None)
    if "prompt.txt" not in files and key(trial.workflow, trial.subject, trial.variant) in plan.fixtures:
        files["prompt.txt"] = campaign.blobs.get(plan.fixture(trial).prompts[trial.condition.name])
    judged = row and (row.state or row.case) and "verdict.json" in recorded and row.outcome != "interrupted"
    return Evidence(
        {name: files[name].decode(errors="replace") for name in (*FIRST, *files) if name in files},
        VERDICT.validate_json(verdict) if verdict and judged else None,
        campaign.blobs.state(row.state).omitted if row and row.state else None,
    )


def read_timelines(campaign: Campaign, attempts: Sequence[Attempt]) -> Iterator[Timeline]:
    """One pass finds where each attempt's records are. Only those that are shown are parsed, when their turn comes."""
    starts: dict[bytes, list[int]] = {attempt.trial.trial_id.encode(): [] for attempt in attempts}
    with campaign.open_journal() as journal:
        at = 0
        for line in islice(journal, campaign.journal.records):
            if (named := TRIAL_ID.search(line)) and named[1] in starts:
                starts[named[1]].append(at)
            at += len(line)

        def record(start: int) -> Any:
            journal.seek(start)
            return from_json(journal.readline())

        for every in starts.values():
            shown = every if len(every) <= 2 * EACH_END else every[:EACH_END] + every[-EACH_END:]
            yield Timeline([each for each in map(record, shown) if "trial_id" in each], len(every) - len(shown))
