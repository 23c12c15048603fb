import json
import sqlite3
from contextlib import closing
from random import Random

import pytest
import zstandard
from blake3 import blake3

from oracles.oak import Repository
from oracles.snapshot import Child, Commit, Corrupt, Unsupported
from tests.readers.helpers import NAMES, edit_at_random, on_disk, whole

MODES = {"Regular": "file", "Executable": "executable", "Symlink": "link"}


def hashed(text):
    return blake3(text.encode()).hexdigest()


def ask(oak, *words):
    return json.loads(oak(*words, "--json"))


def add_tree(oak, text, name=None):
    name = name or hashed(text)
    oak.sql("INSERT INTO trees (hash, content) VALUES (?, ?)", name, zstandard.compress(text.encode()))
    return name


def add_commit(oak, name, *fields):
    columns = "hash, branch_name, parent_hash, merge_parent_hash, manifest_hash, author, message, timestamp"
    oak.sql(f"INSERT INTO commits ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", name, *fields)


@pytest.fixture
def history(oak):
    """Two commits, and the names of the objects of each."""
    oak.older, oak.newer = {}, {}
    for names, word in ((oak.older, "old"), (oak.newer, "new")):
        oak.sh(f"mkdir -p folder; yes {word} | head -500 > folder/file; vcs_commit {word}")
        names["commits"], names["blobs"] = oak("hash"), hashed(f"{word}\n" * 500)
        names["trees"] = hashed(f"blob\tfile\t{names['blobs']}\tregular")
    return oak


@pytest.mark.parametrize("seed", range(5))
def test_random_histories_read_as_oak_reads_them(oak, seed):
    """Oak stores a backslash as a slash, and cannot switch between a file and a folder of one name: neither is here."""
    rng, branches, head, made = Random(seed), ["work"], None, {}
    for step in range(14):
        edit_at_random(oak.root, rng, NAMES[1::2], NAMES[::2])
        oak("commit")
        made[oak("hash")] = (tuple(filter(None, [head])), on_disk(oak.root))
        if (action := rng.choice(["branch", "switch", "stay"])) == "branch":
            branches.append(f"topic-{step}")
            oak("switch", "-c", branches[-1])
        elif action == "switch":
            oak("switch", rng.choice(branches))
        head = oak("hash")
    if seed % 2:
        oak("switch", "--detach", rng.choice(list(made)))

    found, refs = oak.snapshot(), ask(oak, "refs", "inspect")["refs"]
    assert found.branch == (refs["current_branch"] if refs["attached"] else None)
    assert found.head == refs["effective_head"]["commit"]
    assert found.branches == {branch["name"]: branch["head"] for branch in refs["branches"] if "head" in branch}
    assert {name: (commit.parents, found.files(name)) for name, commit in found.commits.items()} == made
    for name, commit in found.commits.items():
        evidence = ask(oak, "tree", "inspect", "--at", name)["evidence"]
        assert commit.tree == evidence["root_tree"]
        assert found.files(name) == {f["path"]: f"{MODES[f['mode']]} {f['sha256']}" for f in evidence["files"]}
    for branch in branches:
        oak("switch", branch)
        logged = [entry["hash"] for entry in ask(oak, "log", "-n", "100")]
        assert set(logged) == found.ancestors([found.branches[branch]])
        assert [found.commits[name].parents for name in logged] == [*((name,) for name in logged[1:]), ()]


def test_a_repository_without_commits_has_no_head(oak):
    assert whole(oak.snapshot()) == ("work", None, {}, {})


def test_a_commit_that_deletes_everything_has_an_empty_tree(history):
    found = history.sh("rm -r folder; vcs_commit nothing").snapshot()
    assert (len(found.commits), found.files(found.head)) == (3, {})


@pytest.mark.parametrize(
    "script",
    ["oak maintenance compact", "mv ../repo '../?é #%41'; ln -s '?é #%41' ../repo"],
)
def test_upkeep_and_the_folders_name_change_nothing(history, script):
    before = whole(history.snapshot())
    history.sh(f"echo dirty > file; {script}")
    history.root = history.root.resolve()
    assert whole(history.snapshot()) == before


def test_commits_that_split_rewrote_verify(history):
    added = history.sh("echo other > other; vcs_commit other")("hash")
    plan = f"pick {history.older['commits']}\npick {history.newer['commits']}\nsplit apart\npick {added}\n"
    history("split", "--plan", "-", given=plan.encode())
    found = history.snapshot()
    assert [list(found.files(found.branches[name])) for name in ("work", "apart")] == [["folder/file"], ["other"]]


def test_a_branch_without_a_head_stands_where_its_parent_does(history):
    history.sql("UPDATE branch_heads SET branch_name = 'main'")
    assert history.snapshot().head == ask(history, "refs", "inspect")["refs"]["effective_head"]["commit"]
    history.sql("UPDATE branches SET parent_branch = name")
    assert history.snapshot().head is None


