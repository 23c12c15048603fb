"""What one attempt left in the campaign's folder."""

from hashlib import sha256
from typing import NamedTuple

from pydantic import TypeAdapter

from oracles.records import Omissions, Verdict
from orchestrator.campaign.folder import Campaign
from orchestrator.errors import Refusal
from orchestrator.journal.fold import Attempt


class Evidence(NamedTuple):
    texts: dict[str, str]
    verdict: Verdict | None
    omitted: Omissions | None


def final_state(attempt: Attempt) -> str:
    if not attempt.row or not attempt.row.state:
        raise Refusal(f"{attempt.trial.trial_id} has no final state; `trialyard shell --initial` opens its fixture")
    return attempt.row.state


def read_evidence(campaign: Campaign, attempt: Attempt) -> Evidence:
    trial, row = attempt.trial, attempt.row
    folder = campaign.artifact(trial.trial_id, "")
    files = {path.name: path.read_bytes() for path in folder.glob("*")}
    for name, digest in row.artifacts.items() if row else ():
        if name not in files or sha256(files[name]).hexdigest() != digest:
            raise Refusal(f"{folder / name} is not what the journal recorded; restore it from a copy")
    files["prompt.txt"] = campaign.blobs.get(campaign.plan.fixture(trial).prompts[trial.condition.name])
    judged = row and row.state and "verdict.json" in row.artifacts and row.outcome != "interrupted"
    return Evidence(
        {name: files[name].decode(errors="replace") for name in ("prompt.txt", "stdout", "stderr") if name in files},
        TypeAdapter(Verdict).validate_json(files["verdict.json"]) if judged else None,
        campaign.blobs.state(row.state).omitted if row and row.state else None,
    )
