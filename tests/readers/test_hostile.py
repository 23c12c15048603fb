"""Repositories made to hang a reader or exhaust it."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest
import zstandard

from oracles import git_packs, git_refs, oak_database, snapshot
from oracles.snapshot import MAX_LISTING, MAX_OBJECT, Corrupt, TooLarge
from tests.readers import forge
from tests.readers.forge import BLOB, OFS_DELTA, TREE, delta, entry
from tests.readers.helpers import described, on_disk, whole
from tests.readers.test_oak import add_commit, add_tree, hashed

A, B = "a" * 40, "b" * 40
NOT_DEFLATED = b"\xff" * 40  # inflating this gives Corrupt, so TooLarge shows that the reader never tried


def oak_commit(oak, tree):
    fields = ["work", "", "", tree, "agent", "", "2026-01-01T00:00:00+00:00"]
    add_commit(oak, name := hashed("\n".join(fields)), *fields)
    oak.sql("INSERT OR REPLACE INTO branch_heads VALUES ('work', ?)", name)


def loose_claiming(kind, size):
    deflater = zlib.compressobj()
    return deflater.compress(b"%s %d\0" % (kind, size) + bytes(32)) + deflater.flush(zlib.Z_FULL_FLUSH) + NOT_DEFLATED


def packed_claiming(kind, size):
    return entry(kind, b"", size=size).removesuffix(zlib.compress(b"")) + NOT_DEFLATED


CLAIMS = {
    "loose": lambda root, size: forge.plant(root, A, loose_claiming(b"blob", size)),
    "packed": lambda root, size: forge.write_pack(root, {A: packed_claiming(BLOB, size)}),
    "a delta's base": lambda root, size: forge.write_pack(
        root, {B: packed_claiming(BLOB, size), A: delta(B, size, 1, b"\1x")}
    ),
    "a delta's result": lambda root, size: forge.write_pack(root, {B: entry(BLOB, b"x"), A: delta(B, 1, size, b"\0")}),
    "loose tree": lambda root, size: forge.plant(root, A, loose_claiming(b"tree", size)),
    "packed tree": lambda root, size: forge.write_pack(root, {A: packed_claiming(TREE, size)}),
}


@pytest.mark.parametrize("form", CLAIMS)
@pytest.mark.parametrize(("excess", "error"), [(0, Corrupt), (1, TooLarge)])
def test_a_git_object_past_the_limit_is_refused_before_it_is_inflated(git, form, excess, error):
    CLAIMS[form](git.root, (MAX_LISTING if "tree" in form else MAX_OBJECT) + excess)
    forge.commit_file(git.root, A)
    with pytest.raises(error, match=A):
        git.snapshot()


@pytest.mark.parametrize(("excess", "error"), [(0, Corrupt), (1, TooLarge)])
def test_an_oak_blob_past_the_limit_is_refused_before_it_is_inflated(oak, excess, error):
    oak.sh("echo a > a; vcs_commit a")
    oak.sql("UPDATE blobs SET codec = 1, content = ?, size = ?", NOT_DEFLATED, MAX_OBJECT + excess)
    with pytest.raises(error):
        oak.snapshot()


@pytest.mark.parametrize(("table", "error", "message"), [("blobs", Corrupt, "as long as"), ("trees", TooLarge, "tree")])
def test_an_oak_bomb_is_inflated_no_further_than_it_may_be(oak, table, error, message):
    oak.sh("seq 1000 > a; vcs_commit a")
    oak.sql(f"UPDATE {table} SET content = ?", zstandard.compress(bytes(MAX_LISTING + (1 << 20))) + NOT_DEFLATED)
    with pytest.raises(error, match=message):
        oak.snapshot()


def test_a_loose_bomb_is_inflated_no_further_than_it_says(git):
    deflater = zlib.compressobj()
    stored = deflater.compress(b"blob 100\0" + bytes(1 << 19)) + deflater.flush(zlib.Z_FULL_FLUSH) + NOT_DEFLATED
    forge.commit_file(git.root, forge.plant(git.root, A, stored))
    with pytest.raises(Corrupt, match="as long as it says"):
        git.snapshot()


def test_an_oak_value_past_the_limit_is_not_loaded(oak, monkeypatch):
    oak.sh("echo a > a; vcs_commit a").sql("UPDATE blobs SET content = zeroblob(100000)")
    monkeypatch.setattr(snapshot, "MAX_OBJECT", 99_999)
    with pytest.raises(TooLarge, match="a value in the database"):
        oak.snapshot()


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({A: delta(A, 1, 1, b"\1x")}, "cycle"),
        ({A: delta(B, 1, 1, b"\1x"), B: delta(A, 1, 1, b"\1x")}, "cycle"),
        ({A: entry(OFS_DELTA, b"\1\1\1x", b"\0")}, "damaged"),
        ({A: entry(OFS_DELTA, b"\1\1\1x", b"\x7f")}, "outside the pack"),
        ({A: entry(OFS_DELTA, b"\1\1\1x", b"\xff" * 1000 + b"\0")}, "unexpected end"),
        ({A: delta(B, 1, 1, b"\1x")}, "damaged"),
        ({A: entry(BLOB, bytes(1 << 20), size=1)}, "exceeds"),
        ({B: entry(BLOB, bytes(1 << 16)), A: delta(B, 1 << 16, 1 << 16, b"\x80" * (1 << 20))}, "damaged"),
    ],
    ids=["own base", "cycle", "no distance", "before the pack", "endless distance", "thin", "bomb", "delta bomb"],
)
def test_a_hostile_pack_is_corrupt(git, entries, message):
    forge.write_pack(git.root, entries)
    forge.commit_file(git.root, A)
    with pytest.raises(Corrupt, match=message):
        git.snapshot()


def test_a_pack_under_another_packs_index_is_corrupt(git):
    (pack,) = git.sh("echo a > a; vcs_commit a; git gc; chmod u+w .git/objects/pack/*").root.glob(".git/*/pack/*.pack")
    pack.write_bytes(pack.read_bytes()[:-20] + bytes(20))
    with pytest.raises(Corrupt, match="do not belong together"):
        git.snapshot()


def test_an_offset_past_the_pack_is_corrupt(git):
    forge.write_pack(git.root, {A: entry(BLOB, b"x")})
    stored = (index := git.root / ".git/objects/pack/pack-forged.idx").read_bytes()
    index.write_bytes(stored[:-44] + b"\x80\0\0\0" + b"\xff" * 8 + stored[-40:])  # in the table of large offsets
    forge.commit_file(git.root, A)
    with pytest.raises(Corrupt, match="outside the pack"):
        git.snapshot()


def test_many_packs_take_few_file_descriptors(git, monkeypatch):
    git.sh("for n in $(seq 6); do echo $n > n; vcs_commit $n; git repack -d; done")
    monkeypatch.setattr(git_packs, "OPEN_PACKS", 2)
    found = git.snapshot()
    held = [link for link in Path("/proc/self/fd").iterdir() if link.resolve().is_relative_to(git.root)]
    assert (len(found.commits), len(held) <= 2) == (6, True)


@pytest.mark.parametrize("large", [0, git_packs.LARGE_DELTA])
def test_a_chain_of_deltas_is_read_up_to_its_limit(git, monkeypatch, large):
    monkeypatch.setattr(git_packs, "LARGE_DELTA", large)
    names = [forge.name_of(b"blob", b"%4d" % number) for number in range(2001)]
    chain = {name: delta(names[n], 4, 4, b"\4%4d" % (n + 1)) for n, name in enumerate(names[1:])}
    forge.write_pack(git.root, {names[0]: entry(BLOB, b"   0"), **chain})
    head = forge.commit_file(git.root, names[-1])
    assert git.snapshot().files(head) == {"file": described("2000")}
    monkeypatch.setattr(git_packs, "MAX_DEPTH", 1999)
    with pytest.raises(TooLarge, match="chain"):
        git.snapshot()


def test_a_few_trees_that_name_billions_of_paths_are_too_large(repo):
    tree = repo.sh("echo a > a; vcs_commit a").snapshot().commits.popitem()[1].tree
    for _ in range(10):
        if repo.subject == "git":
            tree = forge.loose(repo.root, b"tree", b"".join(b"40000 %d\0" % n + bytes.fromhex(tree) for n in range(10)))
        else:
            tree = add_tree(repo, "\n".join(f"tree\t{n}\t{tree}\ttree" for n in range(10)))
    forge.commit(repo.root, tree) if repo.subject == "git" else oak_commit(repo, tree)
    with pytest.raises(TooLarge, match="too many paths"):
        repo.snapshot()


def test_paths_are_counted_exactly_where_trees_repeat(repo, monkeypatch):
    repo.sh("mkdir -p a/b long/er/b; for b in a/b long/er/b; do mkdir $b/c; echo x > $b/c/file; done; vcs_commit all")
    paths = {str(path) for file in on_disk(repo.root) for path in (Path(file), *Path(file).parents[:-1])}
    monkeypatch.setattr(snapshot, "MAX_PATH_BYTES", size := sum(len(path) + snapshot.PATH_OVERHEAD for path in paths))
    assert len(repo.snapshot().commits) == 1
    monkeypatch.setattr(snapshot, "MAX_PATH_BYTES", size - 1)
    with pytest.raises(TooLarge):
        repo.snapshot()


@pytest.mark.parametrize(("limit", "value"), [("MAX_INFLATED", 100_000), ("MAX_OBJECTS", 11), ("MAX_ENTRIES", 9)])
def test_many_harmless_objects_are_too_large_together(repo, monkeypatch, limit, value):
    repo.sh("for n in $(seq 10); do yes $n | head -c 10000 > $n; done; vcs_commit all")
    monkeypatch.setattr(snapshot, limit, value)
    with pytest.raises(TooLarge, match=f"more than {value}"):
        repo.snapshot()


def test_a_snapshot_can_be_read_any_number_of_times_even_if_it_kept_no_tree(repo, monkeypatch):
    expected = whole(repo.sh("mkdir d; yes | head -c 10000 > d/a; vcs_commit all").snapshot())
    monkeypatch.setattr(snapshot, "MAX_INFLATED", 15_000)
    monkeypatch.setattr(snapshot, "KEPT_BYTES", 0)
    found = repo.snapshot()
    assert whole(found) == expected
    assert found.content(found.files(found.head)["d/a"].split()[1]) == b"y\n" * 5000
    assert found.content("unknown") is None


@pytest.mark.parametrize("script", ["true", "git pack-refs --all"])
def test_too_many_git_refs_are_too_large(git, monkeypatch, script):
    git.sh(f"echo a > a; vcs_commit a; for n in $(seq 10); do git branch $n; done; {script}")
    monkeypatch.setattr(git_refs, "MAX_REFS", 10)
    with pytest.raises(TooLarge, match="refs"):
        git.snapshot()


def test_too_many_packed_objects_are_too_large(git, monkeypatch):
    monkeypatch.setattr(git_packs, "MAX_OBJECTS", 2)
    with pytest.raises(TooLarge, match="packed objects"):
        git.sh("echo a > a; vcs_commit a; git gc").snapshot()


def test_too_many_oak_branches_are_too_large(oak, monkeypatch):
    monkeypatch.setattr(oak_database, "MAX_REFS", 2)
    with pytest.raises(TooLarge, match="branches"):
        oak.sh("echo a > a; vcs_commit a; vcs_branch b; vcs_branch c").snapshot()


SCHEMAS = {
    "generated column": """
        ALTER TABLE blobs DROP COLUMN codec;
        ALTER TABLE blobs ADD COLUMN codec AS (length(hex(zeroblob(1000))) * 0)""",
    "index is missing": """
        ALTER TABLE blobs RENAME TO old; CREATE TABLE blobs AS SELECT * FROM old WHERE 0;
        WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 5000) INSERT INTO blobs (hash) SELECT i FROM n;
        INSERT INTO blobs SELECT * FROM old""",
    "no table blobs": """
        ALTER TABLE blobs RENAME TO old; CREATE VIRTUAL TABLE blobs USING fts4(hash, content, size, codec);
        INSERT INTO blobs SELECT * FROM old;
        PRAGMA writable_schema = ON; UPDATE sqlite_master SET rootpage = 2 WHERE name = 'blobs'""",
    "has a view": """
        ALTER TABLE blobs RENAME TO old; CREATE VIEW blobs AS SELECT * FROM old; PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master VALUES ('table', 'blobs', 'blobs', 2, 'CREATE TABLE IF NOT EXISTS blobs (a)')""",
    "schema is too long": """
        PRAGMA writable_schema = ON;
        WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 5000)
        INSERT INTO sqlite_master SELECT 'view', 'v' || i, 'v' || i, 0, 'CREATE VIEW v' || i || ' AS SELECT 1'
        FROM n""",
}


@pytest.mark.parametrize("message", SCHEMAS)
def test_a_schema_that_would_make_reading_run_on_is_corrupt(oak, message):
    oak.sh("echo a > a; vcs_commit a")
    with closing(sqlite3.connect(oak.root / ".oak/oak.db")) as database:
        database.executescript(SCHEMAS[message])
    with pytest.raises(Corrupt, match=message):
        oak.snapshot()


def test_an_oak_hash_cannot_be_made_to_stand_for_a_commit_without_its_parent(oak):
    """Moving each field up by one keeps the hash, given a message of two lines that begins with a tree's name."""
    tree = oak.sh("echo a > a; vcs_commit a").snapshot().commits[parent := oak("hash")].tree
    fields = ["work", parent, "", tree, tree, "agent\nmessage", "2026-01-01T00:00:00+00:00"]
    add_commit(oak, name := hashed("\n".join(fields)), f"work\n{parent}", "", tree, tree, "agent", "message", fields[6])
    oak.sql("UPDATE branch_heads SET head_hash = ?", name)
    with pytest.raises(Corrupt, match=f"{name} is malformed"):
        oak.snapshot()
