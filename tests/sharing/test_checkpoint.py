"""A remembered fold saves time, and changes no answer."""

import os
from hashlib import sha256

import pytest

from orchestrator.campaign import checkpoint
from orchestrator.campaign.folder import EVENTS, PLAN, Campaign
from orchestrator.errors import JournalError, Refusal
from orchestrator.journal.fold import State
from tests.sharing.conftest import command
from tests.unit.helpers import contents, make_plan, ran, write_campaign


@pytest.fixture
def look(folder, tmp_path, monkeypatch):
    """Gives how many events a look with the cache folded, once it has agreed with a look without."""
    monkeypatch.setattr(checkpoint, "pays", lambda *_: True)
    folded, apply = [], State.apply
    monkeypatch.setattr(State, "apply", lambda state, event: (folded.append(event), apply(state, event)))

    def look():
        folded.clear()
        quick, count, plain = Campaign(folder, cache=tmp_path / "cache"), len(folded), Campaign(folder)
        assert (quick.status(), quick.journal.position) == (plain.status(), plain.journal.position)
        return count

    return look


def test_only_what_was_appended_is_folded(folder, look):
    before, whole = contents(folder), (folder / EVENTS).read_bytes()
    lines = whole.splitlines(keepends=True)
    (folder / EVENTS).write_bytes(b"".join(lines[:35]) + lines[35][:50])  # torn, and with a request open
    assert (look(), look()) == (35, 0)
    (folder / EVENTS).write_bytes(whole)
    assert (look(), look()) == (len(lines) - 35, 0)
    assert contents(folder) == before
    (folder / EVENTS).write_bytes(b"".join(lines[:-1]))
    assert look() == len(lines) - 1


def test_damage_before_and_after_the_checkpoint_is_refused(folder, tmp_path, look):
    look()
    whole = (folder / EVENTS).read_bytes()
    for damaged, line in ((whole.replace(b"agent", b"agenT", 1), 3), (whole + b"{}\n", whole.count(b"\n") + 1)):
        (folder / EVENTS).write_bytes(damaged)
        with pytest.raises(JournalError, match=f"line {line} "):
            Campaign(folder, cache=tmp_path / "cache")


def test_a_plan_that_was_edited_after_the_checkpoint_is_refused(folder, tmp_path, look):
    look()
    (folder / PLAN).write_bytes((folder / PLAN).read_bytes().replace(b'"seed": 0', b'"seed": 1'))
    with pytest.raises(Refusal, match="changed after planning"):
        Campaign(folder, cache=tmp_path / "cache")


def test_other_code_or_a_damaged_checkpoint_starts_afresh(tmp_path, look, monkeypatch):
    everything = look()
    (path,) = (tmp_path / "cache/folds").iterdir()
    stored = path.read_bytes()
    for damaged in (b"", b"x\ny\nz", stored[:-1], stored[:-9] + bytes([stored[-9] ^ 1]) + stored[-8:], b"9" + stored):
        path.write_bytes(damaged)
        assert look() == everything
    monkeypatch.setattr(checkpoint, "code_digest", lambda *_: "another release")
    assert look() == everything


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, look):
    (tmp_path / "cache").write_text("")
    assert look() == look() > 0


def test_a_checkpoint_that_someone_else_could_have_written_is_not_loaded(tmp_path, look, monkeypatch):
    everything = look()
    (tmp_path / "cache/folds").chmod(0o770)
    assert look() == everything
    (tmp_path / "cache/folds").chmod(0o700)
    assert look() == 0
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert look() == everything


def test_only_the_latest_checkpoints_are_kept(tmp_path, look):
    plans = []
    for seed in range(10):
        plan = make_plan(seed=seed)
        Campaign(write_campaign(tmp_path / "each", plan, ran(plan.schedule[0])), cache=tmp_path / "cache")
        plans.append(sha256((tmp_path / "each" / PLAN).read_bytes()).hexdigest())
        os.utime(tmp_path / "cache/folds" / plans[-1], (seed, seed))
    assert {path.name for path in (tmp_path / "cache/folds").iterdir()} == set(plans[-8:])


def test_a_report_made_from_a_checkpoint_is_recounted_without_one(folder, tmp_path, look, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command("status", "--campaign-dir", folder)
    with monkeypatch.context() as patch:
        patch.delattr(State, "apply")
        (tmp_path / "page").write_bytes(command("report", "--campaign-dir", folder, "--format", "html"))
    monkeypatch.delattr(checkpoint.Checkpoint, "restore")
    command("verify", "--campaign-dir", folder, "--report", tmp_path / "page")
