import os
from hashlib import sha256

import pytest

from orchestrator.analysis.status import Recovery, standing
from orchestrator.campaign.folder import EVENTS, Campaign
from orchestrator.campaign.locks import campaign_lock
from orchestrator.errors import JournalError, Refusal
from orchestrator.journal.events import SittingEnded
from orchestrator.journal.recovery import recover
from tests.unit.helpers import contents, fold, make_plan, ran, retried, started, write_campaign

PAIR = make_plan()
FIRST, SECOND = PAIR.schedule
HISTORY = [*ran(FIRST), *ran(SECOND, "wrong_tree"), SittingEnded(reason="complete")]
# By the number of whole lines: both trials' standings after a cut between lines, and after one inside the next.
EXPECTED = [
    (["unstarted", "unstarted"], ["interrupted", "unstarted"], [FIRST.trial_id]),
    (["interrupted", "unstarted"], ["interrupted", "unstarted"], []),
    (["success", "unstarted"], ["success", "interrupted"], [SECOND.trial_id]),
    (["success", "interrupted"], ["success", "interrupted"], []),
    (["success", "failure"], ["success", "failure"], []),
]


def standings(campaign):
    return [standing(attempt, campaign.live) for attempt in campaign.state.attempts.values()]


def acknowledge(campaign):
    recover(campaign.folder / EVENTS, campaign.journal.intact_bytes, campaign.journal.head, campaign.uncertain)
    return Campaign(campaign.folder)


def tear(folder):
    with (folder / EVENTS).open("ab") as journal:
        journal.write(b'{"v":1,"pr')
    return Campaign(folder)


@pytest.mark.parametrize("whole", range(len(HISTORY)))
def test_a_journal_cut_at_every_byte_follows_the_recovery_rules(tmp_path, monkeypatch, whole):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    path = write_campaign(tmp_path, PAIR, HISTORY) / EVENTS
    lines, (between, inside, uncertain) = path.read_bytes().splitlines(keepends=True), EXPECTED[whole]
    path.write_bytes(intact := b"".join(lines[:whole]))
    campaign = Campaign(tmp_path)
    assert (standings(campaign), campaign.needs_recovery, campaign.status().recoveries) == (between, False, [])

    for length in range(1, len(lines[whole])):
        path.unlink()
        path.write_bytes(cut := intact + lines[whole][:length])
        before, campaign = contents(tmp_path), Campaign(tmp_path)
        assert (standings(campaign), campaign.status().recoveries) == (inside, [Recovery(False, uncertain)])
        assert contents(tmp_path) == before

        recovered = acknowledge(campaign)
        (archive,) = contents(tmp_path).keys() - before.keys()
        assert (standings(recovered), recovered.needs_recovery) == (inside, False)
        assert recovered.status().recoveries == [Recovery(True, uncertain, archive.name, sha256(cut).hexdigest())]
        assert archive.read_bytes() == cut
        assert path.read_bytes().startswith(intact) and path.read_bytes().count(b"\n") == whole + 1
        archive.unlink()


def test_an_uncertain_start_is_charged_for_but_never_measured_or_run(tmp_path):
    state = acknowledge(tear(write_campaign(tmp_path, PAIR))).state
    (row,) = state.rows
    assert (row.cause, row.agent_seconds, row.trial_seconds) == ("uncertain_start", None, None)
    assert (state.reserved_seconds, state.wall_seconds) == (120, 0)
    with pytest.raises(JournalError, match="starts twice"):
        state.apply(started(FIRST))


def test_a_second_tear_keeps_the_first_archive(tmp_path):
    acknowledge(tear(write_campaign(tmp_path, PAIR)))
    recoveries = acknowledge(tear(tmp_path)).status().recoveries
    assert [recovery.uncertain for recovery in recoveries] == [[FIRST.trial_id], [SECOND.trial_id]]
    assert all(sha256((tmp_path / r.archive).read_bytes()).hexdigest() == r.sha256 for r in recoveries)


def test_a_scheduled_retry_can_be_the_uncertain_start(tmp_path):
    history = [*ran(FIRST, "no_change"), *ran(SECOND), *retried(FIRST, "unstarted")]
    campaign = acknowledge(tear(write_campaign(tmp_path, PAIR, history)))
    assert campaign.state.rows[:2] == fold(PAIR, history).rows
    assert (campaign.state.rows[2].cause, campaign.state.rows[2].retry_of) == ("uncertain_start", FIRST.trial_id)


@pytest.mark.parametrize("kept", [0, 1, 2])
def test_retries_that_left_only_their_folders_stay_in_the_record(tmp_path, kept):
    write_campaign(tmp_path, PAIR, ran(FIRST, "no_change")[:kept])
    ids = [FIRST.trial_id + suffix for suffix in ("", ".2", ".3")]
    for trial_id in ids:
        (tmp_path / "trials" / trial_id).mkdir(parents=True)
    assert Campaign(tmp_path).needs_recovery
    state = acknowledge(Campaign(tmp_path)).state
    first = ["uncertain_start", "controller_lost", "no_change"][kept]
    assert [(row.trial_id, row.cause) for row in state.rows] == list(
        zip(ids, [first, *["uncertain_start"] * 2], strict=True)
    )
    assert state.next_id(FIRST.trial_id) == f"{FIRST.trial_id}.4"


@pytest.mark.parametrize("journal", ["cut between lines", "deleted"])
def test_a_trials_folder_without_a_start_shows_that_records_are_lost(tmp_path, journal):
    write_campaign(tmp_path, PAIR)
    if journal == "deleted":
        (tmp_path / EVENTS).unlink()
    Campaign(tmp_path).artifact(SECOND.trial_id, "").mkdir(parents=True)
    campaign = Campaign(tmp_path)
    assert (campaign.needs_recovery, campaign.uncertain) == (True, [SECOND.trial_id])
    recovered = acknowledge(campaign)
    assert (standings(recovered), recovered.needs_recovery) == (["unstarted", "interrupted"], False)


def test_half_a_line_from_a_live_controller_is_no_tear(tmp_path):
    with campaign_lock(write_campaign(tmp_path, PAIR, [started(FIRST)])):
        campaign = tear(tmp_path)
        assert (standings(campaign), campaign.needs_recovery) == (["running", "unstarted"], False)
        assert Campaign(tmp_path, locked_by_us=True).needs_recovery
        with pytest.raises(Refusal, match="another controller"), campaign_lock(tmp_path):
            pass
