"""The only writer of a campaign: its journal, rows, artifacts and blobs."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import JsonValue, ValidationError

from orchestrator.campaign.folder import EVENTS, ROWS, TRIALS, Campaign
from orchestrator.errors import JournalError
from orchestrator.journal import durable
from orchestrator.journal.blobs import Blobs
from orchestrator.journal.events import Event, TrialFinished, TrialStarted
from orchestrator.journal.fold import Attempt
from orchestrator.journal.log import Writer
from orchestrator.journal.row import Row

Observer = Callable[[Event], None]


class BlobStore:
    """Keeps the disk off the event loop, which is timing other trials."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    async def fetch(self, digest: str) -> bytes:
        return await asyncio.to_thread(self._blobs.get, digest)

    async def store(self, data: bytes) -> str:
        return await asyncio.to_thread(self._blobs.put, data)


class Ledger(BlobStore):
    def __init__(self, campaign: Campaign, observe: Observer) -> None:
        super().__init__(campaign.blobs)
        self._campaign, self._observe = campaign, observe
        self._packing = not campaign.plan.manifest.early_stopping  # each of whose looks reads every row
        (campaign.folder / TRIALS).mkdir(exist_ok=True)
        self._writer = Writer(campaign.folder / EVENTS, campaign.journal.head)
        self._recorded, self._durable, self._flushing = 0, 0, asyncio.Lock()
        self._flusher = ThreadPoolExecutor(1)  # its own, so that no request waits behind other trials' blobs
        self._rows = (campaign.folder / ROWS).open("w", encoding="utf-8", buffering=1)
        self._rows.writelines(f"{row.model_dump_json()}\n" for row in campaign.state.rows)

    def close(self) -> None:
        self._flusher.shutdown()
        self._writer.sync()
        self._writer.close()
        self._rows.close()

    def record(self, event: Event) -> None:
        """The fold comes first: what it refuses is never written."""
        self._campaign.state.apply(event)
        self._writer.append(event)
        self._recorded += 1
        if isinstance(event, TrialFinished) and (row := (attempt := self._campaign.state.finished[-1]).row):
            self._rows.write(f"{row.model_dump_json()}\n")
            if self._packing:
                attempt.pack()
        self._observe(event)

    def note(self, event: Event) -> None:
        """For callbacks, which cannot fail. If the journal is unwritable, the next `record` says so."""
        try:
            self.record(event)
        except JournalError:
            return

    async def sync(self) -> None:
        """Makes all that was recorded durable. One flush serves all who wait, however many trials are running."""
        wanted = self._recorded
        async with self._flushing:
            if self._durable < wanted:
                recorded = self._recorded
                await asyncio.get_running_loop().run_in_executor(self._flusher, self._writer.sync)
                self._durable = recorded

    async def start(self, attempt: Attempt, node: str | None = None) -> None:
        """The start is durable before the trial's folder exists, and before anything runs."""
        self.record(TrialStarted(trial_id=attempt.trial.trial_id, node=node))
        await self.sync()
        self._campaign.artifact(attempt.trial.trial_id, "").mkdir()

    async def append(self, trial_id: str, artifact: str, data: bytes) -> None:
        with self._campaign.artifact(trial_id, artifact).open("ab") as file:
            file.write(data)

    async def finish(self, attempt: Attempt, fields: dict[str, Any]) -> Row:
        trial_id, rejected = attempt.trial.trial_id, None
        known: dict[str, Any] = {
            "retry_of": attempt.retry_of,
            "node": attempt.node,
            "artifacts": await asyncio.to_thread(self._seal, trial_id),
        }
        plan, fields = self._campaign.plan, dict(fields)
        cli_tokens, known["agent_version"] = (
            fields.pop("cli_tokens", None),
            plan.agent_versions.get(attempt.trial.agent),
        )
        if plan.manifest.named_agents[attempt.trial.agent].provider:
            known |= self._campaign.state.spending.row_fields(trial_id, cli_tokens)
        try:
            if not fields.get("artifacts", {}).items() <= known["artifacts"].items():
                raise ValueError("its artifacts do not have the hashes that its node gave")
            row = Row.of(attempt.trial, **{**fields, **known})
            row.model_dump_json()
        except (ValueError, TypeError) as error:
            problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
            row = Row.of(attempt.trial, "controller_error", detail=f"the row was rejected: {problem}", **known)
            rejected = preserve(fields)
        self.record(TrialFinished(trial_id=trial_id, row=row, rejected_row=rejected))
        await self.sync()
        return row

    def _seal(self, trial_id: str) -> dict[str, str]:
        """Make the artifacts durable, and hash them."""
        folder, hashes = self._campaign.artifact(trial_id, ""), {}
        for path in sorted(folder.glob("*")):
            with path.open("rb") as file:
                hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
            durable.sync(path)
        if hashes:
            durable.sync(folder)
            durable.sync(folder.parent)
        return hashes


def preserve(fields: dict[str, Any]) -> JsonValue:
    try:
        kept: JsonValue = json.loads(json.dumps(fields, allow_nan=False, ensure_ascii=False).encode())
    except (ValueError, TypeError):
        return ascii(fields)
    return kept
