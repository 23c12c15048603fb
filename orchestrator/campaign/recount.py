"""Makes a campaign's views again from its events, and says where the stored ones differ."""

import html
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from math import isclose
from os.path import commonprefix
from typing import Any

from orchestrator.analysis.explorer import pieces
from orchestrator.campaign.folder import EVENTS, ROWS, Campaign
from orchestrator.campaign.views import Origin, Views, renderer
from orchestrator.errors import Refusal
from orchestrator.journal.row import Row

ORIGIN = re.compile(r'<footer data-origin="([^"]*)">')


def disagreements(stored: Any, fresh: Any, where: str = "") -> Iterator[str]:
    """Between JSON data, with `...` for a field that one lacks. Another machine may give other last digits."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for name in stored | fresh:
            yield from disagreements(stored.get(name, ...), fresh.get(name, ...), f"{where}.{name}".lstrip("."))
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for place, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from disagreements(pair[0], pair[1], f"{where}[{place}]")
    elif stored != fresh and not (type(stored) is type(fresh) is float and isclose(stored, fresh, abs_tol=1e-12)):
        ours, theirs = ("nothing" if value is ... else f"{value!r:.80}" for value in (stored, fresh))
        yield f"{where or 'it'} is {ours}, and the events give {theirs}"


def json_problems(name: str, stored: bytes, fresh: bytes) -> list[str]:
    try:
        return [f"{name}: {each}" for each in disagreements(json.loads(stored), json.loads(fresh))]
    except (ValueError, RecursionError):
        return [f"{name} is no JSON"]


def rows_problems(campaign: Campaign, whole: bool) -> Iterator[str]:
    """Unless it must be `whole`, the file may lag behind the journal, even mid-line: the next run rebuilds it."""
    lines, rows = (campaign.folder / ROWS).read_bytes().splitlines(keepends=True), campaign.state.rows
    for number, (line, row) in enumerate(zip(lines, rows, strict=False), 1):
        fresh = f"{row.model_dump_json()}\n".encode()
        if line != fresh and (whole or not fresh.startswith(line)):
            try:  # as a row, for one that an earlier release wrote lacks the later fields
                stored = Row.model_validate_json(line).model_dump_json().encode()
                yield from json_problems(f"{ROWS} line {number}", stored, fresh)
            except ValueError:
                yield f"{ROWS} line {number} is no row"
    if len(lines) > len(rows):
        yield f"{ROWS} has {len(lines):,} rows and {EVENTS} only {len(rows):,}, as if the journal was cut short"
    elif whole and len(lines) < len(rows):
        yield f"{ROWS} has {len(lines):,} rows, and the events give {len(rows):,}"


def first_difference(stored: Iterable[str], fresh: Iterable[str]) -> str | None:
    for ours, theirs in zip_longest(stored, fresh, fillvalue=""):
        if ours != theirs:
            start = max(0, len(commonprefix([ours, theirs])) - 30)  # noqa: RUF071
            return f"has {ours[start : start + 70]!r} where the events give {theirs[start : start + 70]!r}"
    return None


def text_problems(name: str, stored: bytes, fresh: bytes) -> list[str]:
    problem = first_difference([stored.decode(errors="surrogateescape")], [fresh.decode()])
    return [f"{name} {problem}"] if problem else []


class Recount:
    """Of an HTML report and the views made with it, from the journal as far as it then went."""

    def __init__(self, campaign: Campaign, name: str, page: bytes) -> None:
        self._name, self._page = name, page.decode(errors="surrogateescape")
        try:
            self._origin = Origin.model_validate_json(html.unescape(ORIGIN.findall(self._page)[-1]))
        except (IndexError, ValueError) as error:
            raise Refusal(f"{name} is damaged, or is no HTML report that this release can read") from error
        if self._origin.plan_sha256 != campaign.plan_sha256:
            raise Refusal(f"{name} is the report of another plan")
        moment = self._origin.moment
        self.views = Views(campaign if campaign.moment == moment else Campaign(campaign.folder, as_of=moment))

    def problems(self, *others: str) -> list[str]:
        """The page's, and `others`. What it says of its release excuses nothing, as a forger could say it too."""
        fresh = self.views.page(self._origin).decode()
        try:
            problem = first_difference(pieces(self._page), pieces(fresh))
        except (ValueError, zlib.error):
            problem = "has damaged trial data"
        found = [f"{self._name} {problem}", *others] if problem else [*others]
        if found and self._origin.renderer != renderer():
            found.insert(0, f"{self._name} says that other code made it; verify with the release that did")
        return found
