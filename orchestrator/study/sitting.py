"""What a participant goes through once enrolled: for each subject, training, tasks and a rating."""

import time
from contextlib import ExitStack, closing
from pathlib import Path

from orchestrator.analysis.document import Heading, Verbatim
from orchestrator.campaign.audience import Audience
from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.host import Host
from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.locks import campaign_lock
from orchestrator.campaign.preflight import preflight
from orchestrator.campaign.run import run_campaign
from orchestrator.campaign.sitting import Request
from orchestrator.errors import Refusal
from orchestrator.journal.causes import JUDGED
from orchestrator.journal.events import Event, HelpReported, TrainingShown, WorkloadRated
from orchestrator.journal.fold import Attempt
from orchestrator.study import pages
from orchestrator.study.enrolment import seated
from orchestrator.study.folder import Participant, Study, open_study
from orchestrator.study.protocol import ORDERS, SCALES
from orchestrator.study.questions import Desk, Stopped, choose, number


def sit(folder: Path, code: str, host: Host, desk: Desk, acknowledge: bool) -> None:
    """Goes on from wherever the participant's journal ends."""
    with ExitStack() as stack:
        with open_study(folder) as study:
            place = study.find(code)
            stack.enter_context(seated(study, place))
        Visit(study, study.participant(place), host, desk).run(acknowledge)


class Visit:
    def __init__(self, study: Study, participant: Participant, host: Host, desk: Desk) -> None:
        self.study, self.participant, self.host, self.desk = study, participant, host, desk
        self.home = study.home(participant.place.place)

    def run(self, acknowledge: bool) -> None:
        protocol, campaign = self.study.protocol, Campaign(self.home)
        preflight(campaign, self.host, acknowledge)
        if campaign.needs_recovery or any(attempt.unresolved for attempt in campaign.state.attempts.values()):
            self.take(0, acknowledge)
        self.desk.say(pages.rules_page(protocol))
        for part, (subject, _) in enumerate(ORDERS[self.participant.place.sequence].periods(protocol), 1):
            if subject in (event.subject for event in self.participant.events(WorkloadRated)):
                continue
            self.desk.say([Heading(f"{pages.label(protocol)}Part {part} of 2: {subject}")])
            self.train(subject)
            attempts = self.participant.attempts(subject)
            for count, attempt in enumerate(attempts, 1):
                self.work(attempt, f"task {count} of {len(attempts)}")
            self.desk.say([f"Think of the tasks that you have just done with {subject}."])
            ratings = {scale: self.rate(question) for scale, question in SCALES.items()}
            self.record(WorkloadRated(subject=subject, ratings=ratings))
        self.desk.say([f"{pages.label(protocol)}That was all. Thank you."])

    def train(self, subject: str) -> None:
        if subject not in (event.subject for event in self.participant.events(TrainingShown)):
            began = time.monotonic()
            self.desk.say([Verbatim(self.study.design.training[subject] or "There is no training.")])
            choose(self.desk, "Type ready when you have read this", "ready")
            self.record(TrainingShown(subject=subject, seconds=round(time.monotonic() - began, 1)))

    def work(self, attempt: Attempt, name: str) -> None:
        """The verdict is not shown: it would train some participants and not others."""
        trial_id, practice = attempt.trial.trial_id, attempt.trial.split == "practice"
        if attempt.pending:
            choose(self.desk, f"Type start to begin {name}{', which is practice' * practice}", "start")
            self.take(1)
            if not (row := self.participant.state.attempts[trial_id].row):
                raise Refusal("the task did not begin, and is not used up; try again")
            if row.outcome == "interrupted":
                raise Stopped
            if row.outcome not in JUDGED:
                raise Refusal(f"this task is lost, through no fault of yours ({row.detail}); sit again for the rest")
            self.desk.say(["The time is up." if row.outcome == "timeout" else "The task has ended."])
        row = self.participant.state.attempts[trial_id].row
        asked = trial_id in (event.trial_id for event in self.participant.events(HelpReported))
        if row and row.outcome in JUDGED and not practice and not asked:
            self.desk.say([f"In {name}, how many times did you get help from anyone or anything outside the terminal?"])
            self.record(HelpReported(trial_id=trial_id, times=number(self.desk, "Times")))

    def rate(self, question: str) -> int | None:
        self.desk.say([f"{question}."])
        return number(self.desk, "Rating")

    def take(self, limit: int, acknowledge: bool = False) -> None:
        with self.desk.lent() as person:
            request = Request(limit=limit, acknowledge_torn_journal=acknowledge, person=person)
            campaign = run_campaign(self.home, request, self.host, onlooker := Onlooker(), lambda *_: None)
        self.participant = Participant(self.participant.place, campaign.state)
        self.desk.say(onlooker.warnings)

    def record(self, event: Event) -> None:
        with campaign_lock(self.home):
            campaign = Campaign(self.home, locked_by_us=True)
            with closing(Ledger(campaign, lambda _: None)) as ledger:
                ledger.record(event)
        self.participant = Participant(self.participant.place, campaign.state)


class Onlooker(Audience):
    """An audience that keeps quiet while the terminal is the participant's."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        self.warnings.append(message)
