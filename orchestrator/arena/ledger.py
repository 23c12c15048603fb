"""The attempts as an SQLite file, for users' own queries. It is made from the journals, and nothing reads it."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields

from orchestrator.arena.records import Attempt
from orchestrator.arena.store import Arena, locked
from orchestrator.arena.summary import Entry, entries
from orchestrator.errors import Refusal
from orchestrator.journal import durable

LEDGER = "ledger.sqlite"
COLUMNS = [field.name for field in fields(Entry) if field.name not in ("checks", "folder")]
NAMES = ", ".join("case_id" if name == "case" else name for name in COLUMNS)  # CASE is a word of SQL
SCHEMA = f"""
    CREATE TABLE attempts ({NAMES}, PRIMARY KEY (attempt));
    CREATE TABLE checks (attempt REFERENCES attempts, name, ok, PRIMARY KEY (attempt, name));
"""


def refresh(arena: Arena) -> tuple[list[Attempt] | None, str | None]:
    """Gives the attempts if all could be read, and what went wrong. That never stops a command: a read-only copy
    can be reported, and so can a cohort beside a damaged one.
    """
    attempts = None
    try:
        with locked(arena.folder):  # for reading too, so that an older view never replaces a newer one
            attempts = list(arena.attempts())
            durable.replace(arena.folder / LEDGER, database(entries(attempts)))
    except (Refusal, OSError) as error:
        return attempts, f"{LEDGER} was not rebuilt: {error.strerror if isinstance(error, OSError) else error}"
    return attempts, None


def database(listed: Sequence[Entry]) -> bytes:
    rows = ({**vars(each), "usage": None if each.usage is None else json.dumps(each.usage)} for each in listed)
    checks = ((each.attempt, *check) for each in listed for check in (each.checks or {}).items())
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(SCHEMA)
        connection.executemany(f"INSERT INTO attempts VALUES (:{', :'.join(COLUMNS)})", rows)
        connection.executemany("INSERT INTO checks VALUES (?, ?, ?)", checks)
        connection.commit()
        return connection.serialize()
