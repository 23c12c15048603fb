import os
import zlib

import pytest

from oracles import reftable
from oracles.git_refs import read_refs
from oracles.snapshot import Corrupt, TooLarge

NAME = bytes(range(20))


def table(*records, header=b"REFT\1" + bytes(19), kind=b"r"):
    body = b"".join(records) + b"\0\0\x1c\0\1"
    footer = header + bytes(40)
    return header + kind + (len(header) + 4 + len(body)).to_bytes(3) + body + footer + zlib.crc32(footer).to_bytes(4)


def record(shared, suffix, kind=1, value=NAME):
    return bytes([shared, len(suffix) << 3 | kind]) + suffix + b"\0" + value


@pytest.fixture
def migrated(git):
    return git.sh("echo a > a; vcs_commit first; rm -r .git/logs; git refs migrate --ref-format=reftable")


def install(git, data, times=1):
    (git.root / ".git/reftable/forged").write_bytes(data)
    (git.root / ".git/reftable/tables.list").write_text("forged\n" * times)


@pytest.mark.parametrize("objects", ["sha1", "sha256"])
@pytest.mark.parametrize("setting", ["blockSize 4096", "blockSize 256", "restartInterval 1", "indexObjects false"])
def test_many_blocks_and_tables_read_as_git_reads_them(git, objects, setting):
    git.sh(f"""
        rm -rf .git; git init -b work --object-format={objects} --ref-format=reftable; git config reftable.{setting}
        echo a > a; vcs_commit first; git tag -am v1 v1
        seq 600 | sed 's|.*|create refs/heads/topic/é-& HEAD|' | git update-ref --stdin
        git pack-refs; echo b > a; vcs_commit second
        seq 1 7 200 | sed 's|.*|delete refs/heads/topic/é-&|' | git update-ref --stdin
        git branch -f topic/é-2; git symbolic-ref refs/heads/alias refs/heads/work
    """)
    assert len((git.root / ".git/reftable/tables.list").read_text().split()) > 1
    shown = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)"
    expected = dict(line.split(" ", 1) for line in git("for-each-ref", "--include-root-refs", shown).split("\n"))
    assert len(expected) > 500
    assert read_refs(f"{git.root}/.git") == expected


def test_names_share_their_beginnings():
    found = reftable.records(table(record(0, b"refs/a"), record(5, b"b", 0, b""), record(6, b"c", 3, b"\1x")))
    assert list(found) == [("refs/a", NAME.hex()), ("refs/b", None), ("refs/bc", "ref: x")]


GOOD = table(record(0, b"HEAD"))
DAMAGED = {
    "empty": (b"", "no header"),
    "only the magic": (b"REFT", "no header"),
    "unknown version": (table(header=b"REFT\3" + bytes(19)), "no header"),
    "unknown hash": (table(header=b"REFT\2" + bytes(19) + b"md5 "), "no header"),
    "checksum": (GOOD[:-1] + bytes([GOOD[-1] ^ 1]), "footer"),
    "header unlike the footer": (GOOD[:10] + b"x" + GOOD[11:], "footer"),
    "unknown block": (table(record(0, b"HEAD"), kind=b"x"), "block is malformed"),
    "block of no length": (GOOD[:25] + bytes(3) + GOOD[28:], "block is malformed"),
    "block past the end": (GOOD[:25] + b"\1\0\0" + GOOD[28:], "block is malformed"),
    "cut record": (table(record(0, b"HEAD", value=NAME[:5])), "too long"),
    "endless number": (table(b"\xff" * 100), "number is too long"),
    "shares too much": (table(record(1, b"HEAD")), "record is malformed"),
    "unknown value": (table(record(0, b"HEAD", 4, NAME * 4)), "record is malformed"),
    "repeated": (table(record(0, b"HEAD"), record(4, b"")), "out of order"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_table_is_corrupt(migrated, case):
    install(migrated, DAMAGED[case][0])
    with pytest.raises(Corrupt, match=DAMAGED[case][1]):
        migrated.snapshot()


@pytest.mark.parametrize(
    "script",
    [
        "rm tables.list",
        "rm *.ref",
        "cat *.ref > ../outside; echo ../outside > tables.list",
        "printf 'a\\0b' > tables.list",
        "for table in *.ref; do mv $table ..; ln -s ../$table .; done",
        "for table in *.ref; do rm $table; mkfifo $table; done",
        "cd ..; mv reftable ../../elsewhere; ln -s ../../elsewhere reftable",
    ],
)
def test_a_stack_that_is_incomplete_or_elsewhere_is_corrupt(migrated, script):
    with pytest.raises(Corrupt):
        migrated.sh(f"cd .git/reftable; {script}").snapshot()


@pytest.mark.parametrize(("limit", "value"), [("MAX_TABLES", 9), ("MAX_REFS", 9), ("MAX_OBJECT", 9 * len(GOOD))])
def test_a_table_that_is_listed_over_and_over_is_too_large(migrated, monkeypatch, limit, value):
    monkeypatch.setattr(reftable, limit, value)
    install(migrated, GOOD, times=9)
    assert read_refs(os.fspath(migrated.root / ".git")) == {"HEAD": NAME.hex()}
    install(migrated, GOOD, times=10)
    with pytest.raises(TooLarge):
        migrated.snapshot()


def test_names_cannot_grow_without_end(monkeypatch):
    monkeypatch.setattr(reftable, "MAX_REF_BYTES", 25)
    with pytest.raises(ValueError, match="record is malformed"):
        list(reftable.records(table(record(0, b"a" * 13), record(13, b"a" * 13))))
