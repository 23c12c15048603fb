"""An Arena case as a task: its repository, built and changed with real Git inside containers."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from oracles.records import CHECKOUT, MAX_PART, WORKSPACE
from orchestrator.errors import Refusal, StreamLost
from orchestrator.journal import durable
from orchestrator.journal.blobs import Blobs
from orchestrator.plan.case import CASE, MAX_CASE, Case
from orchestrator.plan.manifest import Condition
from orchestrator.plan.plan import Fixture
from orchestrator.sandbox.container import Container, Process
from orchestrator.sandbox.policy import BIN, PYTHON
from orchestrator.tasks.documents import read_record

BLOBS = "blobs"
GIT = "/opt/trialyard/git/bin/git"
REFERENCE = "/tmp/reference"  # where a scripted agent finds the change that solves the case
COMMIT = "commit refs/%s\ncommitter Trialyard <arena@trial.invalid> 1500000000 +0000\ndata 4\nBase\n"
AGE = (
    "import os; [os.utime(f'{d}/{f}', (15e8, 15e8), follow_symlinks=False) for d, a, b in os.walk('.') for f in a + b]"
)
# With these attributes Git converts nothing. With old file times and no inode numbers, a copy's index stays fresh.
BUILD = f"""
{GIT} init -q -b main {CHECKOUT} && cd {CHECKOUT}
echo '* -text -ident !eol !filter !diff !working-tree-encoding' >.git/info/attributes
printf '%s' "$1" >.git/info/exclude
{GIT} config core.checkStat minimal && {GIT} config core.trustctime false && {GIT} config core.protectNTFS false
{GIT} fast-import --quiet --depth=0
{GIT} read-tree --reset -u HEAD
{" ".join(PYTHON)} -c "{AGE}"
{GIT} update-index -q --refresh
{GIT} rev-parse HEAD && {GIT} --version && read -r hash _ </opt/trialyard/git/sha256 && echo "$hash"
"""
# Reads a change on standard input, and leaves it staged.
APPLY = f"""cd {CHECKOUT}
{GIT} fast-import --quiet --depth=0
{GIT} read-tree --reset -u refs/candidate
{GIT} update-ref -d refs/candidate
"""
PATCH = f"{GIT} diff-index --cached --binary --full-index --no-renames HEAD"
SOLUTION = f"({APPLY}) <{REFERENCE}"


def as_commit(change: Iterable[bytes], first: bool = False) -> list[bytes]:
    header = COMMIT % "heads/main" if first else f"{COMMIT % 'candidate'}from refs/heads/main\n"
    return [header.encode(), *change]


async def shell(container: Container, what: str, script: str, given: Iterable[bytes], *arguments: str) -> Process:
    """Starts a script, and gives it all of its input."""
    process = container.run(what, [f"{BIN}/sh", "-ec", script, "sh", *arguments])
    with suppress(StreamLost):  # its result says why
        for piece in given:
            await process.stdio.write(piece)
        process.stdio.finish()
    return process


async def place(container: Container, folder: str, tar: bytes) -> None:
    """Unpacks a tar into a new folder in /tmp."""
    script = f"{BIN}/tar -xif - -C /tmp --warning=none --one-top-level={folder}"
    await (await shell(container, f"copying the {folder}", script, [tar])).result()


async def write_file(container: Container, path: str, content: bytes) -> None:
    copy = f"{' '.join(PYTHON)} -c 'import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())' >{path}"
    await (await shell(container, f"writing {path}", copy, [content])).result()


async def archive(container: Container, blobs: Blobs) -> list[str]:
    process = container.run("archiving the base", [f"{BIN}/tar", "-cf", "-", "--sort=name", "-C", WORKSPACE, "repo"])
    parts = []
    while part := await process.stdio.read_up_to(MAX_PART):
        parts.append(blobs.put(part))
    await process.result()
    return parts


def load_case(folder: Path) -> Case:
    case = read_record(folder / CASE, Case, MAX_CASE)
    for name, digest in case.files.items():
        if not (folder / name).is_file() or sha256((folder / name).read_bytes()).hexdigest() != digest:
            raise Refusal(f"{folder / name} changed after it was ingested; restore it, and declare a new case instead")
    return case


def case_fixture(case: Case, folder: Path, image: str, conditions: list[Condition], blobs: Blobs) -> Fixture:
    """The case was built when it was ingested, so a campaign only links to its blobs."""
    for path in (folder / BLOBS).glob("*.zst"):
        try:
            os.link(path, blobs.folder / path.name)
        except FileExistsError:
            pass
        except OSError:  # another file system
            shutil.copyfile(path, blobs.folder / path.name)
    durable.sync(blobs.folder)
    for script in filter(None, (case.terms.oracle, case.terms.probe)):
        blobs.get(script)  # so that damage shows before an agent has been paid for
    return Fixture(
        state=case.state,
        contract=case.contract,
        solution=blobs.put(SOLUTION.encode()),
        prompts={condition.name: case.prompt for condition in conditions},
        facts={},
        vcs_version=case.vcs_version,
        vcs_sha256=case.vcs_sha256,
        image=image,
        case=case.terms,
    )
