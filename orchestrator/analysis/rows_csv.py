"""Every attempt as a line of CSV. Unknown is empty, and no text can be taken for a formula."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, get_args

from pydantic_core import to_json

from orchestrator.analysis.document import harmless
from orchestrator.analysis.status import every_attempt, known_of
from orchestrator.journal.fold import State
from orchestrator.journal.row import Row
from orchestrator.plan.records import Record

PLAIN = {int, float, type(None)}
# Also after what a spreadsheet may take for the end of a cell, in a country where that is no comma.
FORMULA = re.compile(r'(^|[;\t\n])(?=[ "]*[-=+@\uff0b\uff0d\uff1d\uff20])')


def columns(model: type[Record], records: list[dict[str, Any]], prefix: str = "") -> Iterator[list[object]]:
    """Each begins with its name. A record within a record has a column for each of its own fields."""
    for name, field in model.model_fields.items():
        values = [record.get(name) for record in records]
        kinds = get_args(field.annotation) if type(None) in get_args(field.annotation) else (field.annotation,)
        if isinstance(inner := kinds[0], type) and issubclass(inner, Record):
            yield from columns(inner, [vars(value) if value else {} for value in values], f"{prefix}{name}.")
        else:
            yield [prefix + name, *[value if type(value) in PLAIN else cell(value) for value in values]]


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return defused(value if isinstance(value, str) else to_json(value).decode())


@lru_cache(4096)
def defused(text: str) -> str:
    return FORMULA.sub(r"\1'", harmless(text))


def rows_csv(state: State, live: bool) -> str:
    attempts = every_attempt(state)
    records = [known_of(attempt, live) for attempt in attempts]
    chosen = {attempt.trial.trial_id for attempt in state.counted()}
    counted = ["counted", *(cell(attempt.trial.trial_id in chosen) for attempt in attempts)]
    csv.writer(text := io.StringIO()).writerows(zip(*columns(Row, records), counted, strict=True))
    return text.getvalue()