def test_published_blob_and_tree_hashes(oak):
    hello = "d74981efa70a0c880b8d8c1985d075dbcbf679b99a5f9914e5aaf96b831a9e24"
    empty = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262"
    mixed = "26fa3b9ad707a970f25bb9821cde463e244307bfe8234a1237eed50a421e85ea"
    nested = "863eb9a88032134f08722aa08b4aaa346d7408c17dbea4597957175bf907ab2f"
    oak.sh("mkdir dir; printf content > dir/file.txt; vcs_commit nested; printf 'hello world' > a; vcs_commit hello")
    add_tree(oak, f"blob\ta.txt\t{hashed('a')}\tregular\ntree\tsub\t{hashed('sub')}\ttree", mixed)
    reader = Repository(str(oak.root))
    assert (reader.blob(hello), reader.blob(empty), reader.tree(empty)) == (b"hello world", b"", [])
    assert reader.tree(mixed) == [Child(b"a.txt", "file", hashed("a")), Child(b"sub", "tree", hashed("sub"))]
    (folder,) = reader.tree(nested)
    assert (folder.name, reader.tree(folder.id)) == (b"dir", [Child(b"file.txt", "file", hashed("content"))])


PUBLISHED = (hashed("parent"), None, "Zach <zach@oak.space>", "subject\n\nbody")
COMMITS = {
    "6b575aadf3ed7e96f242a521087baf9498a67e3b107ee6a2880ab321151912fb": (
        (None, None, "tester", "a message"),
        "2024-01-02T03:04:05",
    ),
    "1375c4cb565921d18c3a06c5b6366ba4aa802c71d228cc4e32f750b1f5d4c99d": (
        (hashed("parent"), hashed("merge"), "tester", "merge"),
        "2026-06-27T04:33:39.965405",
    ),
    "e4fe01caceba2c8fb905de9477af391e9c9ac50195f48025e922f70608868ae0": (PUBLISHED, "2024-01-02T03:04:05"),
    "7a667e00cf11830eb56b2014827566dd92fd379be836f49cbcb24939dc367081": (PUBLISHED, "2026-06-27T04:33:39.250"),
    "ed0e25d76ab3af99c91b19a0b96e7e3ae8e972c92a3bf8106b392813f29506a9": (PUBLISHED, "2026-06-27T04:33:39.965405"),
    "bd691a79fccc1a680c59ab7fdeb06d0506af828d62703605d35e72cf55798070": (PUBLISHED, "2026-06-27T04:33:39.123456789"),
    # Published for 04:33:39.965405+05:30, which Oak stores in UTC.
    "5154b359afbae5b4a92afcb076867baf531ce6d19c3cc3ebe4ee15f159575065": (PUBLISHED, "2026-06-26T23:03:39.965405"),
}


@pytest.mark.parametrize("name", COMMITS)
def test_published_commit_hashes(oak, name):
    """The vectors are those of hash_format.rs in oakvcs-core."""
    (parent, merged, author, message), time = COMMITS[name]
    add_commit(oak, name, "main", parent, merged, hashed("manifest"), author, message, f"{time}+00:00")
    assert Repository(str(oak.root)).commit(name) == Commit(hashed("manifest"), tuple(filter(None, [parent, merged])))


def test_commits_that_are_only_in_the_write_ahead_log_are_read_and_nothing_is_written(history, tmp_path):
    store, killed = history.root / ".oak", tmp_path.resolve() / "killed"
    with closing(sqlite3.connect(store / "oak.db")) as holder:  # an open read keeps the log from being folded in
        holder.execute("BEGIN")
        holder.execute("SELECT * FROM commits").fetchall()
        history.sh("echo last > file; oak commit")
        history.run("cp", "-r", history.root, killed)
    before = {path: path.read_bytes() for path in killed.glob(".oak/*")}
    assert Repository(str(killed)).head == history("hash")
    assert {path: path.read_bytes() for path in killed.glob(".oak/*")} == before
    log = before[killed / ".oak/oak.db-wal"]
    (killed / ".oak/oak.db-wal").write_bytes(log + log[32:3000])  # the next write was cut short
    assert Repository(str(killed)).head == history("hash")
    (killed / ".oak/oak.db-wal").unlink()
    assert Repository(str(killed)).head == history.newer["commits"]


@pytest.mark.parametrize(
    ("table", "change"),
    [
        *((table, None) for table in ("commits", "trees", "blobs")),
        *(
            (table, f"{column} = (SELECT {column} FROM {table} WHERE hash = ?2)")
            for table, column in [
                *(("commits", column) for column in ("manifest_hash", "parent_hash", "timestamp")),
                ("trees", "content"),
                ("blobs", "content"),
            ]
        ),
        *(("commits", f"{column} = 'edited'") for column in ("branch_name", "author", "message")),
        ("commits", "merge_parent_hash = ?2"),
        ("commits", "author = CAST(x'ff' AS TEXT)"),
        ("trees", "content = NULL"),
        ("trees", "content = 'not compressed'"),
        ("trees", "content = substr(content, 1, 30)"),
        ("blobs", "content = x''"),
        ("blobs", "content = substr(content, 1, 12)"),
        ("blobs", "size = size + 1"),
        ("blobs", "size = -1"),
        ("blobs", "size = 'large'"),
        ("blobs", "codec = 1 - codec"),
        ("blobs", "codec = 2"),
    ],
)
def test_a_missing_damaged_or_swapped_object_is_corrupt(history, table, change):
    statement = f"UPDATE {table} SET {change}" if change else f"DELETE FROM {table}"
    history.sql(f"{statement} WHERE hash = ?1 AND hash != ?2", history.older[table], history.newer[table])
    with pytest.raises(Corrupt):
        history.snapshot()


