"""What to do with a journal that has lost its end."""

from collections.abc import Collection
from hashlib import sha256
from itertools import count, takewhile
from pathlib import Path

from orchestrator.journal import durable, log
from orchestrator.journal.events import JournalRecovered
from orchestrator.journal.fold import State


def uncertain_starts(state: State, torn: bool, folders: Collection[str]) -> list[str]:
    """Attempts that may have begun although the journal shows no start.

    A start is durable before its folder is made, so a folder without one proves that records are gone.
    And when a torn record follows no unfinished start, it may have been the next one.
    """
    pending = [attempt.trial.trial_id for attempt in state.pending()]
    suspect = torn and not any(attempt.unresolved for attempt in state.attempts.values())
    uncertain = [trial_id for place, trial_id in enumerate(pending) if trial_id in folders or (suspect and place == 0)]
    for trial_id, chain in state.chains.items():  # and retries, of which the journal may have lost all trace
        if chain[-1].started or chain[-1].trial.trial_id in folders:
            uncertain += takewhile(folders.__contains__, (f"{trial_id}.{number}" for number in count(len(chain) + 1)))
    return uncertain


def recover(path: Path, intact_bytes: int, head: str, uncertain: list[str]) -> None:
    """Archive the exact bytes, then swap in the intact prefix and a record of what was done."""
    original = path.read_bytes() if path.exists() else b""
    digest = sha256(original).hexdigest()
    archive = path.with_name(f"events.torn-{digest[:16]}.jsonl")
    durable.replace(archive, original)
    event = JournalRecovered(archive=archive.name, sha256=digest, intact_bytes=intact_bytes, uncertain=uncertain)
    durable.replace(path, original[:intact_bytes] + log.encode(event, head)[0])
