"""Early stopping. Whether a question is answered follows from the journal alone, and more results never undo it."""

from collections import defaultdict, deque
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING

from orchestrator.journal.events import Event, TrialFinished
from orchestrator.journal.fold import Attempt, State

if TYPE_CHECKING:
    from orchestrator.analysis.pairing import Pairing


class Watch:
    """Judges one question again whenever all the trials before another of its looks have ended."""

    def __init__(self, pairing: "Pairing") -> None:
        self.pairing, self.done, rules = pairing, False, pairing.rules
        ends = pairwise(sum(rules.sizes[:look]) for look in (0, *rules.looks))
        self.waiting = deque([chain[0] for pair in pairing.chains[a:b] for chain in pair] for a, b in ends)

    def answered(self) -> bool:
        looks, rules = len(self.waiting), self.pairing.rules
        while self.waiting and all(attempt.result for attempt in self.waiting[0]):
            self.waiting.popleft()
        if not self.done and len(self.waiting) < looks:
            self.done = bool(rules.answered(rules.judge(self.pairing.gains()))[0, -1])
        return self.done


class Stopping:
    def __init__(self, state: State, record: Callable[[Event], None]) -> None:
        self.record = record
        self.watches: dict[str, list[Watch]] = defaultdict(list)  # by each trial that they need
        if analysis := state.plan.manifest.early_stopping:
            from orchestrator.analysis.pairing import pairings  # NumPy is slow to load

            for watch in map(Watch, pairings(state, analysis)):
                for attempt in (attempt for look in watch.waiting for attempt in look):
                    self.watches[attempt.trial.trial_id].append(watch)

    def skips(self, attempt: Attempt) -> bool:
        """Journals the attempt as skipped if no open question needs it. A retry always runs."""
        watches = self.watches.get(attempt.trial.trial_id)
        if not watches or not all(watch.answered() for watch in watches):
            return False
        row = attempt.closed_as("stopped_early", "its question was answered before its turn")
        self.record(TrialFinished(trial_id=row.trial_id, row=row))
        return True
