"""The HTML report's list of trials and their evidence, packed for explorer.js to draw when they are asked for."""

import json
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from itertools import islice

from orchestrator.analysis.document import Block, Heading, harmless
from orchestrator.analysis.status import every_attempt, standing
from orchestrator.analysis.webpage import asset, element, folded, fragment, sections
from orchestrator.journal.fold import State

PACKED = re.compile(r'(?<=<script type="text/plain" class="packed">)[^<]*')
TRIALS_IN_A_PACK = 20
COLUMNS = ("trial", "workflow", "subject", "agent", "fault", "outcome", "cause", "seconds", "tokens", "dollars")


def pack(data: object) -> str:
    packed = zlib.compress(json.dumps(data).encode(), 1)
    return f'<script type="text/plain" class="packed">{b64encode(packed).decode()}</script>'


def pieces(page: str) -> Iterator[str]:
    """All that a page can show, whichever zlib packed it."""
    yield PACKED.sub("", page)
    for packed in PACKED.finditer(page):
        yield zlib.decompressobj().decompress(b64decode(packed[0], validate=True), 1 << 30).decode()


def trial_fragment(page: Iterable[Block]) -> str:
    (title, lead), *rest = sections(page)
    parts = (folded(name, blocks, name not in ("Prompt", "Row")) for name, blocks in rest)
    return fragment([Heading(title), *lead]) + "".join(parts)


def index(state: State, live: bool) -> Iterator[list[object]]:
    for attempt in every_attempt(state):
        trial, row = attempt.trial, attempt.row
        names = map(harmless, (trial.trial_id, trial.workflow, trial.subject, trial.agent, trial.fault))
        measures = (row.cause, row.agent_seconds, row.tokens, row.usd) if row else ("", None, None, None)
        yield [*names, standing(attempt, live), *measures]


def explorer(state: State, live: bool, detailed: list[str], pages: Iterator[Iterable[Block]]) -> str:
    listing = {"columns": COLUMNS, "rows": list(index(state, live)), "detailed": detailed, "each": TRIALS_IN_A_PACK}
    packs = [pack(listing)]
    while some := [trial_fragment(page) for page in islice(pages, TRIALS_IN_A_PACK)]:
        packs.append(pack(some))
    bound = ""
    if len(detailed) < (ended := sum(bool(attempt.row) for attempt in state.attempts.values())):
        bound = element(
            f"This file holds the evidence of {len(detailed):,} of the {ended:,} attempts that have ended, failures "
            "first. `trialyard show` opens any of them, and `report --details N` includes more."
        )
    return bound + asset("explorer.html") + "\n".join(packs)
