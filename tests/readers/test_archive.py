import os
import stat
import subprocess
import tarfile
from random import Random

import pytest

from oracles.archive import FILE, LARGE, LINK, PART, Archiver, header
from oracles.records import MAX_PART, Omissions
from tests.readers.helpers import NAMES, edit_at_random


@pytest.fixture
def root(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


def archive(root, room=1 << 30):
    parts = []
    return parts, Archiver(parts.append, room).write(str(root))


def restore(parts, folder):
    folder.mkdir()
    subprocess.run(["tar", "-xpf", "-", "-C", folder], input=b"".join(parts), env={"PATH": os.defpath}, check=True)
    return folder


def inventory(root):
    def facts(path):
        info = path.lstat()
        content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        return stat.filemode(info.st_mode), int(info.st_mtime), content

    return {str(path.relative_to(root)): facts(path) for path in root.rglob("*")}


@pytest.mark.parametrize("seed", range(3))
def test_tar_restores_the_parts_exactly(root, tmp_path, seed):
    rng = Random(seed)
    for _ in range(15):
        edit_at_random(root, rng, [*NAMES, "new\nline", "\udcff"])
    for size in (1, 511, 512, LARGE - 1, LARGE, PART, 2 * PART + 1):
        (root / f"size-{size}").write_bytes(rng.randbytes(size))
    (root / "private folder").mkdir(0o700)
    (root / "size-1").chmod(0o400)
    (root / "long link").symlink_to("t" * 250 + "\udcff")
    (root / "link to a folder").symlink_to(tmp_path)
    (root / "hard link").hardlink_to(root / "size-512")
    os.utime(root / "size-511", (1, 1_000_000_000))
    parts, omitted = archive(root)
    assert omitted == Omissions(0, ())
    assert inventory(restore(parts, tmp_path / "restored")) == inventory(root)


def test_a_header_is_what_tarfile_writes():
    rng = Random(0)
    for _ in range(2000):
        lengths = [1, 99, 100, 101, 511, 512, 513, rng.randrange(1, 4096)]
        name, link = (bytes(rng.choices(range(1, 256), k=rng.choice(lengths))) for _ in range(2))
        kind, link = rng.choice([(FILE, b""), (LINK, link)])
        member = tarfile.TarInfo(os.fsdecode(name))
        member.type, member.linkname, member.mode = kind, os.fsdecode(link), rng.randrange(0o10000)
        member.mtime, member.size = rng.choice([0, 1 << 32]), rng.choice([0, 8**11 - 1, 8**11, rng.getrandbits(40)])
        assert header(kind, name, member.mode, member.mtime, member.size, link) == member.tobuf(tarfile.GNU_FORMAT)


def test_many_small_files_make_bounded_parts(root):
    for number in range(40):
        (root / str(number)).write_bytes(bytes(LARGE - 1))
    assert all(0 < len(part) <= MAX_PART for part in archive(root)[0])


def test_a_large_file_keeps_its_parts_when_all_around_it_changes(root):
    content = Random(0).randbytes(8 * PART + 5)
    (root / "large").write_bytes(content)
    before = set(archive(root)[0])
    (root / "a new file").write_text("comes first")
    (root / "large").rename(root / "moved")
    assert sum(len(part) for part in archive(root)[0] if part in before) >= len(content)
    (root / "moved").write_bytes(content[:PART] + b"edit" + content[PART + 4 :])
    assert PART <= sum(len(part) for part in archive(root)[0] if part not in before) < 2 * PART


def test_special_and_oversized_files_are_left_out_and_named(root, tmp_path):
    os.mkfifo(root / "fifo \udcff")
    for name, size in {"a": 600, "b": 600, "c": 400, "sparse": 1 << 36}.items():
        (root / name).touch()
        os.truncate(root / name, size)
    parts, omitted = archive(root, room=1000)
    assert omitted == Omissions(3, ("./b", "./fifo \\udcff", "./sparse"))
    assert sorted(inventory(restore(parts, tmp_path / "restored"))) == ["a", "c"]


def test_all_omissions_are_counted_and_only_some_named(root):
    for number in range(50):
        os.mkfifo(root / str(number))
    omitted = archive(root)[1]
    assert (omitted.count, len(omitted.examples)) == (50, 20)


def test_a_time_before_the_epoch_is_clamped(root, tmp_path):
    (root / "old").touch()
    os.utime(root / "old", (0, -5))
    assert (restore(archive(root)[0], tmp_path / "restored") / "old").stat().st_mtime == 0


def test_long_names_cannot_swell_an_archive_past_its_room(root):
    for number in range(100):
        (root / f"{number:0250}").symlink_to("t" * 4000)
    parts, omitted = archive(root, room=50_000)
    assert 50_000 < sum(map(len, parts)) < 3 * 50_000
    assert 0 < omitted.count < 100
