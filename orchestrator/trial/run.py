"""One trial: set up, run the agent, stop it, and only then read what it left."""

import asyncio
import time
from functools import partial
from typing import TYPE_CHECKING, Any

from oracles.records import CHECKOUT
from orchestrator.agents import Briefing, Launch, find_kind
from orchestrator.errors import EngineError, ProcessFailed, StreamLost
from orchestrator.sandbox.link import Stream
from orchestrator.sandbox.policy import MIB
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Workspace
from orchestrator.tasks.states import load_state, restore
from orchestrator.trial import calls
from orchestrator.trial.case_evaluation import CaseEvaluation
from orchestrator.trial.evaluation import Evaluation
from orchestrator.trial.outcome import Observed, summarise
from orchestrator.trial.output import Capture
from orchestrator.trial.spec import STOP_SECONDS, Controller, Person, TrialSpec

if TYPE_CHECKING:
    from orchestrator.gateway.doorway import Doorway as Door

DRAIN_SECONDS = 5
REFUSED_SECONDS = 2  # for an agent that the gateway has stopped serving to say its last words


async def run_trial(
    spec: TrialSpec, controller: Controller, site: Site, door: "Door | None" = None, person: Person | None = None
) -> dict[str, Any]:
    """The fields of the trial's row. The controller validates them."""
    began = time.monotonic()
    async with site.workspace(spec.layout) as workspace:
        seen = await Life(spec, controller, site, workspace, door).live(person)
    seconds = round(time.monotonic() - began, 4)
    return {**summarise(seen), "trial_seconds": seconds, "timeout_seconds": spec.timeout_seconds, "storage": "tmpfs"}


class Life:
    def __init__(
        self, spec: TrialSpec, controller: Controller, site: Site, workspace: Workspace, door: "Door | None"
    ) -> None:
        self.spec, self.controller, self.site, self.workspace = spec, controller, site, workspace
        self.agent = workspace.containers["agent"]
        self.keep = partial(controller.append, spec.trial.trial_id)
        self.door, self.kind, self.seen = door, find_kind(spec.agent.kind), Observed()

    async def live(self, person: Person | None) -> Observed:
        seen, limits = self.seen, self.spec.limits
        try:
            async with asyncio.timeout(limits.setup_seconds):
                launch = await self.set_up()
                span = await self.site.quiet()
        except (EngineError, ProcessFailed, StreamLost, TimeoutError) as error:
            cause = "engine_error" if isinstance(error, EngineError) else "setup_failed"
            seen.fault = cause, str(error) or f"set-up took more than {limits.setup_seconds:g} s"
            return seen
        try:
            await self.run_agent(launch, person)
        except (EngineError, TimeoutError) as error:
            if not seen.timed_out:  # an agent that runs wild can be slow to kill
                seen.fault = "engine_error", str(error) or "the Engine did not confirm in time that the agent stopped"
            return seen
        finally:
            await self.close_door()
        seen.measured["timing"] = "contended" if self.site.contended(span) else "exclusive"
        self.workspace.release(self.agent)
        await self.evaluation.run(seen, self.initial.parts)
        return seen

    async def set_up(self) -> Launch:
        spec, fetch, kind, gateway = self.spec, self.controller.fetch, self.kind, self.door.env if self.door else {}
        prompt = await fetch(spec.fixture.prompts[spec.trial.condition.name])
        solution = (await fetch(spec.fixture.solution)).decode() if kind.SCRIPTED else None
        launch = kind.launch(
            spec.agent, Briefing(prompt.decode(), spec.subject.verbs, spec.fixture.facts, solution, gateway)
        )
        await self.keep("prompt.txt", prompt)
        self.initial = await load_state(self.controller, spec.fixture.state)

        await self.workspace.ready()
        parts, case = (spec, self.controller, self.workspace, self.site), spec.fixture.case
        self.evaluation = CaseEvaluation(*parts, case) if case else Evaluation(*parts)
        # A copy leaves a VCS's cache of file times stale. Refreshing it is not the agent's work.
        status = f"{spec.subject.verbs}\ncd {CHECKOUT}\nvcs_status >/dev/null"
        await restore(self.agent, self.controller, self.initial, status, spec.subject.env)
        await self.evaluation.ready()
        if self.door:
            self.door.attach(self.agent.link)
        env = {**spec.subject.env, **(case.env if case else {}), **launch.env, **spec.agent.env, **gateway}
        return Launch(launch.argv, {**env, "TRIAL_PROMPT": prompt.decode()})

    async def run_agent(self, launch: Launch, person: Person | None) -> None:
        seen, limit = self.seen, round(self.spec.limits.output_mb * MIB)
        captures = [Capture(limit, partial(self.keep, name)) for name in ("stdout", "stderr")]
        reported, began = calls.listen(self.agent.link), time.monotonic()
        streams = self.agent.spawn(launch.argv, CHECKOUT, launch.env, person.size() if person else "")
        (person.type_into if person else Stream.finish)(streams[0])
        echo = person.show if person else None
        copying = asyncio.gather(captures[0].run(streams[0], echo), captures[1].run(streams[1]))
        try:
            try:
                seen.status = await asyncio.wait_for(self.ending(streams[0]), self.spec.timeout_seconds)
            except TimeoutError:
                seen.timed_out = True
            except StreamLost as error:
                seen.sandbox_died = str(error)
            seen.measured["agent_seconds"] = round(time.monotonic() - began, 4)
            async with asyncio.timeout(STOP_SECONDS):
                if seen.status is not None:
                    self.site.span_ended()
                    await asyncio.wait([copying], timeout=DRAIN_SECONDS)
                await self.stop_agent()
        finally:
            self.agent.disconnect()
            await copying
            seen.last_output = captures[0].last
            seen.last_words = captures[1].last[-200:].decode(errors="replace").strip().rpartition("\n")[2]
            seen.measured["output_bytes"] = sum(capture.total for capture in captures)
            seen.measured["output_truncated"] = any(capture.truncated for capture in captures)
            seen.measured["vcs_calls"] = calls.tally(log := await reported, self.spec.subject.core)
            await self.keep("vcs-calls", log.replace(b"\x1f", b" ").replace(b"\n", b"\\n").replace(b"\0", b"\n"))
            if self.kind.CLI:
                seen.measured["cli_tokens"] = self.kind.CLI.reported_tokens(captures[0].last)

    async def ending(self, process: Stream) -> int | None:
        """The agent's status, or None if it is still running a moment after the gateway stopped serving it."""
        if not self.door:
            return await process.status()
        status, stopped = asyncio.ensure_future(process.status()), asyncio.ensure_future(self.door.stopped.wait())
        try:
            await asyncio.wait([status, stopped], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([status], timeout=REFUSED_SECONDS)
            return status.result() if status.done() else None
        finally:
            status.cancel()
            stopped.cancel()
            self.door.shut()

    async def close_door(self) -> None:
        if door := self.door:
            await door.close()
            self.seen.stop, self.seen.outage, self.seen.remark = door.stop, door.outage, door.remark

    async def stop_agent(self) -> None:
        seen, ending = self.seen, await self.agent.stop()
        seen.oom_killed = ending.oom_killed
        if seen.status is not None:
            return
        if evidence := await self.workspace.interference(self.agent):
            seen.fault = "engine_error", evidence
        elif seen.sandbox_died and not self.agent.link.violated and (ending.voluntary or self.workspace.events_lost):
            seen.fault = "engine_error", seen.sandbox_died
