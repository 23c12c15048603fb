"""Progress and logs, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from orchestrator.analysis.document import harmless
from orchestrator.campaign.audience import Audience
from orchestrator.journal import events
from orchestrator.journal.fold import State

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress


def log_format() -> str:
    return str(click.get_current_context().find_root().params["log_format"])


@cache
def console() -> "Console | None":
    """Only where a person is watching."""
    if not sys.stderr.isatty() or log_format() == "json":
        return None
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


class Stderr:
    """Looks the stream up for each line, as a live display swaps it for its own."""

    def info(self, line: str) -> None:
        sys.stderr.write(harmless(line) + "\n")

    warning = info


@cache
def logger() -> Any:
    import structlog  # which loads most of rich, and can wait until the first containers are starting

    processors: list[Any] = [structlog.processors.add_log_level]
    if log_format() == "json":
        processors += [structlog.processors.TimeStamper("iso"), structlog.processors.JSONRenderer()]
    else:
        renderer = structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0, pad_level=False, sort_keys=False)
        processors += [structlog.processors.TimeStamper("%H:%M:%S", utc=False), renderer]
    return structlog.wrap_logger(Stderr(), processors, structlog.BoundLogger)


@contextmanager
def step(message: str) -> Iterator[None]:
    logger().info(message)
    with spinner(screen) if (screen := console()) else nullcontext():
        yield


def spinner(screen: "Console") -> "Progress":
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    progress = Progress(SpinnerColumn(), TimeElapsedColumn(), console=screen, transient=True)
    progress.add_task("")
    return progress


def shortened(detail: str) -> str:
    """Its cause comes first, and the last words of a program last."""
    return detail if len(detail) < 450 else f"{detail[:300]} ... {detail[-140:]}"


class Display(Audience):
    """Redraws only when a trial starts or ends, so that it uses no CPU while an agent is timed."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._running: dict[str, str] = {}
        self._passed = 0

    def begin(self, state: State, trials: int) -> None:
        self._state = state
        if (screen := console()) and trials:
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

            columns = (BarColumn(20), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
            self._bar = Progress(*columns, console=screen, auto_refresh=False, transient=True)
            self._task = self._bar.add_task("", total=trials)
            self._bar.start()

    def observe(self, event: events.Event) -> None:
        match event:
            case events.TrialStarted():
                trial = self._state.attempts[event.trial_id].trial
                self._running[trial.trial_id] = f"{trial.workflow} on {trial.subject} since {time.strftime('%X')}"
                self._redraw(0)
            case events.TrialFinished(row=row):
                self._running.pop(row.trial_id, None)
                self._passed += row.outcome == "success"
                fields = row.model_dump(include={"trial_id", "workflow", "subject", "agent", "agent_seconds"})
                why = {} if row.outcome == "success" else {"cause": row.cause, "detail": shortened(row.detail)}
                logger().info(row.outcome, **fields, **why)
                self._redraw(1)
            case events.LeftoversRemoved():
                logger().info("Removed what an earlier controller left", count=len(event.names))
            case events.RequestSettled(retry_seconds=float(seconds)):
                logger().warning("Trying again", trial_id=event.trial_id, seconds=seconds, problem=event.problem)
            case events.DrillFinished(held=True):
                logger().info("The containment drill held", probes=len(event.findings), seconds=event.seconds)
            case events.NodeChecked() if event.drill.held:
                logger().info("A node passed the drill", node=event.node, images_sent=len(event.images_sent))
            case events.NodeDropped():
                logger().warning("A node gets no more trials", node=event.node, problem=event.detail)
            case events.EngineGap():
                self.warn("The Engine's event stream broke; containers will be inspected instead")

    def tell(self, message: str) -> None:
        logger().info(message)

    def warn(self, message: str) -> None:
        logger().warning(message)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _redraw(self, finished: int) -> None:
        if self._bar:
            running = list(self._running.values())
            now = f"{len(running)} running" if len(running) != 1 else running[0]
            self._bar.update(
                self._task, advance=finished, description=harmless(f"{self._passed} passed, {now}"), refresh=True
            )
