"""Release archives, pinned by hash. They come from wherever this host's pip or cargo is set to look, and none of
their code is run: `pip download` would run a source release's build backend.
"""

import base64
import hashlib
import json
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from html.parser import HTMLParser
from http.client import HTTPException, HTTPResponse
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import Request, urlopen

from pydantic import StringConstraints

from orchestrator.arena.trees import without_secrets
from orchestrator.errors import Refusal
from orchestrator.plan.fields import AnyCase
from orchestrator.plan.records import Record
from orchestrator.sandbox.bootstrap import run_tool

MAX_BYTES = 1 << 30
MAX_PAGE = 64 << 20
TIMEOUT_SECONDS = 120
Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+!-]*$", max_length=200)]
# Only pip's own parser knows how its files, sections and variables combine.
PIP_SETTINGS = """
import json
from pip._internal.commands import create_command
options, _ = create_command("download").parse_args([])
print(json.dumps([[] if options.no_index else [options.index_url, *options.extra_index_urls], options.cert]))
"""


class Download(Record):
    sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$"), AnyCase] | None = None
    url: str | None = None
    pypi: Word | None = None
    file: Word | None = None
    crate: Word | None = None
    version: Word | None = None


def download(source: Download, cache: Path) -> Path:
    """The archive, whose hash is checked each time."""
    keys = {key for key in Download.model_fields if getattr(source, key)}
    if keys not in ({"sha256", "url"}, {"sha256", "pypi", "file"}, {"sha256", "crate", "version"}):
        raise Refusal("an archive needs its sha256, and one of: url; pypi and file; crate and version")
    kept = cache / "downloads" / str(source.sha256)
    if kept.is_file() and sha256_of(kept) == source.sha256:
        return kept
    name = source.file or (f"{source.crate} {source.version}" if source.crate else without_secrets(str(source.url)))
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
            fetched = Path(scratch, "archive")
            fetch(source, fetched)
            if (found := sha256_of(fetched)) != source.sha256:
                raise Refusal(f"its SHA-256 is {found}, and the case pins {source.sha256}")
            return fetched.replace(kept)
    except (Refusal, OSError, HTTPException, ValueError) as error:
        raise Refusal(f"could not fetch {name}: {error}\nIf you have that archive, copy it to {kept}") from error


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(source: Download, into: Path) -> None:
    if source.crate:
        into.write_bytes(from_cargo(source.crate, str(source.version), into.parent).read_bytes())
        return
    url, certificates = from_pip(source.pypi, str(source.file)) if source.pypi else (str(source.url), None)
    with opened(url, certificates) as response, into.open("wb") as file:
        while part := response.read(1 << 20):
            file.write(part)
            if file.tell() > MAX_BYTES:
                raise Refusal(f"it is larger than {MAX_BYTES} bytes")


def from_pip(project: str, file: str) -> tuple[str, str | None]:
    """The file's address, and the certificates that pip trusts."""
    python = sys.executable if find_spec("pip") else "python3"
    indexes, certificates = json.loads(run_tool(python, "-P", "-c", PIP_SETTINGS))
    reasons = []
    for index in indexes:
        page, links = f"{index.rstrip('/')}/{project.lower().replace('_', '-').replace('.', '-')}/", Links()
        try:
            with opened(page, certificates) as response:
                links.feed(response.read(MAX_PAGE).decode(errors="replace"))
                base = page if response.url == public(page) else response.url
        except (OSError, HTTPException) as error:
            reasons.append(f"{public(page)} gave {error}")
            continue
        if file in links.files:
            return urljoin(base, links.files[file]), certificates
        reasons.append(f"{public(page)} does not list it")
    raise Refusal("; ".join(reasons) or "pip is set to use no index")


class Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, str] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.files[unquote(urlsplit(link).path.rpartition("/")[2])] = link


def from_cargo(crate: str, version: str, scratch: Path) -> Path:
    """The archive in cargo's own cache. Resolving a dependency downloads it, and builds nothing."""
    manifest = scratch / "Cargo.toml"
    manifest.write_text(
        '[workspace]\n[package]\nname = "trialyard-fetch"\nversion = "0.0.0"\n[lib]\npath = "none.rs"\n'
        f'[dependencies]\n"{crate}" = {{ version = "={version}", default-features = false }}\n'
    )
    described = json.loads(run_tool("cargo", "metadata", "--format-version=1", cwd=scratch))
    for package in described["packages"]:
        if (package["name"], package["version"]) == (crate, version):
            unpacked = Path(package["manifest_path"]).parent  # registry/src/INDEX/NAME-VERSION
            return unpacked.parent.parent.parent / "cache" / unpacked.parent.name / f"{unpacked.name}.crate"
    raise Refusal("cargo chose another release; give the exact name and version")


def public(url: str) -> str:
    """Without a user or a password."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


@contextmanager
def opened(url: str, certificates: str | None) -> Iterator[HTTPResponse]:
    parts, request = urlsplit(url), Request(public(url))
    if parts.scheme not in ("http", "https"):
        raise Refusal("its address must begin with http:// or https://")
    if parts.username:
        secret = unquote(f"{parts.username}:{parts.password or ''}").encode()
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(secret).decode()}")
    with urlopen(request, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context(cafile=certificates)) as response:
        yield response
