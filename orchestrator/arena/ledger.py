"""The attempts as an SQLite file, for users' own queries. It is made from the journals, and nothing reads it."""

import json
import sqlite3
from contextlib import closing
from dataclasses import fields

from orchestrator.arena.store import Arena, locked
from orchestrator.arena.summary import Entry, entries
from orchestrator.journal import durable

LEDGER = "ledger.sqlite"
COLUMNS = [field.name for field in fields(Entry) if field.name not in ("checks", "folder")]
NAMES = ", ".join("case_id" if name == "case" else name for name in COLUMNS)  # CASE is a word of SQL
SCHEMA = f"""
    CREATE TABLE attempts ({NAMES}, PRIMARY KEY (attempt));
    CREATE TABLE checks (attempt REFERENCES attempts, name, ok, PRIMARY KEY (attempt, name));
"""


def cell(entry: Entry, name: str) -> object:
    value = getattr(entry, name)
    return json.dumps(value) if name == "usage" and value is not None else value


def refresh(arena: Arena) -> None:
    """The journals are read under the lock, so that an older view never replaces a newer one."""
    with locked(arena.folder), closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        for each in entries(list(arena.attempts())):
            row = [cell(each, name) for name in COLUMNS]
            database.execute(f"INSERT INTO attempts VALUES ({', '.join('?' * len(row))})", row)
            checks = [(each.attempt, *check) for check in (each.checks or {}).items()]
            database.executemany("INSERT INTO checks VALUES (?, ?, ?)", checks)
        database.commit()
        durable.replace(arena.folder / LEDGER, database.serialize())
