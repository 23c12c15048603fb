"""A remembered fold saves time, and changes no answer."""

import pytest

from orchestrator.campaign import checkpoint
from orchestrator.campaign.folder import EVENTS, Campaign
from orchestrator.errors import JournalError
from orchestrator.journal.fold import State
from tests.unit.helpers import contents


@pytest.fixture
def look(folder, tmp_path, monkeypatch):
    """Gives how many events a look with the cache folded, once it has agreed with a look without."""
    monkeypatch.setattr(checkpoint, "LONG", 1)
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
