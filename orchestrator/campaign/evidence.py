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


def read_evidence(campaign: Campaign, attempt: Attempt) -> Evidence:
    """Of a finished attempt, only the files that its row names."""
    trial, row, plan = attempt.trial, attempt.row, campaign.plan
    folder, files = campaign.artifact(trial.trial_id, ""), {}
    found = {entry.name: entry for entry in os.scandir(folder) if entry.is_file()} if folder.is_dir() else {}
    for name in row.artifacts if row else sorted(found):
        files[name] = Path(found[name]).read_bytes() if name in found else b""
        if row and (name not in found or sha256(files[name]).hexdigest() != row.artifacts[name]):
            raise Refusal(f"{folder / name} is not what the journal recorded; restore it from a copy")
    verdict = files.pop("verdict.json", None)
    files.pop("provider.jsonl", None)
    if "prompt.txt" not in files and key(trial.workflow, trial.subject, trial.variant) in plan.fixtures:
        files["prompt.txt"] = campaign.blobs.get(plan.fixture(trial).prompts[trial.condition.name])
    judged = row and row.state and row.outcome != "interrupted"
    return Evidence(
        {name: files[name].decode(errors="replace") for name in (*FIRST, *files) if name in files},
        VERDICT.validate_json(verdict) if verdict and judged else None,
        campaign.blobs.state(row.state).omitted if row and row.state else None,
    )
