"""The forms of a campaign's report. Each is a function of the plan, the events and the files that they name.

A report loads NumPy, which takes longer than verifying a small campaign. So it is imported only when it is made.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from pydantic import NonNegativeInt

from orchestrator.analysis.document import Block, as_json, markdown
from orchestrator.analysis.explorer import explorer
from orchestrator.analysis.rows_csv import rows_csv
from orchestrator.analysis.trial_page import SHOWN_CHARACTERS, trial_page
from orchestrator.campaign.checkpoint import code_digest
from orchestrator.campaign.evidence import read_evidence, read_timelines
from orchestrator.campaign.folder import Campaign, Moment
from orchestrator.journal.fold import Attempt
from orchestrator.plan.records import Record

if TYPE_CHECKING:
    from orchestrator.analysis.report import Report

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
    def report(self) -> "Report":
        from orchestrator.analysis.report import report

        return report(self.state, self.status)

    def blocks(self) -> Iterator[Block]:
        from orchestrator.analysis.report_page import report_page

        return report_page(self.report)

    def markdown(self) -> bytes:
        return markdown(self.blocks()).encode()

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
        from orchestrator.analysis.report_webpage import report_webpage

        campaign, summary, chosen = self.campaign, self.report, self._choose(origin.details)
        share = max(SHOWN_CHARACTERS, min(MOST_CHARACTERS, CHARACTERS // max(len(chosen), 1)))
        agents = campaign.plan.manifest.named_agents
        pages = (
            trial_page(
                a, campaign.live, agents[a.trial.agent].kind, read_evidence(campaign, a), events, share, ["host"]
            )
            for a, events in zip(chosen, read_timelines(campaign, chosen), strict=True)
        )
        trials = explorer(self.state, campaign.live, [attempt.trial.trial_id for attempt in chosen], pages)
        return report_webpage(summary, campaign.plan, trials, origin.model_dump_json()).encode()

    def _choose(self, count: int) -> list[Attempt]:
        """Some of each cause in turn, so that no kind of failure crowds out another. Then successes and skips."""
        causes: dict[str, list[Attempt]] = {}
        for attempt in self.state.attempts.values():
            if row := attempt.row:
                causes.setdefault("skipped" if row.outcome == "skipped" else row.cause, []).append(attempt)
        last = [causes.pop(cause, []) for cause in ("verified", "skipped")]
        return [*filter(None, chain(*zip_longest(*causes.values()), *last))][:count]
