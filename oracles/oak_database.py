"""Queries an untrusted SQLite file, with bounds on what each query may load and on how long it may run."""

import os
import sqlite3
from collections.abc import Iterator
from itertools import count
from typing import Any

from oracles.snapshot import MAX_REF_BYTES, MAX_REFS, Corrupt, Missing, TooLarge, plain_file, size_limit

TABLES = {"blobs", "trees", "commits", "chunks", "blob_chunks", "branches", "branch_heads", "metadata"}
INERT = ("CREATE TABLE ", "CREATE INDEX ", "CREATE UNIQUE INDEX ", "CREATE TRIGGER ")  # while nothing is written
MAX_STATEMENT = 1 << 14  # in the schema
TICK = 1000  # steps of SQLite's virtual machine. A look-up by index takes about 20
SCHEMA_TICKS = 20


class Database:
    def __init__(self, path: str) -> None:
        if not plain_file(path):
            raise Corrupt(f"{path} is missing")
        # Oak keeps a write-ahead log instead, and SQLite would open whatever file a journal names.
        if plain_file(f"{path}-journal") and os.path.getsize(f"{path}-journal"):
            raise Corrupt("the database was left in the middle of a write that was not Oak's")
        logged = plain_file(f"{path}-wal") and os.path.getsize(f"{path}-wal") > 0
        escaped = "".join(f"%{byte:02x}" for byte in os.fsencode(self._copy(path) if logged else path))
        try:
            self._db = sqlite3.connect(f"file:{escaped}?{'mode=ro' if logged else 'immutable=1'}", uri=True)
        except sqlite3.Error as error:
            raise Corrupt(f"the database cannot be opened: {error}") from error
        self._ticks = ticks = [0]

        def tick() -> bool:
            ticks[0] -= 1
            return ticks[0] < 0

        self._db.set_progress_handler(tick, TICK)
        self._check_schema()

    def object(self, kind: str, columns: str, name: str) -> tuple[Any, ...]:
        if not (row := self.row(f"{kind}s", columns, "hash", name)):
            raise Missing(f"{kind} {name} is missing")
        return row

    def row(self, table: str, columns: str, key: str, value: str) -> tuple[Any, ...] | None:
        sql = f"SELECT {columns} FROM {table} WHERE {key} = ? LIMIT 1"
        rows = self._query(sql, (value,), size_limit(listing=table != "blobs"), ticks=1)
        return rows[0] if rows else None

    def chunks(self, blob: str) -> Iterator[bytes]:
        for index in count():
            sql = "SELECT chunk_hash FROM blob_chunks WHERE blob_hash = ? AND chunk_index = ? LIMIT 1"
            if not (rows := self._query(sql, (blob, index), MAX_REF_BYTES, ticks=1)):
                return
            yield self.object("chunk", "CAST(content AS BLOB)", str(rows[0][0]))[0] or b""

    def listing(self, table: str, columns: str) -> list[tuple[Any, ...]]:
        rows = self._query(f"SELECT {columns} FROM {table} LIMIT {MAX_REFS + 1}", (), MAX_REF_BYTES, ticks=MAX_REFS)
        if len(rows) > MAX_REFS:
            raise TooLarge(f"the repository has more than {MAX_REFS} branches")
        return rows

    def _copy(self, path: str) -> str:
        """SQLite must write in order to replay a log that a killed process left."""
        import shutil
        import tempfile

        self._scratch = tempfile.TemporaryDirectory()
        for suffix in ("", "-wal"):
            shutil.copyfile(path + suffix, f"{self._scratch.name}/oak.db{suffix}")
        return f"{self._scratch.name}/oak.db"

    def _check_schema(self) -> None:
        """Views, virtual tables and generated columns are programs, which reading them would run."""

        def query(sql: str) -> list[tuple[Any, ...]]:
            return self._query(sql, (), MAX_STATEMENT, SCHEMA_TICKS)

        query("PRAGMA trusted_schema = OFF")
        # The other columns of `sqlite_master` can lie. What an entry is, SQLite takes from its statement.
        schema = query("SELECT name, CAST(sql AS TEXT) FROM sqlite_master WHERE sql IS NOT NULL")
        if missing := TABLES - {name for name, sql in schema if sql.startswith("CREATE TABLE ")}:
            raise Corrupt(f"the database has no table {min(missing)}")
        if not all(sql.startswith(INERT) for _, sql in schema):
            raise Corrupt("the database has a view or a virtual table")
        for table in sorted(TABLES):
            if any(hidden for *_, hidden in query(f"PRAGMA table_xinfo({table})")):
                raise Corrupt(f"table {table} has a generated column")

    def _query(self, sql: str, parameters: tuple[str | int, ...], longest: int, ticks: int) -> list[tuple[Any, ...]]:
        self._ticks[0] = ticks
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
        try:
            return self._db.execute(sql, parameters).fetchall()
        except sqlite3.DataError as error:
            raise TooLarge(f"a value in the database holds more than the limit of {longest} bytes") from error
        except (sqlite3.Error, UnicodeError, MemoryError) as error:  # SQLite reports some damage as lack of memory
            reason = "an index is missing, or the schema is too long" if self._ticks[0] < 0 else error
            raise Corrupt(f"the database is damaged: {reason}") from error
