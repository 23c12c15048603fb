"""Why an attempt failed, as an investigator states it, and the evidence that this needs. Nothing in it is run."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, JsonValue, StrictBool, StringConstraints, ValidationError, model_validator

from orchestrator.errors import Refusal
from orchestrator.plan.records import Record, explain
from orchestrator.tasks.documents import MAX_BYTES, read_record, unique


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


def plain_path(path: str) -> str:
    if "\\" in path or "\0" in path or {"", ".", ".."} & set(path.split("/")):
        raise ValueError("must be relative to the attempt's folder, with forward slashes and no . or ..")
    return path


Words = Annotated[str, StringConstraints(max_length=30_000), AfterValidator(not_blank)]
Sha256 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


def read_pinned(folder: Path, name: str, sha256: str) -> bytes:
    """Checks the whole file, and gives as much of it as a report may hold, and one byte more."""
    path = folder / name
    may_leave = "/" in name or path.is_symlink()  # resolving costs more than the rest, and few paths need it
    if may_leave and not (path := Path(os.path.realpath(path))).is_relative_to(folder.resolve()):
        raise Refusal(f"{name} leads out of {folder}; copy the file there")
    if not path.is_file():
        raise Refusal(f"{name} is not a file in {folder}; copy it there")
    with path.open("rb") as file:
        found = hashlib.sha256(head := file.read(MAX_BYTES + 1))
        while part := file.read(MAX_BYTES):
            found.update(part)
    if (digest := found.hexdigest()) != sha256:
        raise Refusal(f"{name} has SHA-256 {digest}, and not the pinned one; restore the file that was pinned")
    return head


class Pin(Record):
    path: Annotated[Words, AfterValidator(plain_path)]
    sha256: Sha256

    def read(self, folder: Path) -> bytes:
        return read_pinned(folder, self.path, self.sha256)


class Reference(Pin):
    handoff: Words


class Regression(Record):
    check: Words
    before: Pin
    after: Pin


class Attribution(Record):
    """The default is an unknown cause."""

    evidence_refs: Annotated[list[Reference], Field(max_length=100)] = []
    suspected_cause: Words | None = None
    confirmed_diagnosis: Words | None = None
    regression: Regression | None = None
    confirmed_by: Words | None = None


class Result(Record, extra="ignore"):
    name: Words
    ok: StrictBool


class RegressionReport(Record, extra="ignore"):
    command: Words | Annotated[list[str], Field(min_length=1)]
    source_sha256: Sha256
    checks: list[Result]
    error: JsonValue = None
    oracle_error: JsonValue = None

    @model_validator(mode="after")
    def _conclusive(self) -> Self:
        if self.error or self.oracle_error:
            raise ValueError("it records an error of its evaluator")
        if twice := [name for name, count in Counter(check.name for check in self.checks).items() if count > 1]:
            raise ValueError(f"the check {twice[0]} is given twice")
        return self

    def result(self, name: str) -> bool | None:
        return next((check.ok for check in self.checks if check.name == name), None)


def no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def read_report(pin: Pin, folder: Path) -> RegressionReport:
    if len(data := pin.read(folder)) > MAX_BYTES:
        raise Refusal(f"{pin.path} is larger than the limit of {MAX_BYTES} bytes; shorten it")
    try:
        return RegressionReport.model_validate(json.loads(data, object_pairs_hook=unique, parse_constant=no_constant))
    except (ValueError, RecursionError) as error:
        problem = explain(error, RegressionReport) if isinstance(error, ValidationError) else error
        raise Refusal(f"{pin.path} is not a valid regression report: {problem}") from error


def check_regression(regression: Regression, folder: Path) -> None:
    before, after = (read_report(pin, folder) for pin in (regression.before, regression.after))
    if before.source_sha256 == after.source_sha256:
        raise Refusal("before and after have one source_sha256; pin a report from each side of the fix")
    if before.command != after.command:
        raise Refusal("before and after ran different commands; run the same one on each side of the fix")
    if (before.result(regression.check), after.result(regression.check)) != (False, True):
        raise Refusal(f"the check {regression.check} must be false in the report before, and true in the one after")


def check(attribution: Attribution, folder: Path) -> None:
    """Refuses one that the files in the attempt's folder do not bear out now."""
    needs = {
        "--reviewer": attribution.confirmed_by,
        "regression": attribution.regression,
        "evidence_refs": attribution.evidence_refs,
    }
    if not attribution.confirmed_diagnosis:
        if attribution.confirmed_by or attribution.regression:
            raise Refusal("--reviewer and regression go with a confirmed_diagnosis; add it, or leave them out")
    elif missing := [name for name, value in needs.items() if not value]:
        raise Refusal(f"a confirmed_diagnosis needs {' and '.join(missing)}; until then it is a suspected_cause")
    for reference in attribution.evidence_refs:
        reference.read(folder)
    if attribution.regression:
        check_regression(attribution.regression, folder)


def read_attribution(path: Path, reviewer: str | None) -> Attribution:
    written = read_record(path, Attribution)
    if written.confirmed_by:
        raise Refusal(f"{path} sets confirmed_by, which comes only from --reviewer; remove it")
    if reviewer is not None and not (reviewer.strip() and reviewer.isprintable() and len(reviewer) <= 200):
        raise Refusal("--reviewer needs a name, on one line of at most 200 characters")
    return written.model_copy(update={"confirmed_by": reviewer and reviewer.strip()})
