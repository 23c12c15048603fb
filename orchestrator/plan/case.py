"""An Arena case as it was admitted, and what an attempt at it showed."""

from typing import Annotated, Literal

from pydantic import JsonValue

from orchestrator.plan.fields import AnyCase, Name
from orchestrator.plan.records import Record

CASE = "case.json"  # in its folder
MAX_CASE = 128 << 20  # it lists each file of an overlay and of a probe
Split = Annotated[Literal["development", "regression", "holdout"], AnyCase]
Form = Literal["plain", "protected"]  # a protected oracle never shares a container with candidate code


class Terms(Record):
    """What a trial needs of a case, beside its fixture. Hashes name blobs."""

    checks: list[str]
    oracle: str  # a tar, as the probe is
    probe: str | None = None
    draws_inputs: bool = False
    reference: str | None = None  # the change that solves it, which only a scripted agent gets
    env: dict[str, str] = {}

    @property
    def form(self) -> Form:
        return "protected" if self.probe else "plain"

    @property
    def blobs(self) -> list[str]:
        return [blob for blob in (self.oracle, self.probe, self.reference) if blob]


class Case(Record):
    id: Name
    title: str
    split: Split
    issue: str | None
    links: list[str] = []
    fixture_case: str | None = None  # the case that it succeeds
    preparation: dict[str, JsonValue]  # where its trees came from
    image: str
    limits: dict[str, int | float]  # those that it sets
    base_commit: str  # the one commit of an attempt's repository
    base_sha256: str  # of the tree's paths, modes and content
    state: str  # blobs, as in a fixture
    contract: str
    prompt: str
    terms: Terms
    vcs_version: str
    vcs_sha256: str
    files: dict[str, str]  # SHA-256 of the readable copies in its folder


class Claim(Record):
    """The agent's own word on how it ended."""

    state: Literal["complete", "stopped", "incomplete", "error"]
    status: str  # in its own terms
    approved_plan: str | None = None  # the token
    usage: JsonValue = None


class CaseCheck(Record):
    name: str
    ok: bool
    detail: str = ""


class CaseResult(Record):
    form: Form
    claim: Claim
    checks: list[CaseCheck] | None = None  # None if the oracle gave no valid result
    candidate_sha256: str | None = None  # comparable with a case's base_sha256
    left_out: list[str] = []  # the first paths in the checkout that are no part of the candidate