@pytest.mark.parametrize(
    ("lines", "time", "message"),
    [
        (["b\t{}\tregular", "a\t{}\tregular"], "00+00:00", "out of order"),
        (["a\t{}\tregular", "a\t{}\tsymlink"], "00+00:00", "out of order"),
        (["..\t{}\tregular"], "00+00:00", "impossible name"),
        (["a\t{}\ttree"], "00+00:00", "malformed"),
        (["a\0\t{}\tregular"], "00+00:00", "impossible name"),
        (["a\t{}0\tregular"], "00+00:00", "malformed"),
        (["a\t{}"], "00+00:00", "malformed"),
        (["a\t{}\tregular"], "00Z", "timestamp"),
    ],
)
def test_a_malformed_object_with_the_right_hash_is_corrupt(history, lines, time, message):
    tree = add_tree(history, "\n".join(f"blob\t{line.format(history.newer['blobs'])}" for line in lines))
    fields = ["work", "", "", tree, "agent", "", f"2026-01-01T00:00:{time}"]
    add_commit(history, name := hashed("\n".join(fields)), *fields)
    history.sql("UPDATE branch_heads SET head_hash = ?", name)
    with pytest.raises(Corrupt, match=message):
        history.snapshot()


@pytest.mark.parametrize(
    "script",
    [
        "rm -r .oak",
        "rm .oak/oak.db",
        ": > .oak/oak.db",
        "yes | head -c 10000 > .oak/oak.db",
        "head -c 20000 .oak/oak.db > cut; mv cut .oak/oak.db",
        "mv .oak ../elsewhere; ln -s ../elsewhere .oak",
        "mv .oak/oak.db ../elsewhere; ln -s ../../elsewhere .oak/oak.db",
        "rm .oak/oak.db; mkfifo .oak/oak.db",
        "rm -f .oak/oak.db-wal; mkfifo .oak/oak.db-wal",
        "echo unfinished > .oak/oak.db-journal",
    ],
)
def test_a_database_that_is_damaged_or_elsewhere_is_corrupt(history, script):
    with pytest.raises(Corrupt):
        history.sh(script).snapshot()


def test_a_view_in_place_of_a_table_is_never_run(history):
    history.sql("ALTER TABLE blobs RENAME TO hidden")
    history.sql("CREATE VIEW blobs AS SELECT * FROM hidden")
    with pytest.raises(Corrupt, match="no table blobs"):
        history.snapshot()


@pytest.mark.parametrize("label", ["v2", "v3", ""])
def test_a_false_format_label_is_corrupt(history, label):
    history.sql("INSERT OR REPLACE INTO metadata VALUES ('hash_format', ?)", label)
    with pytest.raises(Corrupt, match="claims hash format"):
        history.snapshot()


def test_one_planted_tree_does_not_bear_out_a_false_format_label(history):
    history.sql("INSERT OR REPLACE INTO metadata VALUES ('hash_format', 'v2')")
    history.sql("UPDATE trees SET rowid = 0 WHERE hash = ?", add_tree(history, "", hashed("oak-tree\0")))
    with pytest.raises(Corrupt, match="claims hash format"):
        history.snapshot()


def rehash_as_v2(oak, blobs):
    def v2(kind, data):
        return blake3(b"oak-%s\0%s" % (kind, data)).hexdigest()

    blob = v2(b"blob", b"new") if blobs else oak.newer["blobs"]
    oak.sql("INSERT OR IGNORE INTO blobs (hash, content, size) VALUES (?, ?, 3)", blob, b"new")
    text = f"blob\tfile\t{blob}\tregular"
    oak.sql("UPDATE commits SET manifest_hash = ?", add_tree(oak, text, v2(b"tree", text.encode())))
    oak.sql("INSERT OR REPLACE INTO metadata VALUES ('hash_format', 'v2')")


def test_trees_and_files_hashed_in_format_v2_are_unsupported(history):
    rehash_as_v2(history, blobs=True)
    with pytest.raises(Unsupported, match="format v2"):
        history.snapshot()
    with pytest.raises(Corrupt, match="fixture was in hash format v1"):
        Repository(str(history.root), {"work": history.older["commits"]})


@pytest.mark.parametrize("rest", ["files", "an older commit", "no commit"])
def test_a_repository_that_is_only_partly_in_format_v2_is_corrupt(history, rest):
    rehash_as_v2(history, blobs=rest != "files")
    if rest == "an older commit":
        history.sql("UPDATE commits SET manifest_hash = ? WHERE parent_hash IS NULL", history.older["trees"])
    elif rest == "no commit":
        history.sql("DELETE FROM branch_heads")
    with pytest.raises(Corrupt, match="claims hash format"):
        history.snapshot()
