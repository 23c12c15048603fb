"""The report as one HTML file. The list of trials and their evidence are packed, and drawn only when asked for."""

import json
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from itertools import islice

from orchestrator.analysis import report_page
from orchestrator.analysis.confirm_page import confirmation_page, eligibility_page
from orchestrator.analysis.document import Block, Heading, escaped, harmless
from orchestrator.analysis.overview import Overview
from orchestrator.analysis.report import Report
from orchestrator.analysis.resilience import resilience_page
from orchestrator.analysis.status import every_attempt, standing
from orchestrator.analysis.status_page import status_page
from orchestrator.analysis.webpage import asset, element, fragment, frame
from orchestrator.analysis.wording import label
from orchestrator.journal.fold import State
from orchestrator.plan.plan import Plan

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


def sections(blocks: Iterable[Block]) -> list[tuple[str, list[Block]]]:
    """Of blocks that begin with a heading."""
    found: list[tuple[str, list[Block]]] = []
    for block in blocks:
        if isinstance(block, Heading):
            found.append((block.text, []))
        else:
            found[-1][1].append(block)
    return found


def folded(title: str, blocks: Iterable[Block], shown: bool = False) -> str:
    return f"<details{' open' * shown}><summary>{escaped(title)}</summary>{fragment(blocks, 3)}</details>"


def trial_fragment(page: Iterable[Block]) -> str:
    (title, lead), *rest = sections(page)
    parts = (folded(name, blocks, name not in ("Prompt", "Row")) for name, blocks in rest)
    return fragment([Heading(title), *lead]) + "".join(parts)


def percent(part: int, whole: int) -> str:
    """Only all is 100%, and only none 0%."""
    return f"{part / whole:.0%}" if part in (0, whole) else f"{min(max(part / whole, 0.001), 0.999):.1%}"


def tiles(overview: Overview) -> str:
    figures = []
    for name, counts in overview.totals().items():
        won, started = counts["success"], counts["started"]
        others = {"unresolved": started - counts["finished"], "skipped": counts["skipped"]}
        caption = f"{won:,} of {started:,} started trials verified"
        caption += "".join(f"; {n:,} {kind}" for kind, n in others.items() if n)
        figures.append((name, percent(won, started) if counts["finished"] else "unknown", caption))
    report = overview.report
    total = report.counts
    figures.append(("finished", f"{total['finished']:,}", f"of {total['scheduled']:,} scheduled trials"))
    if spent := report.spending:
        whole = "at least " if spent.unaccounted_requests or any(r.uncertain for r in report.recoveries) else ""
        usd = (
            "unknown"
            if spent.measured_usd is None
            else f"{whole}${spent.measured_usd:,.{2 if spent.measured_usd >= 1 else 4}f}"
        )
        figures.append(("spent", usd, f"{whole}{spent.measured_tokens:,} tokens"))
    cells = (f"<div><span>{escaped(a)}</span><b>{escaped(b)}</b><span>{escaped(c)}</span></div>" for a, b, c in figures)
    return f'<div class="tiles">{"".join(cells)}</div>'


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


def contents(overview: Overview, trials: str) -> dict[str, str]:
    """By title, the plots and every section of the Markdown report."""
    report = overview.report

    def drawn(page: Iterable[Block]) -> dict[str, str]:
        return {title: fragment(rest, 3) for title, rest in sections(page)}

    _, *counts = status_page(report)
    tables = [
        folded(name, [f"With {label(condition.factors)}.", *report_page.condition_page(condition)])
        for name, condition in overview.conditions
    ]
    return {
        **drawn(confirmation_page(report.confirmation)),
        "Outcomes": fragment(overview.outcomes(), 3),
        "Paired differences": fragment(overview.differences(), 3),
        "Time and cost": fragment(overview.resources(), 3),
        "Coverage": fragment(overview.coverage(), 3),
        **drawn(resilience_page(report.resilience)),
        **drawn(report_page.consistency_page(report.consistency)),
        **drawn(report_page.answers_page(report, if_more_than=report_page.MOST_ANSWERS)),
        **drawn(eligibility_page(report.eligibility)),
        "Trials": trials,
        "Conditions": "\n".join([folded("All trials", counts), *tables]),
        **drawn(report_page.notes_page(report)),
    }


def report_webpage(report: Report, plan: Plan, trials: str, origin: str) -> str:
    """`trials` is the explorer, and `origin` says what the page was made from."""
    overview, answer = Overview(report, plan), report_page.summary_page(report)
    notes = [block for block in status_page(report) if isinstance(block, str)]
    parts = contents(overview, trials)
    anchors = {title: re.sub(r"\W+", "-", title.lower()) for title in parts}
    links = "".join(f'<a href="#{anchors[title]}">{escaped(title)}</a>' for title in parts)
    body = [
        f'<nav><a href="#top"><b>Trialyard</b></a>{links}</nav>',
        f"<header>{fragment([Heading(overview.question()), overview.setting()], 1)}",
        f'<div class="answer{" eligible" * report.claim_eligible}">{fragment(answer, 3)}</div>',
        tiles(overview),
        fragment(overview.glance()),
        f'<div class="notes">{fragment(notes)}</div></header>',
        *(
            f'<section id="{anchors[title]}">{element(Heading(title))}\n{content}</section>'
            for title, content in parts.items()
        ),
        f'<footer data-origin="{escaped(origin)}">'
        f"Plan {escaped(report.plan_sha256)}. `trialyard verify --report` recounts this page.</footer>",
    ]
    return frame(overview.question(), "\n".join(body), asset("explorer.js"))
