"""Makes a campaign's views again from its events, and says where the stored ones differ."""

import html
import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest
from math import isclose
from os.path import commonprefix
from typing import Any

from orchestrator.analysis.report_webpage import pieces
from orchestrator.campaign.folder import EVENTS, ROWS, Campaign
from orchestrator.campaign.views import Origin, Views, renderer
from orchestrator.errors import Refusal

ORIGIN = re.compile(r'<footer data-origin="([^"]*)">')
OF_THE_RELEASE = ("claim_eligible", "eligibility")  # a claim needs the very code that the plan froze


def disagreements(stored: Any, fresh: Any, where: str = "") -> Iterator[str]:
    """Between JSON data. A later release may have more fields, and another machine other last digits."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for name, value in stored.items():
            yield from disagreements(value, fresh.get(name, "nothing"), f"{where}.{name}".lstrip("."))
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for place, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from disagreements(pair[0], pair[1], f"{where}[{place}]")
    elif stored != fresh and not (type(stored) is type(fresh) is float and isclose(stored, fresh, abs_tol=1e-12)):
        yield f"{where} is {stored!r:.80}, and the events give {fresh!r:.80}"


def json_problems(name: str, stored: bytes, fresh: bytes, but: Collection[str] = ()) -> Iterator[str]:
    try:
        if stored != fresh:
            ours = {field: value for field, value in json.loads(stored).items() if field not in but}
            yield from (f"{name}: {each}" for each in disagreements(ours, json.loads(fresh)))
    except (ValueError, AttributeError, RecursionError):
        yield f"{name} is no JSON object"


def rows_problems(campaign: Campaign) -> Iterator[str]:
    """The file may lag behind the journal: the next run rebuilds it."""
    lines, rows = (campaign.folder / ROWS).read_bytes().splitlines(keepends=True), campaign.state.rows
    for number, (line, row) in enumerate(zip(lines, rows, strict=False), 1):
        yield from json_problems(f"{ROWS} line {number}", line, f"{row.model_dump_json()}\n".encode())
    if len(lines) > len(rows):
        yield f"{ROWS} has {len(lines):,} rows and {EVENTS} only {len(rows):,}, as if the journal was cut short"


def first_difference(stored: Iterable[str], fresh: Iterable[str]) -> str | None:
    for ours, theirs in zip_longest(stored, fresh, fillvalue=""):
        if ours != theirs:
            start = max(0, len(commonprefix([ours, theirs])) - 30)  # noqa: RUF071
            return f"has {ours[start : start + 70]!r} where the events give {theirs[start : start + 70]!r}"
    return None


def text_problem(stored: bytes, fresh: bytes) -> str | None:
    return first_difference([stored.decode(errors="surrogateescape")], [fresh.decode()])


class Recount:
    """Of an HTML report and the views made with it, from the journal as far as it then went."""

    def __init__(self, campaign: Campaign, name: str, page: bytes) -> None:
        self._page = page.decode(errors="surrogateescape")
        try:
            self._origin = Origin.model_validate_json(html.unescape(ORIGIN.findall(self._page)[-1]))
        except (IndexError, ValueError) as error:
            raise Refusal(f"{name} is damaged, or is no HTML report that this release can read") from error
        if self._origin.plan_sha256 != campaign.plan_sha256:
            raise Refusal(f"{name} is the report of another plan")
        self.same_release = self._origin.renderer == renderer()
        moment = self._origin.moment
        self.views = Views(campaign if campaign.moment == moment else Campaign(campaign.folder, as_of=moment))

    def figure_problems(self, name: str, stored: bytes) -> Iterator[str]:
        return json_problems(name, stored, self.views.json(), () if self.same_release else OF_THE_RELEASE)

    def page_problem(self) -> str | None:
        fresh = self.views.html(self._origin.details).decode()
        try:
            return first_difference(pieces(ORIGIN.sub("", self._page)), pieces(ORIGIN.sub("", fresh)))
        except (ValueError, zlib.error):
            return "has damaged trial data"
