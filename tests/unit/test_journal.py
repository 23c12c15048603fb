import json
from hashlib import sha256

import pytest

from orchestrator.campaign.folder import EVENTS, PLAN, Campaign
from orchestrator.errors import JournalError, Refusal
from orchestrator.journal import events
from orchestrator.journal.blobs import Blobs
from orchestrator.journal.log import Reader
from orchestrator.plan.plan import decode_plan, encode_plan
from orchestrator.plan.records import digest
from tests.unit.helpers import (
    finished,
    fold,
    json_lines,
    make_plan,
    make_row,
    open_campaign,
    ran,
    retried,
    started,
    write_campaign,
)

PAIR = make_plan()
FIRST, SECOND = PAIR.schedule
STRANGER = FIRST.model_copy(update={"trial_id": "0" * 12})
HISTORY = [
    events.SittingStarted(engine={"version": "1"}, queued_seconds=0, at=1),
    *ran(FIRST, "wrong_tree", detail='line\nbreak \u2028 \0 é ","hash":"', tokens=0),
    events.EngineEvent(trial_id=FIRST.trial_id, role="agent", action="die", engine_time_ns=2**62, exit_code=0),
    events.EngineGap(detail="closed"),
    *ran(SECOND, agent_seconds=0.1),
    events.SittingEnded(reason="complete"),
]


def altered(**changes):
    """A finish of the first trial whose row skips validation."""
    event = finished(FIRST)
    return event.model_copy(update={"row": event.row.model_copy(update=changes)})


def test_plan_and_events_come_back_as_written(tmp_path):
    campaign = open_campaign(tmp_path, PAIR, HISTORY)
    assert campaign.plan == PAIR
    with (tmp_path / EVENTS).open("rb") as lines:
        assert list(Reader(lines, campaign.plan_sha256)) == HISTORY
    assert [(row.outcome, row.tokens) for row in campaign.state.rows] == [("failure", 0), ("success", None)]
    assert (campaign.needs_recovery, campaign.state.engine_gaps, campaign.state.stop_reason) == (False, 1, "complete")


def test_the_chain_can_be_checked_with_plain_json_and_sha256(tmp_path):
    previous = open_campaign(tmp_path, PAIR, HISTORY).plan_sha256
    for line in (tmp_path / EVENTS).read_bytes().splitlines():
        record = json.loads(line)
        assert (record["v"], record["prev"]) == (1, previous)
        assert record["hash"] == (previous := sha256(line.rpartition(b',"hash"')[0]).hexdigest())
    assert len(json_lines(tmp_path / EVENTS)) == len(HISTORY)


def test_any_changed_byte_is_noticed(tmp_path):
    plan_sha256 = open_campaign(tmp_path, PAIR, HISTORY).plan_sha256
    data = (tmp_path / EVENTS).read_bytes()
    for place in range(len(data) - 1):
        changed = data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]
        with pytest.raises(JournalError, match=f"line {data.count(10, 0, place) + 1} "):
            list(Reader(changed.splitlines(keepends=True), plan_sha256))
    (tmp_path / EVENTS).write_bytes(data[:-1] + b" ")
    assert Campaign(tmp_path).needs_recovery


@pytest.mark.parametrize("place", range(len(HISTORY) - 1))
@pytest.mark.parametrize("pattern", ["b", "aab", "ba", "a-b"], ids=["dropped", "duplicated", "swapped", "blank line"])
def test_lines_out_of_sequence_are_refused(tmp_path, place, pattern):
    path = write_campaign(tmp_path, PAIR, HISTORY) / EVENTS
    lines = path.read_bytes().splitlines(keepends=True)
    lines[place : place + 2] = [{"a": lines[place], "b": lines[place + 1], "-": b"\n"}[key] for key in pattern]
    path.write_bytes(b"".join(lines))
    with pytest.raises(JournalError, match=r"does not follow|another plan|does not match its hash"):
        Campaign(tmp_path)


def test_a_journal_of_another_plan_is_refused_even_with_the_same_trial_ids(tmp_path):
    write_campaign(tmp_path, PAIR, HISTORY)
    (tmp_path / PLAN).write_bytes(encode_plan(make_plan(trial_timeout_seconds=60)))
    with pytest.raises(JournalError, match="another plan"):
        Campaign(tmp_path)


