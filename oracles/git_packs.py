"""Reads packed Git objects with Dulwich's decoders, holding each step of a delta chain to the limits first.

Dulwich's own `Pack` inflates a whole chain, whatever its size, before it says how large the object is.
Multi-pack indexes, bitmaps and reverse indexes repeat what each pack's index says, and are not read.
"""

import io
import os
import struct
import zlib
from collections import OrderedDict
from collections.abc import Iterable
from typing import BinaryIO

from dulwich.errors import ApplyDeltaError
from dulwich.object_format import get_object_format
from dulwich.pack import (
    DELTA_TYPES,
    OFS_DELTA,
    UnpackedObject,
    _apply_delta_py,
    apply_delta,
    load_pack_index_file,
    read_pack_header,
    take_msb_bytes_at,
    unpack_object,
)

from oracles.snapshot import MAX_OBJECTS, Allowance, Corrupt, Inflation, TooLarge, plain_file, read_file

KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
DAMAGE = (ApplyDeltaError, AssertionError, KeyError, TypeError, ValueError, struct.error, zlib.error)
MAX_DEPTH = 10_000  # Git makes no chain longer than 8,191
LARGE_DELTA = 64 << 20  # Dulwich's native code holds the result twice, which beside such a delta is too much
SMALL_DELTA = 2048  # larger ones are inflated twice, so that a chain is never in memory all at once
CACHE_BYTES = 32 << 20
CACHE_OVERHEAD = 256
PACK_SPAN = 1 << 64  # a place is a pack's number times this, plus an offset
OPEN_PACKS = 32


def little_endian(groups: Iterable[int]) -> int:
    return sum((group & 0x7F) << 7 * place for place, group in enumerate(groups))


class Packs:
    def __init__(self, folder: str, algorithm: str, inflation: Inflation) -> None:
        self._format, self._inflation = get_object_format(algorithm), inflation
        self._paths: list[str] = []
        self._places: dict[bytes, int] = {}
        self._files: dict[int, BinaryIO] = {}
        self._cache: OrderedDict[int, tuple[bytes, bytes]] = OrderedDict()
        self._cached = 0
        count = Allowance(MAX_OBJECTS, "packed objects")
        for name in sorted(os.listdir(folder)):
            if name.endswith(".idx") and plain_file(path := f"{folder}/{name[:-3]}pack"):
                try:
                    self._add(path, read_file(f"{folder}/{name}") or b"", count)
                except DAMAGE as error:
                    raise Corrupt(f"{path} or its index is damaged: {error}") from error

    def __del__(self) -> None:
        self._close()

    def place(self, name: str) -> int:
        """In this order, a delta is read soon after its base."""
        return self._places.get(bytes.fromhex(name), -1)

    def read(self, name: str) -> tuple[bytes, bytes] | None:
        if (place := self.place(name)) < 0:
            return None
        try:
            return self._resolve(f"object {name}", place)
        except DAMAGE as error:
            raise Corrupt(f"packed object {name} is damaged: {error}") from error

    def _add(self, path: str, stored: bytes, count: Allowance) -> None:
        self._paths.append(path)
        file, width = self._file(number := len(self._paths) - 1), self._format.oid_length
        index = load_pack_index_file(path, io.BytesIO(stored), self._format)
        try:
            count.spend(len(index))
            objects, end = read_pack_header(file.read)[1], file.seek(max(0, os.path.getsize(path) - width))
            if objects != len(index) or file.read() != index.get_pack_checksum():
                raise ValueError("they do not belong together")
            for name, offset, _ in index.iterentries():
                if offset >= end:
                    raise ValueError("an offset points outside the pack")
                self._places[name] = number * PACK_SPAN + offset
        finally:
            index.close()

    def _resolve(self, what: str, place: int) -> tuple[bytes, bytes]:
        chain: dict[int, bytes | None] = {}
        while not (found := self._cache.get(place)):
            if place in chain:
                raise ValueError("its deltas form a cycle")
            if len(chain) > MAX_DEPTH:
                raise TooLarge(f"{what} is a chain of more than {MAX_DEPTH} deltas")
            entry, data = self._entry(what, place)
            if entry.pack_type_num not in DELTA_TYPES:
                found = self._keep(place, KINDS[entry.pack_type_num], data)
                break
            chain[place] = data if len(data) <= SMALL_DELTA else None
            del data  # before its base is read
            if not isinstance(entry.delta_base, int):
                place = self._places[entry.delta_base or b""]
            elif entry.delta_base < place % PACK_SPAN:
                place -= entry.delta_base
            else:
                raise ValueError("its base lies outside the pack")
        if place in self._cache:
            self._cache.move_to_end(place)
        kind, data = found
        del found  # or a large base would outlive its use
        for place, kept in reversed(chain.items()):
            delta = kept or self._entry(what, place)[1]
            sizes = delta[:20]  # the base's, then the result's
            size = little_endian(take_msb_bytes_at(sizes, take_msb_bytes_at(sizes, 0)[1])[0])
            self._inflation.admit(what, size, kind != b"blob")
            pieces = (_apply_delta_py if len(delta) > LARGE_DELTA else apply_delta)(data, delta)
            del data, delta
            data = b"".join(pieces)
            del pieces
            self._keep(place, kind, data)
        return kind, data

    def _entry(self, what: str, place: int) -> tuple[UnpackedObject, bytes]:
        number, offset = divmod(place, PACK_SPAN)
        file = self._file(number)
        file.seek(offset)
        start = file.read(20)
        (first, *rest), after, _ = take_msb_bytes_at(start, 0)
        kind, size = first >> 4 & 7, little_endian(rest) << 4 | first & 15
        if kind == OFS_DELTA:
            take_msb_bytes_at(start, after)  # fails unless the distance to the base ends within these bytes
        self._inflation.admit(what, size, KINDS.get(kind, b"blob") != b"blob")
        file.seek(offset)
        entry, _ = unpack_object(file.read, self._format.hash_func, zlib_bufsize=min(size + 64, 1 << 16))
        chunks, entry.decomp_chunks, entry.obj_chunks = entry.decomp_chunks, [], None
        return entry, b"".join(chunks)

    def _keep(self, place: int, kind: bytes, data: bytes) -> tuple[bytes, bytes]:
        if len(data) <= CACHE_BYTES // 2:
            self._cache[place] = kind, data
            self._cached += len(data) + CACHE_OVERHEAD
            while self._cached > CACHE_BYTES:
                self._cached -= len(self._cache.popitem(last=False)[1][1]) + CACHE_OVERHEAD
        return kind, data

    def _file(self, number: int) -> BinaryIO:
        if number not in self._files:
            if len(self._files) == OPEN_PACKS:
                self._close()
            self._files[number] = open(self._paths[number], "rb")  # noqa: SIM115
        return self._files[number]

    def _close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()
