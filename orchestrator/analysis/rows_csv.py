"""Every attempt as a line of CSV. Unknown is empty, and no text can be taken for a formula."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import get_args

from orchestrator.analysis.document import harmless
from orchestrator.analysis.status import standing
from orchestrator.journal.events import Row
from orchestrator.journal.fold import State
from orchestrator.plan.records import Record

# Also after what a spreadsheet may take for the end of a cell, in a country where that is no comma.
FORMULA = re.compile(r'(^|[;\t\n])(?=[ "]*[-=+@\uff0b\uff0d\uff1d\uff20])')


def columns(model: type[Record]) -> Iterator[tuple[str, ...]]:
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation)[:1] * (type(None) in get_args(field.annotation)))
        inner = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Record)]
        yield from ((name, *path) for path in columns(inner[0])) if inner else [(name,)]


def cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or isinstance(value, int | float):
        return value
    text = value if isinstance(value, str) else json.dumps(value, default=vars)
    return FORMULA.sub(r"\1'", harmless(text))


def rows_csv(state: State, live: bool) -> str:
    paths, counted = list(columns(Row)), {attempt.trial.trial_id for attempt in state.counted()}
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*map(".".join, paths), "counted"])
    for attempt in (attempt for chain in state.chains.values() for attempt in chain):
        fields = {
            **vars(attempt.row or attempt.trial),
            "outcome": standing(attempt, live),
            "retry_of": attempt.retry_of,
        }
        line = []
        for first, *rest in paths:
            value = fields.get(first)
            for name in rest:
                value = value and vars(value)[name]
            line.append(cell(value))
        writer.writerow([*line, cell(attempt.trial.trial_id in counted)])
    return text.getvalue()
