"""The forms of a campaign's report. Each is a function of the plan, the events and the files that they name."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any

from pydantic import NonNegativeInt

from orchestrator.analysis import trial_page
from orchestrator.analysis.document import Block, Heading, as_json, markdown
from orchestrator.analysis.report import Report, report
from orchestrator.analysis.report_page import report_page
from orchestrator.analysis.report_webpage import explorer, report_webpage
from orchestrator.analysis.rows_csv import rows_csv
from orchestrator.campaign.checkpoint import code_digest
from orchestrator.campaign.evidence import read_evidence
from orchestrator.campaign.folder import Campaign, Moment
from orchestrator.journal.fold import Attempt
from orchestrator.journal.log import events_of
from orchestrator.plan.records import Record

DETAILS, FEWER_DETAILS, LARGE = 1000, 250, 5000  # a large campaign spends its time on reading the journal
CHARACTERS = 8_000_000  # of each kind of text, shared among the attempts
MOST_CHARACTERS = 400_000


class Origin(Record):
    """All that is needed to make a view again."""

    plan_sha256: str
    moment: Moment
    details: NonNegativeInt
    renderer: str


def renderer() -> str:
    return code_digest("analysis", "campaign", "journal", "plan")


class Views:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.state, self.status = campaign, campaign.state, campaign.status()

    @cached_property
    def report(self) -> Report:
        return report(self.state, self.status)

    def markdown(self) -> bytes:
        return markdown(report_page(self.report)).encode()

    def json(self) -> bytes:
        return f"{as_json(self.report)}\n".encode()

    def csv(self) -> bytes:
        self.campaign.require_exportable()
        return rows_csv(self.state, self.campaign.live).encode()

    def html(self, details: int | None = None) -> bytes:
        if details is None:
            details = DETAILS if len(self.state.attempts) <= LARGE else FEWER_DETAILS
        plan_sha256, moment = self.campaign.plan_sha256, self.campaign.moment
        return self.page(Origin(plan_sha256=plan_sha256, moment=moment, details=details, renderer=renderer()))

    def page(self, origin: Origin) -> bytes:
        summary, chosen = self.report, self._choose(origin.details)
        names = [attempt.trial.trial_id for attempt in chosen]
        with self.campaign.open_journal() as lines:
            timelines = events_of(islice(lines, origin.moment.records), names)
        share = max(trial_page.SHOWN_CHARACTERS, min(MOST_CHARACTERS, CHARACTERS // max(len(chosen), 1)))
        pages = (self._trial(attempt, timelines.pop(attempt.trial.trial_id), share) for attempt in chosen)
        trials = explorer(self.state, self.campaign.live, names, pages)
        return report_webpage(summary, self.state.plan, trials, origin.model_dump_json()).encode()

    def _choose(self, count: int) -> list[Attempt]:
        """Some of each cause in turn, so that no kind of failure crowds out another. Then successes and skips."""
        causes: dict[str, list[Attempt]] = {}
        for attempt in self.state.attempts.values():
            if row := attempt.row:
                causes.setdefault("skipped" if row.outcome == "skipped" else row.cause, []).append(attempt)
        last = [causes.pop(cause, []) for cause in ("verified", "skipped")]
        return [*filter(None, chain(*zip_longest(*causes.values()), *last))][:count]

    def _trial(self, attempt: Attempt, records: list[dict[str, Any]], characters: int) -> Iterator[Block]:
        texts, verdict, omitted = read_evidence(self.campaign, attempt)
        kind = self.campaign.plan.manifest.named_agents[attempt.trial.agent].kind
        yield from trial_page.opening(attempt, self.campaign.live)
        yield trial_page.setting(attempt.trial)
        yield from trial_page.judgement_page(attempt, verdict, omitted)
        yield from trial_page.texts_page(attempt.trial.trial_id, texts, characters, kind)
        yield from trial_page.timeline_page(records) if records else ()
        yield Heading("Row")
        yield trial_page.fields_table(attempt, "host")