@pytest.mark.parametrize(
    ("version", "event", "message"), [(2, "engine_gap", "newer format"), (1, "lunch", "no event that this release")]
)
def test_well_chained_records_of_an_unknown_kind_are_refused(tmp_path, version, event, message):
    body = f'{{"v":{version},"prev":"{open_campaign(tmp_path, PAIR).plan_sha256}","event":"{event}","detail":""'
    (tmp_path / EVENTS).write_text(f'{body},"hash":"{sha256(body.encode()).hexdigest()}"}}\n')
    with pytest.raises(JournalError, match=message):
        Campaign(tmp_path)


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ([started(STRANGER)], "not in the plan"),
        ([finished(STRANGER)], "not in the plan"),
        ([events.EngineEvent(trial_id="x", role="agent", action="die", engine_time_ns=1)], "not in the plan"),
        ([started(FIRST), started(FIRST)], "starts twice"),
        ([*ran(FIRST, "no_change"), started(FIRST)], "starts twice"),
        ([*ran(FIRST, "not_applicable"), started(FIRST)], "starts twice"),
        ([*ran(FIRST, "no_change"), finished(FIRST)], "finishes twice"),
        ([finished(FIRST)], "does not go with its start"),
        ([started(FIRST), finished(FIRST, "not_applicable")], "does not go with its start"),
        *(
            ([started(FIRST), altered(**{field: getattr(SECOND, field, None) or "other"})], "does not match the plan")
            for field in ("trial_id", "subject", "model", "retry_of")
        ),
        *(
            ([started(FIRST), altered(**{field: value})], "does not match the plan")
            for field, value in {"block": "x", "instruction_level": "full", "mock": False, "variant": 1}.items()
        ),
        ([started(FIRST), altered(outcome="failure")], "does not give outcome"),
        ([started(FIRST), altered(cause="luck")], "does not give outcome"),
        ([started(FIRST), altered(completed=None)], "both completed and preserved"),
        ([started(FIRST), altered(preserved=False)], "both completed and preserved"),
        ([started(FIRST), altered(tokens=-1)], "greater than or equal to 0"),
        (retried(FIRST), "does not follow a finished attempt"),
        ([started(FIRST), *retried(FIRST)], "does not follow a finished attempt"),
        ([*ran(FIRST), *retried(FIRST), *retried(FIRST)], "does not follow a finished attempt"),
        (
            [
                *ran(FIRST),
                *retried(FIRST),
                events.RetryScheduled(trial_id=f"{FIRST.trial_id}.3", retry_of=FIRST.trial_id),
            ],
            "does not follow a finished attempt",
        ),
        ([*ran(FIRST), events.RetryScheduled(trial_id=SECOND.trial_id, retry_of=FIRST.trial_id)], "does not follow"),
    ],
)
def test_well_chained_contradictions_are_refused(tmp_path, history, message):
    with pytest.raises(JournalError, match=message):
        open_campaign(tmp_path, PAIR, history)


def test_an_edited_plan_is_refused(tmp_path):
    stored = encode_plan(PAIR)
    for edited in (stored.replace(b'"seed": 0', b'"seed": 1'), stored[:-20], b"", b"[]", b"7", b"\xff"):
        (tmp_path / PLAN).write_bytes(edited)
        with pytest.raises(Refusal, match="changed after planning"):
            Campaign(tmp_path)


def test_a_reformatted_plan_keeps_its_hash():
    stored = encode_plan(PAIR)
    assert decode_plan(json.dumps(json.loads(stored), sort_keys=True).encode()) == decode_plan(stored)


@pytest.mark.parametrize("change", [{"format": 99}, {"a_later_field": 1}])
def test_a_plan_from_a_later_release_asks_for_an_upgrade(change):
    data = PAIR.model_dump(mode="json") | change
    with pytest.raises(Refusal, match="upgrade"):
        decode_plan(json.dumps({"plan_sha256": digest(data), **data}).encode())


def test_a_folder_without_a_plan_is_refused(tmp_path):
    with pytest.raises(Refusal, match=f"holds no {PLAN}"):
        Campaign(tmp_path)


