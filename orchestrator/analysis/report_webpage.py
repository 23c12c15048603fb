"""The report as one HTML file."""

import re
from collections.abc import Iterable

from orchestrator.analysis import report_page
from orchestrator.analysis.confirm_page import confirmation_page, eligibility_page
from orchestrator.analysis.document import Block, Heading, escaped
from orchestrator.analysis.overview import Overview
from orchestrator.analysis.report import Report
from orchestrator.analysis.resilience import resilience_page
from orchestrator.analysis.status_page import status_page
from orchestrator.analysis.webpage import asset, element, folded, fragment, frame, sections
from orchestrator.analysis.wording import label
from orchestrator.plan.plan import Plan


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
