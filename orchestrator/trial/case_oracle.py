"""Runs a case's oracle, in either form, and reads its result."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from oracles.records import CHECKOUT
from orchestrator.plan.case import CaseCheck, Terms
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.policy import BIN, MIB
from orchestrator.sandbox.recipes import IMAGES
from orchestrator.tasks.cases import write_file
from orchestrator.tasks.documents import unique
from orchestrator.trial.tester import feed

MAX_RESULT, MAX_OBSERVED, MAX_STDERR = MIB, 4 * MIB, 1 << 16
MAX_CHECKS, MAX_NAME, MAX_DETAIL = 1000, 200, 500
OUR_PYTHON = [f"{BIN}/python3", "-B", "-X", "utf8"]
CASE_PYTHON = [f"{BIN}/sh", "-c", f'exec "$(command -v python3 || echo {BIN}/python3)" "$@"', "sh"]
OBSERVATION = "/tmp/observation.json"
Keep = Callable[[str, bytes], Awaitable[None]]


class OracleFailed(Exception):
    """There is no valid result."""


class Ran(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes


async def execute(
    container: Container, what: str, argv: list[str], env: Mapping[str, str], given: bytes, most: int
) -> Ran:
    """In the folder that `place` made for it."""
    stdio, stderr = container.spawn(argv, f"/tmp/{what}", {"PYTHONDONTWRITEBYTECODE": "1", **env})
    fed, said = asyncio.ensure_future(feed(stdio, given)), asyncio.ensure_future(stderr.tail(MAX_STDERR))
    try:
        if len(output := await stdio.read_up_to(most + 1)) > most:
            raise OracleFailed(f"the {what} printed more than {most} bytes")
        return Ran(await stdio.status(), output, await said)
    finally:
        fed.cancel()
        said.cancel()


async def run_plain(tester: Container, terms: Terms, keep: Keep) -> list[CaseCheck]:
    guard, mark = (IMAGES / "guard.py").read_text(encoding="utf-8"), secrets.token_hex(16).encode()
    argv = [*CASE_PYTHON, "-c", guard, "/tmp/oracle/oracle.py", CHECKOUT]
    ran = await execute(tester, "oracle", argv, terms.env, mark, MAX_RESULT)
    ended = mark in ran.stdout
    checks = await read_result(ran._replace(stdout=ran.stdout.replace(mark, b"")), terms, keep)
    if not ended:
        raise OracleFailed("code other than the oracle's ended its process, so what it printed is no result")
    return checks


async def run_protected(
    tester: Container, evaluator: Container, terms: Terms, changed: list[str], keep: Keep
) -> list[CaseCheck]:
    given, seed = b"", secrets.token_hex(16)  # which the probe never sees
    if terms.draws_inputs:
        drawn = await execute(evaluator, "oracle", [*OUR_PYTHON, "inputs.py", seed], {}, b"", MAX_RESULT)
        given = require_success("inputs.py", drawn)
    ran = await execute(
        tester, "probe", [*CASE_PYTHON, "/tmp/probe/probe.py", CHECKOUT], terms.env, given, MAX_OBSERVED
    )
    texts = {"input": given, "stdout": ran.stdout, "stderr": ran.stderr}
    seen = {
        "status": ran.status,
        "seed": seed,
        "changed": changed,
        **{k: text.decode(errors="replace") for k, text in texts.items()},
    }
    await keep("probe.json", observation := json.dumps(seen, indent=1).encode())
    await write_file(evaluator, OBSERVATION, observation)
    ran = await execute(evaluator, "oracle", [*OUR_PYTHON, "oracle.py", OBSERVATION], {}, b"", MAX_RESULT)
    return await read_result(ran, terms, keep)


def require_success(what: str, ran: Ran) -> bytes:
    if ran.status:
        ending = f"was killed by signal {-ran.status}" if ran.status < 0 else f"exited {ran.status}"
        said = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2][-300:]
        raise OracleFailed(f"{what} {ending}: {said}".removesuffix(": "))
    return ran.stdout


async def read_result(ran: Ran, terms: Terms, keep: Keep) -> list[CaseCheck]:
    await keep("oracle.stdout", ran.stdout)
    await keep("oracle.stderr", ran.stderr)
    return parse_checks(require_success("the oracle", ran), terms.checks)


def parse_checks(output: bytes, required: list[str]) -> list[CaseCheck]:
    try:
        result = json.loads(output, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise OracleFailed(f"the oracle did not print one JSON object: {ascii(str(error))[:200]}") from error
    rows = result.get("checks") if isinstance(result, dict) else None
    if not isinstance(rows, list) or not 0 < len(rows) <= MAX_CHECKS:
        raise OracleFailed(f"the oracle's result needs a `checks` list of 1 to {MAX_CHECKS} entries")
    checks: dict[str, CaseCheck] = {}
    for number, row in enumerate(rows, 1):
        name, ok = (row.get("name"), row.get("ok")) if isinstance(row, dict) else (None, None)
        if not (isinstance(name, str) and name.strip() and len(name) <= MAX_NAME and isinstance(ok, bool)):
            raise OracleFailed(f"check {number} needs a `name` of up to {MAX_NAME} characters, and `ok` true or false")
        if (name := text(name)) in checks:
            raise OracleFailed(f"the oracle reported the check {name} twice")
        checks[name] = CaseCheck(name=name, ok=ok, detail=text(str(row.get("detail") or "")[:MAX_DETAIL]))
    if missing := [name for name in required if name not in checks]:
        raise OracleFailed(f"the oracle did not report {', '.join(missing)}")
    return list(checks.values())


def text(value: str) -> str:
    """JSON can hold half of a character, and the journal cannot."""
    return value.encode(errors="backslashreplace").decode()
