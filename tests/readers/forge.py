"""Git objects and packs written byte by byte, for what Git itself would refuse to write."""

import zlib
from hashlib import sha1

from dulwich.pack import write_pack_index_v2

COMMIT, TREE, BLOB, OFS_DELTA, REF_DELTA = 1, 2, 3, 6, 7


def name_of(kind, data):
    return sha1(b"%s %d\0%s" % (kind, len(data), data)).hexdigest()


def plant(root, name, stored):
    (folder := root / ".git/objects" / name[:2]).mkdir(exist_ok=True)
    (folder / name[2:]).unlink(missing_ok=True)
    (folder / name[2:]).write_bytes(stored)
    return name


def loose(root, kind, data):
    return plant(root, name_of(kind, data), zlib.compress(b"%s %d\0%s" % (kind, len(data), data)))


def commit(root, tree, *parents):
    lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents), "author a", "committer a", ""]
    name = loose(root, b"commit", "\n".join(lines).encode())
    (root / ".git/refs/heads/work").write_text(name)
    return name


def commit_file(root, blob):
    return commit(root, loose(root, b"tree", b"100644 file\0" + bytes.fromhex(blob)))


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def entry(kind, data, base=b"", size=None):
    size = len(data) if size is None else size
    return bytes([0x80 | kind << 4 | size & 15]) + varint(size >> 4) + base + zlib.compress(data)


def delta(base, base_size, size, instructions):
    return entry(REF_DELTA, varint(base_size) + varint(size) + instructions, bytes.fromhex(base))


def write_pack(root, entries):
    """`entries` maps each name, which need not be true, to its bytes in the pack."""
    data, rows = bytearray(b"PACK\0\0\0\2" + len(entries).to_bytes(4)), []
    for name, stored in entries.items():
        rows.append((bytes.fromhex(name), len(data), zlib.crc32(stored)))
        data += stored
    (folder := root / ".git/objects/pack").mkdir(exist_ok=True)
    (folder / "pack-forged.pack").write_bytes(data + sha1(data).digest())
    with (folder / "pack-forged.idx").open("wb") as index:
        write_pack_index_v2(index, sorted(rows), sha1(data).digest())
