"""What one attempt left in the campaign's folder."""

import os
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from oracles.records import Omissions, Verdict
from orchestrator.campaign.folder import Campaign
from orchestrator.errors import Refusal
from orchestrator.journal.fold import Attempt
from orchestrator.plan.plan import key

VERDICT = TypeAdapter(Verdict)
FIRST = ("prompt.txt", "stdout", "stderr")


class Evidence(NamedTuple):
    texts: dict[str, str]
    verdict: Verdict | None
    omitted: Omissions | None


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
