"""A campaign's evidence and reports as one zip file, and the ways in to verifying either."""

import errno
import fcntl
import io
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from orchestrator import __version__
from orchestrator.campaign.folder import BLOBS, EVENTS, ROWS, Campaign, require_plan
from orchestrator.campaign.locks import opened, try_lock
from orchestrator.campaign.verify import (
    CONTENTS,
    CSV,
    HTML,
    JSON,
    MARKDOWN,
    SEAL,
    VIEWS,
    Seal,
    Verification,
    Verifier,
    hash_file,
    read_seal,
)
from orchestrator.campaign.views import Views
from orchestrator.errors import Refusal
from orchestrator.journal import durable

UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, ValueError, IndexError, RuntimeError)


@dataclass(frozen=True)
class Bundled:
    path: str
    sha256: str
    bytes: int
    files: int
    plan_sha256: str
    head: str
    records: int


@contextmanager
def at_rest(folder: Path) -> Iterator[None]:
    """Keeps controllers out, without passing for one."""
    require_plan(folder)
    with opened(folder) as fd:
        if not try_lock(fd, fcntl.LOCK_SH):
            raise Refusal(f"a controller is working on {folder}; wait for it to end, or stop it")
        yield


def bundle(folder: Path, output: Path, details: int | None) -> Bundled:
    """Only what verifies is bundled, and only the files that Trialyard wrote."""
    if output.exists() or output.is_symlink():
        raise Refusal(f"{output} exists; name a new file with --output, or remove it")
    if not output.parent.is_dir():
        raise Refusal(f"{output.parent} is no folder; make it, or name another with --output")
    with at_rest(folder):
        verifier = Verifier(folder, Verification())
        if not (campaign := verifier.run([])) or verifier.problems:
            raise Refusal(f"nothing was bundled, as {verifier.problems[0]}. `trialyard verify` lists every problem.")
        campaign.require_exportable()
        seal = Seal(trialyard=__version__, moment=campaign.moment, files=evidence(verifier.files))
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=output.parent) as scratch:
            files = write_zip(draft := Path(scratch, "bundle"), campaign, seal, details)
            durable.sync(draft)
            if read_seal(folder / SEAL) != seal:
                durable.replace(folder / SEAL, encode(seal))
            draft.rename(output)
        durable.sync(output.parent)
    head, records = seal.moment.head, seal.moment.records
    return Bundled(str(output), hash_file(output), output.stat().st_size, files, campaign.plan_sha256, head, records)


def evidence(files: dict[str, str]) -> dict[str, str]:
    """The files that stay as they are when a campaign goes on."""
    return {name: digest for name, digest in files.items() if name not in (EVENTS, ROWS, *VIEWS)}


def encode(seal: Seal) -> bytes:
    return f"{seal.model_dump_json(indent=1)}\n".encode()


def write_zip(path: Path, campaign: Campaign, seal: Seal, details: int | None) -> int:
    views, hashes = Views(campaign), {}
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, data: bytes | None = None) -> None:
            member, digest = zipfile.ZipInfo(name), sha256()
            member.external_attr = 0o100644 << 16
            member.file_size = (campaign.folder / name).stat().st_size if data is None else len(data)
            member.compress_type = zipfile.ZIP_STORED if name.startswith(f"{BLOBS}/") else zipfile.ZIP_DEFLATED
            source = (campaign.folder / name).open("rb") if data is None else io.BytesIO(data)
            with source, archive.open(member, "w") as target:
                while chunk := source.read(1 << 20):
                    digest.update(chunk)
                    target.write(chunk)
            hashes[name] = digest.hexdigest()

        add(HTML, views.html(details))
        add(JSON, views.json())
        add(MARKDOWN, views.markdown())
        add(CSV, views.csv())
        add(ROWS, "".join(f"{row.model_dump_json()}\n" for row in campaign.state.rows).encode())
        add(EVENTS, None if seal.moment.records else b"")
        for name in sorted(seal.files):
            add(name)
        add(CONTENTS, encode(seal.model_copy(update={"files": hashes})))
    return len(hashes)


def verify_folder(folder: Path, page: Path | None, seals: list[Seal]) -> Verification:
    with at_rest(folder):
        Verifier(folder, result := Verification()).run(seals, page)
    return result


def verify_bundle(path: Path, folder: Path | None, page: Path | None) -> Verification:
    """With a `folder`, that must hold all that the bundle does."""
    with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
        unpacked, result = Path(scratch), Verification()
        try:
            seal = unpack(path, unpacked)
        except Damaged as error:
            result.problems.append(str(error))
            return result
        Verifier(unpacked, result).run([], None if folder else page)
    if not folder or result.problems:
        return result
    ours = verify_folder(folder, page, [seal.model_copy(update={"files": evidence(seal.files)})])
    ours.notes = [*dict.fromkeys(result.notes + ours.notes)]
    ours.recounted = [*dict.fromkeys(result.recounted + ours.recounted)]
    return ours


class Damaged(Exception):
    """A bundle cannot be unpacked."""


def unpack(path: Path, folder: Path) -> Seal:
    """zipfile makes plain files alone, all within the folder, and none longer than the archive declares."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
                if (size := sum(member.file_size + 4096 for member in members)) > shutil.disk_usage(folder).free:
                    raise Refusal(f"{path} unpacks to {size >> 20:,} MiB; set TMPDIR to a place that has room")
                names = sorted(member.filename for member in members)
                if CONTENTS not in names:
                    raise Damaged(f"{path.name} holds no {CONTENTS}")
                seal = Seal.model_validate_json(archive.read(CONTENTS))
                if names != sorted({*seal.files, CONTENTS, HTML, EVENTS}):
                    odd = sorted({*names} ^ {*seal.files, CONTENTS, HTML, EVENTS}) or ["a name that occurs twice"]
                    raise Damaged(f"{path.name} and its {CONTENTS} disagree about {odd[0]}")
                archive.extractall(folder, members)
        except UNREADABLE as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise Damaged(f"{path.name} is damaged, or is no bundle: {str(error).partition(chr(10))[0]}") from error
    return seal
