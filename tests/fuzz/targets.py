"""Each target puts its input where one parser will read it, and then reads the whole repository.

The only acceptable endings are a snapshot, or an error that the judge turns into the agent's failure.
"""

import shutil
import sqlite3
import zlib
from contextlib import closing, suppress

import zstandard
from blake3 import blake3

from oracles import answers, conflicts, git, oak
from oracles.snapshot import Corrupt, Snapshot, TooLarge
from tests.readers import forge

HISTORY = """
mkdir folder; seq 300 > folder/file; ln -s folder link; vcs_commit first
vcs_branch topic; seq 301 > folder/file; vcs_commit second; vcs_switch work
"""
TAGS = "git tag -am v1 v1; git symbolic-ref refs/heads/alias refs/heads/work"


class Target:
    subject, script, pattern = "git", TAGS, ""

    def __init__(self, repo):
        self.repo, self.root = repo.sh(HISTORY + self.script), repo.root
        self.tips = {"work": repo.snapshot(["topic"]).branches["work"]}
        if self.pattern:
            self.path = max(self.root.glob(self.pattern))
            self.path.chmod(0o644)

    def seeds(self):
        return [self.path.read_bytes()]

    def place(self, data):
        self.path.write_bytes(data)

    def __call__(self, data):
        self.place(data)
        try:
            found = Snapshot({"git": git, "oak": oak}[self.subject].Repository(str(self.root), self.tips))
        except (Corrupt, TooLarge, OSError):
            return
        for commit in found.ancestors(found.commits):
            for file in found.files(commit).values():
                assert "submodule" in file or found.content(file.split()[1]) is not None


class PackedRefs(Target):
    script, pattern = f"{TAGS}; git pack-refs --all", ".git/packed-refs"


class Reftable(Target):
    script = f"{TAGS}; rm -r .git/logs; git -c reftable.blockSize=128 refs migrate --ref-format=reftable"
    pattern = ".git/reftable/*.ref"

    def place(self, data):
        super().place(data[:-4] + zlib.crc32(data[-72 if data[4:5] == b"\2" else -68 : -4]).to_bytes(4))


class Pack(Target):
    script, pattern = f"{TAGS}; git gc", ".git/objects/pack/*.pack"


class PackIndex(Pack):
    pattern = ".git/objects/pack/*.idx"


class Delta(Target):
    def seeds(self):
        return [b"\x80\2\x12\x91\x10\x10\2ab"]

    def place(self, data):
        base, name = "b" * 40, forge.name_of(b"blob", bytes(range(16, 32)) + b"ab")
        entries = {base: forge.entry(forge.BLOB, bytes(range(256)))}
        forge.write_pack(self.root, {**entries, name: forge.entry(forge.REF_DELTA, data, bytes.fromhex(base))})
        forge.commit_file(self.root, name)


class LooseObject(Target):
    """The first byte says whether the rest is already deflated."""

    def __init__(self, repo):
        super().__init__(repo)
        self.name = repo("rev-parse", "HEAD:folder/file")

    def seeds(self):
        stored = (self.root / ".git/objects" / self.name[:2] / self.name[2:]).read_bytes()
        return [b"\0" + stored, b"\1" + zlib.decompress(stored)]

    def place(self, data):
        forge.plant(self.root, self.name, zlib.compress(data[1:]) if data[:1] == b"\1" else data[1:])


class GitObject(Target):
    """A tree, commit or tag with the right hash, as the first byte says."""

    def seeds(self):
        revisions = {"tree": "HEAD", "commit": "topic", "tag": "v1"}
        return [bytes([n]) + self.repo.run("git", "cat-file", *pair) for n, pair in enumerate(revisions.items())]

    def __call__(self, data):
        self.made = []
        super().__call__(data)
        for name in set(self.made) - self.own:
            (self.root / ".git/objects" / name[:2] / name[2:]).unlink()

    def __init__(self, repo):
        super().__init__(repo)
        self.own = {path.parent.name + path.name for path in self.root.glob(".git/objects/??/*")}

    def place(self, data):
        kind = (b"tree", b"commit", b"tag")[sum(data[:1]) % 3]
        self.made.append(forge.loose(self.root, kind, data[1:]))
        if kind == b"tree":
            self.made.append(forge.commit(self.root, self.made[0]))
        (self.root / ".git/refs/heads/work").write_text(self.tips["work"])
        (self.root / ".git/refs/tags/fuzzed").write_text(self.made[-1])


class OakDatabase(Target):
    subject, script, pattern = "oak", "oak branch rename topic renamed", ".oak/oak.db"

    def __init__(self, repo):
        """Small pages and no unread tables, so that most changes land where the reader looks."""
        super().__init__(repo)
        unread = {name for (name,) in repo.sql("SELECT name FROM sqlite_master WHERE type = 'table'")}
        unread -= {"blobs", "trees", "commits", "branches", "branch_heads", "metadata", "sqlite_sequence"}
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript("".join(f"DROP TABLE {name};" for name in unread))
            database.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM")


class OakObject(OakDatabase):
    """A commit's fields and then its tree, apart by 0xFE, with the right hashes. `@` stands for the tree's hash."""

    def __init__(self, repo):
        super().__init__(repo)
        self.original = shutil.copy(self.path, self.root.parent)

    def seeds(self):
        stored = self.repo.sql("SELECT content FROM trees")
        fields = [b"work", self.tips["work"].encode(), b"", b"@", b"agent", b"", b"2026-01-01T00:00:00.250+00:00"]
        return [b"\xfe".join([*fields, zstandard.ZstdDecompressor().stream_reader(tree).read()]) for (tree,) in stored]

    def place(self, data):
        shutil.copy(self.original, self.path)
        *fields, tree = [*data.split(b"\xfe", 7), *[b""] * 8][:8]
        fields = [field.replace(b"@", blake3(tree).hexdigest().encode()) for field in fields]
        name, texts = blake3(b"\n".join(fields)).hexdigest(), ", ".join(["CAST(? AS TEXT)"] * 7)
        with closing(sqlite3.connect(self.path)) as database, database, suppress(sqlite3.IntegrityError):
            database.execute(f"INSERT INTO commits (hash, {oak.COMMIT}) VALUES (?, {texts})", [name, *fields])
            database.execute("UPDATE branch_heads SET head_hash = ? WHERE branch_name = 'work'", [name])
            row = blake3(tree).hexdigest(), zstandard.compress(tree)
            database.execute("INSERT INTO trees (hash, content) VALUES (?, ?)", row)


class Text(Target):
    """Git's index, an answer file and a file with conflict markers. None of their parsers may raise."""

    pattern = ".git/index"

    def seeds(self):
        return [*super().seeds(), b"DIRC\0\0\0\4" + self.path.read_bytes()[8:], b"commit: abcdef0\nbefore: 3\n"]

    def __call__(self, data):
        conflicts.unmerged(data)
        conflicts.has_markers(data)
        list(answers.problems({"commit": "abcdef01", "before": "3"}, data, ["abcdef01"]))


TARGETS = {
    "text": Text,
    "packed-refs": PackedRefs,
    "reftable": Reftable,
    "pack": Pack,
    "pack-index": PackIndex,
    "delta": Delta,
    "loose-object": LooseObject,
    "git-object": GitObject,
    "oak-database": OakDatabase,
    "oak-object": OakObject,
}