def test_a_trial_is_found_by_a_prefix_that_fits_it_alone(tmp_path):
    campaign = open_campaign(tmp_path, PAIR, [*ran(FIRST), *retried(FIRST)])
    assert campaign.find(FIRST.trial_id[:6].upper()).trial == FIRST
    assert campaign.find(f"{FIRST.trial_id[:6]}.2").retry_of == FIRST.trial_id
    for wanted, message in (("", "more than one"), ("z", "no trial"), (f"{FIRST.trial_id}.3", "no trial")):
        with pytest.raises(Refusal, match=message):
            campaign.find(wanted)


@pytest.mark.parametrize(("timeout", "cause"), [(120, "verified"), (30, "budget_truncated"), (240, "budget_truncated")])
def test_a_trial_run_under_another_timeout_is_an_interruption(timeout, cause):
    (row,) = fold(PAIR, ran(FIRST, timeout_seconds=timeout)).rows
    assert (row.cause, row.outcome) == (cause, make_row(FIRST, cause).outcome)


@pytest.mark.parametrize(
    ("policy", "causes", "counted"),
    [
        ("first", ["engine_error", "wrong_tree", "verified"], "engine_error"),
        ("first_judged", ["engine_error", "wrong_tree", "verified"], "wrong_tree"),
        ("first_judged", ["operator_stop", "agent_timeout", "verified"], "agent_timeout"),
        ("first_judged", ["operator_stop", "engine_error"], "engine_error"),
        ("last", ["engine_error", "wrong_tree", "verified"], "verified"),
        ("last", ["verified", "wrong_tree"], "wrong_tree"),
    ],
)
def test_the_plan_says_which_linked_attempt_counts(policy, causes, counted):
    history = ran(FIRST, causes[0])
    for number, cause in enumerate(causes[1:], 2):
        history += retried(FIRST, cause, number)
    state = fold(make_plan(counted_attempt=policy), history)
    assert [row.cause for row in state.rows] == causes
    assert [row.retry_of for row in state.rows] == [None, *(row.trial_id for row in state.rows[:-1])]
    assert [attempt.row and attempt.row.cause for attempt in state.counted()] == [counted, None]


def test_only_time_inside_sittings_is_charged_and_lost_attempts_are_reserved():
    def sitting(at):
        return events.SittingStarted(engine={}, queued_seconds=500, at=at)

    def later(event, at):
        return event.model_copy(update={"at": at})

    crashed = [sitting(100), later(started(FIRST), 110)]
    resumed = [sitting(1000), later(finished(FIRST, "controller_lost"), 1001), events.SittingEnded(reason="x", at=1005)]
    state = fold(PAIR, [*crashed, *resumed, sitting(9000)])
    assert (state.wall_seconds, state.reserved_seconds) == (15, 120)


@pytest.mark.parametrize("data", [b"", b"text", bytes(range(256)) * 1000], ids=["empty", "small", "large"])
def test_a_blob_is_stored_once_under_its_hash(tmp_path, data):
    blobs = Blobs(tmp_path)
    assert blobs.put(data) == blobs.put(data) == sha256(data).hexdigest()
    assert blobs.get(sha256(data).hexdigest()) == data
    assert len(list(tmp_path.iterdir())) == 1


def test_a_missing_cut_or_swapped_blob_is_refused(tmp_path):
    blobs = Blobs(tmp_path)
    name = blobs.put(b"the real content")
    (path,) = tmp_path.iterdir()
    stored, other = path.read_bytes(), (tmp_path / f"{blobs.put(b'another')}.zst").read_bytes()
    for damaged in (other, *(stored[:length] for length in range(len(stored))), None):
        path.unlink() if damaged is None else path.write_bytes(damaged)
        with pytest.raises(Refusal, match=name):
            blobs.get(name)


def test_no_flipped_bit_in_a_blob_gives_other_content_or_a_crash(tmp_path):
    blobs, data = Blobs(tmp_path), sha256().digest() * 3000
    name = blobs.put(data)
    (path,) = tmp_path.iterdir()
    stored = path.read_bytes()
    for bit in range(8 * len(stored)):
        path.write_bytes((int.from_bytes(stored) ^ 1 << bit).to_bytes(len(stored)))
        try:
            assert blobs.get(name) == data
        except Refusal as refusal:
            assert name in str(refusal)
