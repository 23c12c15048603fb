"""An Arena attempt's last phase. What is judged is the base with the saved patch, in a volume that holds no more."""

import asyncio
import json
from functools import partial
from typing import Any

from oracles.records import MAX_PART, Check, Verdict
from orchestrator.agents import find_kind
from orchestrator.errors import EngineError, ProcessFailed, StreamLost
from orchestrator.plan.case import CaseCheck, CaseResult, Claim, Terms
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.policy import Role
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Workspace
from orchestrator.tasks import cases
from orchestrator.tasks.candidates import Candidate, CandidateReader, Unjudgeable
from orchestrator.tasks.states import load_state, restore
from orchestrator.trial.case_oracle import OracleFailed, run_plain, run_protected
from orchestrator.trial.evaluation import Evaluation
from orchestrator.trial.outcome import Observed
from orchestrator.trial.spec import Controller, TrialSpec
from orchestrator.trial.tester import require_no_engine_fault

UNCLAIMED = {"complete": None, "stopped": "agent_stopped", "incomplete": "not_completed", "error": "runner_error"}


class CaseEvaluation(Evaluation):
    def __init__(self, spec: TrialSpec, controller: Controller, workspace: Workspace, site: Site, terms: Terms) -> None:
        self.spec, self.controller, self.workspace, self.site, self.terms = spec, controller, workspace, site, terms
        self.reader, self.kind = workspace.containers["evaluator"], find_kind(spec.agent.kind)
        self.candidates = CandidateReader(self.reader)
        self.keep = partial(controller.append, spec.trial.trial_id)
        self.candidate: Candidate | None = None

    async def ready(self) -> None:
        if self.kind.SCRIPTED and self.terms.reference:
            reference = await self.controller.fetch(self.terms.reference)
            await cases.write_file(self.workspace.containers["agent"], cases.REFERENCE, reference)
        await self.candidates.ready()

    async def run(self, seen: Observed, known_parts: list[str]) -> None:
        claim, checks = Claim(state="incomplete", status="it was ended"), None
        if seen.status is not None:
            claim = self.kind.claim(seen.status, seen.last_output)
        try:
            checks = await self.judge()
        except Unjudgeable as error:
            seen.evaluation_fault = error.cause, str(error)
        except OracleFailed as error:
            seen.evaluation_fault = "oracle_error", str(error)
        except EngineError as error:
            seen.evaluation_fault = "engine_error", str(error)
        except (ProcessFailed, StreamLost, TimeoutError) as error:
            seen.evaluation_fault = await self.explain(error)
        found: dict[str, Any] = {}
        if self.candidate:
            found = {"candidate_sha256": self.candidate.sha256, "left_out": self.candidate.left_out}
        result = CaseResult(form=self.terms.form, claim=claim, checks=checks, **found)
        seen.measured["case"] = result.model_dump()
        await self.keep("result.json", result.model_dump_json(indent=1).encode())
        if checks is not None:
            seen.verdict = verdict(claim, checks)
            await self.keep("verdict.json", json.dumps(seen.verdict, default=vars).encode())
        if claim.state != "incomplete":  # it lived to give its word, so a child's death does not excuse that
            seen.measured["oom_killed"], seen.oom_killed = seen.oom_killed, None

    async def judge(self) -> list[CaseCheck]:
        spec, terms = self.spec, self.terms
        images: dict[Role, str] = {"tester": spec.fixture.image or spec.image}
        if not terms.probe:
            images["evaluator"] = spec.evaluator_image  # to see whether the oracle changed the candidate
        contract = await self.controller.fetch(spec.fixture.contract)
        async with self.site.workspace(spec.layout._replace(images=images)) as place:
            tester = place.containers["tester"]
            furnishing = asyncio.ensure_future(self.furnish(place))
            try:
                async with asyncio.timeout(spec.limits.setup_seconds):
                    candidate, change = await self.candidates.read(contract)
                    self.candidate = candidate
                    if terms.probe:
                        await cases.place(self.reader, "oracle", await self.controller.fetch(terms.oracle))
                await asyncio.wait([furnishing])
            finally:
                furnishing.cancel()
                await asyncio.gather(furnishing, return_exceptions=True)
            furnishing.result()
            try:
                await self.apply(tester, change)
                return await self.consult(place, candidate, contract)
            except (Unjudgeable, OracleFailed, StreamLost) as error:
                for owner, container in ((place, tester), (self.workspace, self.reader)):
                    await require_no_engine_fault(owner, container)
                if isinstance(error, StreamLost):
                    raise OracleFailed(f"its container died: {error}") from error
                raise

    async def furnish(self, place: Workspace) -> None:
        """Nothing of the candidate is here yet, so a failure is ours."""
        fetch, terms, tester = self.controller.fetch, self.terms, place.containers["tester"]
        try:
            async with asyncio.timeout(self.spec.limits.setup_seconds):
                base = await load_state(self.controller, self.spec.fixture.state)
                await place.ready()
                await restore(tester, self.controller, base, "", {})
                await cases.place(
                    tester, "probe" if terms.probe else "oracle", await fetch(terms.probe or terms.oracle)
                )
        except (ProcessFailed, StreamLost, TimeoutError) as error:
            raise Unjudgeable("setup_failed", str(error) or "restoring the base took too long") from error

    async def apply(self, tester: Container, change: list[bytes]) -> None:
        try:
            async with asyncio.timeout(self.spec.limits.setup_seconds):
                process = await cases.shell(tester, "Git", cases.APPLY + cases.PATCH, cases.as_commit(change))
                await self.keep("candidate.patch", b"")
                while data := await process.stdio.read_up_to(MAX_PART):
                    await self.keep("candidate.patch", data)
                await process.result()
        except TimeoutError as error:
            raise Unjudgeable("repository_too_large", "making its patch took more than setup_seconds") from error
        except ProcessFailed as error:
            raise Unjudgeable("repository_corrupt", f"the candidate cannot be held in a patch: {error}") from error

    async def consult(self, place: Workspace, candidate: Candidate, contract: bytes) -> list[CaseCheck]:
        limits, tester = self.spec.limits, place.containers["tester"]
        witness = None if self.terms.probe else CandidateReader(place.containers["evaluator"])
        try:
            async with asyncio.timeout(limits.evaluation_seconds):
                if not witness:
                    return await run_protected(tester, self.reader, self.terms, candidate.changed, self.keep)
                checks = await run_plain(tester, self.terms, self.keep)
        except TimeoutError as error:
            raise OracleFailed(f"the oracle was still running after {limits.evaluation_seconds:g} s") from error
        async with asyncio.timeout(limits.setup_seconds):
            await tester.stop()
            await witness.ready()
            after, _ = await witness.read(contract)
        if after.sha256 != candidate.sha256:
            paths = sorted({*after.changed} ^ {*candidate.changed})[:5]
            raise OracleFailed(f"the candidate changed while it was judged: {', '.join(paths)}".removesuffix(": "))
        return checks


def verdict(claim: Claim, checks: list[CaseCheck]) -> Verdict:
    """The claim comes first, as failed checks are a false completion only if completion was claimed."""
    failed = [check.name for check in checks if not check.ok]
    detail = f"{len(failed)} of {len(checks)} checks failed: {', '.join(failed)}"
    return Verdict(
        (
            Check("claim", "completion", UNCLAIMED[claim.state], claim.status),
            Check("oracle", "completion", *(("false_completion", detail) if failed else (None, ""))),
            Check("patch", "preservation", None),
        ),
        disk_full=False,
    )
