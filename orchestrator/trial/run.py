"""One trial: set up, run the agent, stop it, and only then read what it left."""

import asyncio
import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from oracles.records import CHECKOUT, REMOTE
from orchestrator.agents import Briefing, Launch, find_kind
from orchestrator.errors import EngineError, ProcessFailed, StreamLost
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.link import Stream
from orchestrator.sandbox.policy import MIB
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Workspace
from orchestrator.tasks.states import NOTHING, load_state, restore
from orchestrator.trial import calls
from orchestrator.trial.case_evaluation import CaseEvaluation
from orchestrator.trial.evaluation import Evaluation
from orchestrator.trial.outcome import Observed, summarise
from orchestrator.trial.output import Capture
from orchestrator.trial.spec import STOP_SECONDS, Controller, Person, TrialSpec
from orchestrator.trial.takings import Takings
from orchestrator.trial.together import together

if TYPE_CHECKING:
    from orchestrator.gateway.doorway import Doorway as Door
    from orchestrator.trial.hosting import Hosting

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
        self.keep = partial(controller.append, spec.trial.trial_id)
        self.door, self.kind, self.seen = door, find_kind(spec.agent.kind), Observed()
        core = spec.subject.core + spec.subject.remote_core * bool(spec.fixture.remote)
        self.takings = Takings(self.keep, core, self.kind.CLI)
        self.hosting: Hosting | None = None
        if spec.fixture.remote:
            from orchestrator.trial import hosting  # which a trial with no server need not load

            self.hosting = hosting.Hosting(spec, spec.fixture.remote, controller, workspace)

    async def live(self, person: Person | None) -> Observed:
        seen, limits = self.seen, self.spec.limits
        try:
            async with asyncio.timeout(limits.setup_seconds):
                launches = await self.set_up()
                span = await self.site.quiet()
        except (EngineError, ProcessFailed, StreamLost, TimeoutError) as error:
            cause = "engine_error" if isinstance(error, EngineError) else "setup_failed"
            seen.fault = cause, str(error) or f"set-up took more than {limits.setup_seconds:g} s"
            return seen
        try:
            await self.run_agents(launches, person)
        except (EngineError, TimeoutError) as error:
            if not seen.timed_out:  # an agent that runs wild can be slow to kill
                seen.fault = "engine_error", str(error) or "the Engine did not confirm in time that the agent stopped"
            return seen
        try:
            seen.witnessed = await self.hosting.restart_and_stop() if self.hosting else None
        except (EngineError, TimeoutError) as error:
            seen.fault = "engine_error", str(error) or "the Engine did not confirm in time that the server stopped"
            return seen
        seen.measured["timing"] = "contended" if self.site.contended(span) else "exclusive"
        await self.evaluation.run(seen, self.initial.parts)
        return seen

    async def set_up(self) -> dict[Container, Launch]:
        """The agent's container and, if the work is handed off, the recipient's."""
        spec, containers, hosting = self.spec, self.workspace.containers, self.hosting
        launches = {containers["agent"]: await self.brief("agent", spec.fixture.prompts)}
        if spec.fixture.remote and spec.fixture.remote.recipient:
            launches[containers["recipient"]] = await self.brief("recipient", spec.fixture.remote.recipient)
        self.initial = await load_state(self.controller, spec.fixture.state)

        await self.workspace.ready()
        parts, case = (spec, self.controller, self.workspace, self.site), spec.fixture.case
        self.evaluation = CaseEvaluation(*parts, case) if case else Evaluation(*parts)
        # A copy leaves a VCS's cache of file times stale. Refreshing it is not the agent's work.
        settle = f"{spec.subject.verbs}\ncd {CHECKOUT}\n[ ! -d .{spec.trial.subject} ] || vcs_status >/dev/null\n"
        settle += hosting.server.login if hosting else ""
        steps = [restore(containers["agent"], self.controller, self.initial, settle, spec.subject.env)]
        if hosting:
            steps.append(hosting.start(self.initial.others["server"]))
        if recipient := containers.get("recipient"):
            steps.append(restore(recipient, self.controller, NOTHING, f"mkdir {CHECKOUT}\n{settle}", spec.subject.env))
        await together(steps)
        await self.evaluation.ready()
        return launches

    async def brief(self, role: str, prompts: dict[str, str]) -> Launch:
        spec, fetch, kind, gateway = self.spec, self.controller.fetch, self.kind, self.door.env if self.door else {}
        prompt = (await fetch(prompts[spec.trial.condition.name])).decode()
        solution = (await fetch(spec.fixture.solution)).decode() if kind.SCRIPTED else None
        launch = kind.launch(spec.agent, Briefing(prompt, spec.subject.verbs, spec.fixture.facts, solution, gateway))
        await self.keep("prompt.txt" if role == "agent" else f"{role}-prompt.txt", prompt.encode())
        remote = {"TRIAL_REMOTE": REMOTE, "TRIAL_ROLE": role} if self.hosting else {}
        env = {**spec.subject.env, **(spec.fixture.case.env if spec.fixture.case else {}), **launch.env}
        return replace(launch, env={**env, **spec.agent.env, **gateway, **remote, "TRIAL_PROMPT": prompt})

    async def run_agents(self, launches: dict[Container, Launch], person: Person | None) -> None:
        """They share the time limit. One that does not end by itself is the last."""
        seen = self.seen
        try:
            for number, (container, launch) in enumerate(launches.items(), 1):
                self.agent, self.last = container, number == len(launches)
                if number == 1 or (seen.status is not None and not (self.door and self.door.stopped.is_set())):
                    if self.door:
                        self.door.attach(self.agent.link)
                    if self.hosting:
                        self.hosting.relay.attach(self.agent)
                    await self.run_agent(launch, person)
                else:
                    await asyncio.wait_for(self.agent.stop(), STOP_SECONDS)
                self.workspace.release(self.agent)
        finally:
            try:
                if self.hosting:
                    await self.hosting.close(seen)
            finally:
                await self.close_door()

    async def run_agent(self, launch: Launch, person: Person | None) -> None:
        seen, limit = self.seen, round(self.spec.limits.output_mb * MIB)
        seen.status, used = None, seen.measured.get("agent_seconds", 0)
        stdout, stderr = (Capture(limit, partial(self.keep, name)) for name in ("stdout", "stderr"))
        reported, began = calls.listen(self.agent.link), time.monotonic()
        streams = self.agent.spawn(launch.argv, CHECKOUT, launch.env, person.size() if person else "")
        (person.type_into if person else Stream.finish)(streams[0])
        copying = asyncio.gather(stdout.run(streams[0], person.show if person else None), stderr.run(streams[1]))
        try:
            try:
                seen.status = await asyncio.wait_for(self.ending(streams[0]), self.spec.timeout_seconds - used)
            except TimeoutError:
                seen.timed_out = True
            except StreamLost as error:
                seen.sandbox_died = str(error)
            seen.measured["agent_seconds"] = round(used + time.monotonic() - began, 4)
            async with asyncio.timeout(STOP_SECONDS):
                if seen.status is not None:
                    if self.last:
                        self.site.span_ended()
                    if self.last and self.hosting:
                        self.hosting.wind_down()
                    await asyncio.wait([copying], timeout=DRAIN_SECONDS)
                await self.stop_agent()
        finally:
            self.agent.disconnect()
            await copying
            seen.last_output = stdout.last
            seen.last_words = stderr.last[-200:].decode(errors="replace").strip().rpartition("\n")[2]
            seen.measured |= await self.takings.add(stdout, stderr, await reported)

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
            if self.last or not status.done():
                self.door.shut()
            status.cancel()
            stopped.cancel()

    async def close_door(self) -> None:
        if door := self.door:
            await door.close()
            self.seen.stop, self.seen.outage, self.seen.remark = door.stop, door.outage, door.remark

    async def stop_agent(self) -> None:
        seen, ending = self.seen, await self.agent.stop()
        seen.oom_killed = seen.oom_killed or ending.oom_killed
        if seen.status is not None:
            return
        if evidence := await self.workspace.interference(self.agent):
            seen.fault = "engine_error", evidence
        elif seen.sandbox_died and not self.agent.link.violated and (ending.voluntary or self.workspace.events_lost):
            seen.fault = "engine_error", seen.sandbox_died
