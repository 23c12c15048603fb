import asyncio
import errno
import os
import tracemalloc
from contextlib import closing
from hashlib import sha256

import pytest

from orchestrator.campaign.evidence import read_evidence
from orchestrator.campaign.folder import EVENTS, ROWS, Campaign
from orchestrator.campaign.ledger import Ledger
from orchestrator.errors import JournalError, Refusal
from orchestrator.journal.log import Writer
from tests.unit.helpers import fields_for, json_lines, make_plan, open_campaign, ran, started

PAIR = make_plan()
FIRST, SECOND = PAIR.schedule


def ledger_of(campaign):
    return closing(Ledger(campaign, lambda _: None))


def run_first(folder, fields):
    """Takes the first trial through the ledger, and opens the folder afresh."""
    campaign = open_campaign(folder, PAIR)
    attempt = campaign.find(FIRST.trial_id)
    with ledger_of(campaign) as ledger:
        asyncio.run(ledger.start(attempt))
        for chunk in (b"out", b"put"):
            asyncio.run(ledger.append(FIRST.trial_id, "stdout", chunk))
        asyncio.run(ledger.finish(attempt, fields))
    return Campaign(folder)


def test_a_finished_row_holds_the_hashes_of_its_artifacts(tmp_path):
    campaign = run_first(tmp_path, fields_for())
    (row,) = campaign.state.rows
    assert (row.outcome, row.artifacts) == ("success", {"stdout": sha256(b"output").hexdigest()})
    assert json_lines(tmp_path / ROWS) == [row.model_dump()]
    campaign.artifact(FIRST.trial_id, "stdout").write_text("edited")
    with pytest.raises(Refusal, match="stdout is not what the journal recorded"):
        read_evidence(campaign, campaign.find(FIRST.trial_id))


def test_a_controller_keeps_its_rows_small_and_whole(tmp_path):
    plan = make_plan(repetitions=200)
    campaign, fields = open_campaign(tmp_path, plan), {"agent_seconds": 0.25, "tokens": 0, "detail": "é"}
    with ledger_of(campaign) as ledger:
        for event in ran(plan.schedule[0], timeout_seconds=1):
            ledger.record(event)
        tracemalloc.start()
        for event in (event for trial in plan.schedule[1:] for event in ran(trial, **fields)):
            ledger.record(event)
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert kept < 1000 * len(plan.schedule)
    assert campaign.state.rows == Campaign(tmp_path).state.rows


def test_a_start_is_durable_before_the_trials_folder_exists(tmp_path, monkeypatch):
    campaign, seen = open_campaign(tmp_path, PAIR), []
    folder = campaign.artifact(FIRST.trial_id, "")
    with ledger_of(campaign) as ledger:
        monkeypatch.setattr(os, "fsync", lambda _: seen.append((len(json_lines(tmp_path / EVENTS)), folder.exists())))
        asyncio.run(ledger.start(campaign.find(FIRST.trial_id)))
        assert seen == [(1, False)] and folder.is_dir()


@pytest.mark.parametrize(
    ("fields", "is_json"),
    [
        (fields_for(tokens=-1), True),
        (fields_for(preserved=False), True),
        (fields_for("no_change", outcome="success"), True),
        (fields_for(surprise=[1, {"a": None}]), True),
        (fields_for("luck"), True),
        ({}, True),
        (fields_for(agent_seconds=float("nan")), False),
        (fields_for(tokens={1, 2}), False),
        (fields_for(detail="\udcff"), False),
    ],
)
def test_a_rejected_row_is_kept_beside_an_infrastructure_failure(tmp_path, fields, is_json):
    (row,) = run_first(tmp_path, fields).state.rows
    assert (row.outcome, row.cause) == ("infrastructure_failure", "controller_error")
    assert json_lines(tmp_path / EVENTS)[-1]["rejected_row"] == (fields if is_json else ascii(fields))
    assert json_lines(tmp_path / ROWS) == [row.model_dump()]


@pytest.mark.parametrize("fields", [fields_for(), fields_for(timeout_seconds=1)], ids=["plain", "budget truncated"])
def test_rows_are_rebuilt_from_the_journal_as_they_were_first_written(tmp_path, fields):
    campaign = run_first(tmp_path, fields)
    written = json_lines(tmp_path / ROWS)
    (tmp_path / ROWS).write_text('{"stale": true}\n{"torn')
    with ledger_of(campaign):
        assert json_lines(tmp_path / ROWS) == written


def test_a_later_sitting_continues_the_chain_and_never_writes_a_contradiction(tmp_path):
    with ledger_of(open_campaign(tmp_path, PAIR, ran(FIRST))) as ledger:
        with pytest.raises(JournalError, match="starts twice"):
            ledger.record(started(FIRST))
        for event in ran(SECOND):
            ledger.record(event)
    assert Campaign(tmp_path).status().counts["success"] == len(json_lines(tmp_path / ROWS)) == 2


def test_after_a_failed_write_nothing_follows_the_torn_line(tmp_path):
    head = open_campaign(tmp_path, PAIR).journal.head
    with closing(Writer(tmp_path / EVENTS, head)) as writer:
        file = writer._file

        class Full:
            def write(self, data):
                if file.tell():
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                return file.write(data[:10])

        for writer._file in (Full(), file):
            with pytest.raises(JournalError, match="No space left"):
                writer.append(started(FIRST))
    assert (tmp_path / EVENTS).stat().st_size == 10
    assert Campaign(tmp_path).uncertain == [FIRST.trial_id]
