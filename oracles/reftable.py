"""Reads the refs in a stack of Git reftables, versions 1 and 2. Their indexes and logs are not read.

Dulwich's reader knows only version 1, and passes over records that it cannot decode.
"""

import os
import zlib
from collections.abc import Iterator

from oracles.snapshot import MAX_OBJECT, MAX_REF_BYTES, MAX_REFS, Allowance, Corrupt, read_file

MAX_TABLES = 10_000
HEADER_BYTES = {b"REFT\1": 24, b"REFT\2": 28}
HASH_BYTES = {b"": 20, b"sha1": 20, b"s256": 32}
FOOTER_BYTES = 44  # after its copy of the header: five offsets and a CRC-32
DELETION, VALUE, PEELED, SYMBOLIC = range(4)


class Cursor:
    def __init__(self, data: bytes, position: int, end: int) -> None:
        self._data, self.position, self.end = data, position, end

    def take(self, count: int) -> bytes:
        if count > min(self.end - self.position, MAX_REF_BYTES):
            raise ValueError("a record is too long")
        self.position += count
        return self._data[self.position - count : self.position]

    def number(self) -> int:
        value = -1
        for _ in range(10):
            (byte,) = self.take(1)
            value = (value + 1) << 7 | byte & 0x7F
            if byte < 0x80:
                return value
        raise ValueError("a number is too long")


def read_stack(folder: str) -> dict[str, str]:
    """Later tables overrule earlier ones."""
    refs: dict[str, str | None] = {}
    count, room = Allowance(MAX_REFS, "refs"), Allowance(MAX_OBJECT, "bytes of reftables")
    tables = (read_file(f"{folder}/tables.list", listing=True) or b"").split(maxsplit=MAX_TABLES)
    Allowance(MAX_TABLES, "reftables").spend(len(tables))
    for table in map(os.fsdecode, tables):
        if "/" in table or "\0" in table or (data := read_file(f"{folder}/{table}")) is None:
            raise Corrupt(f"reftable {table} is missing")
        room.spend(len(data))
        try:
            for ref, value in records(data):
                count.spend(1)
                refs[ref] = value
        except ValueError as error:
            raise Corrupt(f"reftable {table} is damaged: {error}") from error
    return {ref: value for ref, value in refs.items() if value is not None}


def records(data: bytes) -> Iterator[tuple[str, str | None]]:
    """Each ref of one table with its value, which is None for a deletion."""
    header = data[: HEADER_BYTES.get(data[:5], 0)]
    footer = len(data) - len(header) - FOOTER_BYTES
    if not header or header[24:] not in HASH_BYTES or footer < len(header):
        raise ValueError("it has no header")
    if not data.startswith(header, footer) or zlib.crc32(data[footer:-4]) != int.from_bytes(data[-4:]):
        raise ValueError("its footer does not match")
    width, previous = HASH_BYTES[header[24:]], b""
    for block in ref_blocks(data, len(header), footer):
        name = b""
        while block.position < block.end:
            shared, (length, kind) = block.number(), divmod(block.number(), 8)
            if shared > len(name) or shared + length > MAX_REF_BYTES or kind > SYMBOLIC:
                raise ValueError("a record is malformed")
            if (name := name[:shared] + block.take(length)) <= previous:
                raise ValueError("its refs are out of order")
            block.number()  # when it was updated
            if kind == SYMBOLIC:
                value = f"ref: {os.fsdecode(block.take(block.number()))}"
            else:
                value = block.take(kind * width)[:width].hex()  # none, one or two names
            yield os.fsdecode(previous := name), None if kind == DELETION else value


def ref_blocks(data: bytes, header: int, footer: int) -> Iterator[Cursor]:
    """They come first. The first one counts the file's header in its length, and each may be padded with zeros."""
    start, block_size = 0, int.from_bytes(data[5:8])
    while (at := start or header) < footer and data[at] not in b"iog":
        end = start + int.from_bytes(data[at + 1 : at + 4])
        restarts = end - 2 - 3 * int.from_bytes(data[end - 2 : end])
        if data[at] != ord("r") or restarts <= at + 4 or end > footer:
            raise ValueError("a block is malformed")
        yield Cursor(data, at + 4, restarts)
        start = end if data[end] else max(end, start + block_size)
