"""Oak relabels a renamed branch's commits without re-hashing them."""

import pytest

from oracles.snapshot import Corrupt
from tests.readers.helpers import on_disk


@pytest.fixture
def fixture(oak):
    oak.sh("echo 1 > file; vcs_commit first; echo 2 > file; vcs_commit second")
    oak.tips = oak.snapshot().branches
    return oak


@pytest.fixture
def renamed(fixture):
    fixture.sh("vcs_branch draft; echo 3 > file; vcs_commit third; echo 4 > file; vcs_commit fourth")
    fixture.commits, fixture.last = fixture.snapshot().commits, fixture("hash")
    return fixture.sh("oak branch rename draft final")


def test_a_renamed_branch_of_the_fixture_verifies_under_its_former_name(fixture):
    commits = fixture.snapshot().commits
    fixture("branch", "rename", "work", "renamed")
    found = fixture.snapshot(fixture.tips)
    assert (found.branch, found.commits, found.unverified) == ("renamed", commits, set())
    with pytest.raises(Corrupt, match="does not match its hash"):
        fixture.snapshot(["other"])


@pytest.mark.parametrize(
    "script",
    [
        "true",
        "oak branch rename final again; oak branch rename again last",
        "oak branch rename work old; oak branch rename final work",
        "echo 5 > file; vcs_commit fifth; vcs_branch draft; vcs_branch more",
        "vcs_branch next; oak close final",
        "oak maintenance compact",
    ],
)
def test_a_branch_that_the_agent_made_and_renamed_reads_as_it_did(renamed, script):
    found = renamed.sh(script).snapshot(renamed.tips)
    assert found.commits.items() >= renamed.commits.items()
    assert (found.head, found.files(found.head)) == (renamed("hash"), on_disk(renamed.root))
    assert found.unverified == {renamed.last, *found.commits[renamed.last].parents}


def test_nothing_is_excused_unless_the_fixtures_commits_are_known(renamed):
    with pytest.raises(Corrupt, match="does not match its hash"):
        renamed.snapshot(list(renamed.tips))


@pytest.mark.parametrize("change", ["author = 'edited'", "branch_name = 'edited'", "parent_hash = NULL"])
def test_an_edited_commit_on_a_branch_that_was_not_renamed_is_corrupt(fixture, change):
    fixture.sh("vcs_branch draft; echo 3 > file; vcs_commit third; vcs_branch later; oak branch rename later last")
    fixture.sql(f"UPDATE commits SET {change} WHERE branch_name = 'draft'")
    with pytest.raises(Corrupt, match="does not match its hash"):
        fixture.snapshot(fixture.tips)


@pytest.mark.parametrize("which", ["parent_hash IS NULL", "parent_hash IS NOT NULL"])
def test_a_rename_does_not_excuse_an_edit_to_the_fixtures_commits(renamed, which):
    renamed.sql(f"UPDATE commits SET branch_name = 'final', author = 'edited' WHERE branch_name = 'work' AND {which}")
    with pytest.raises(Corrupt, match="does not match its hash"):
        renamed.snapshot(renamed.tips)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE commits SET parent_hash = hash WHERE hash = ?", "its own ancestor"),
        ("UPDATE commits SET merge_parent_hash = ?1 WHERE branch_name = 'final' AND hash != ?1", "its own ancestor"),
        ("UPDATE commits SET parent_hash = 'junk' WHERE hash = ?", "malformed"),
        ("UPDATE trees SET content = x'' WHERE hash = (SELECT manifest_hash FROM commits WHERE hash = ?)", "tree"),
    ],
)
def test_all_else_about_an_unverified_commit_is_checked(renamed, statement, message):
    renamed.sql(statement, renamed.last)
    with pytest.raises(Corrupt, match=message):
        renamed.snapshot(renamed.tips)
