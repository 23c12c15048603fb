import base64
import hashlib
import io
import json
import os
import tarfile
from types import SimpleNamespace

import pytest

from orchestrator.arena import downloads
from orchestrator.arena.downloads import Download, download
from orchestrator.errors import Refusal
from tests.loopback import serving

ARCHIVE = b"an archive"
SHA = hashlib.sha256(ARCHIVE).hexdigest()
FILE = "My_Tool-1.0+x.tar.gz"
RELEASE = Download(pypi="My_Tool", file=FILE, sha256=SHA)


@pytest.fixture
def registry(monkeypatch):
    """On loopback, and the only one that pip knows. A page that is a string redirects."""
    link = b'<a href="../../files/My_Tool-1.0%2Bx.tar.gz#sha256=0">a release</a>'
    pages = {"/simple/my-tool/": link, "/files/My_Tool-1.0%2Bx.tar.gz": ARCHIVE, "/a.tar": ARCHIVE}
    registry = SimpleNamespace(pages=pages, seen=[])

    def answer(request):
        registry.seen.append((request.path, request.headers["Authorization"]))
        if (page := registry.pages.get(request.path)) is None:
            return 404, b""
        return (302, b"", ("Location", page)) if isinstance(page, str) else (200, page)

    with serving(answer) as url:
        registry.host = url.removeprefix("http://")
        for name in [name for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{url}/simple")
        yield registry


def test_a_release_comes_from_pips_indexes_once(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{registry.host}/other")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://{registry.host}/simple/")
    assert download(RELEASE, tmp_path).read_bytes() == ARCHIVE
    assert download(RELEASE, tmp_path).read_bytes() == ARCHIVE
    assert len(registry.seen) == 3


def test_an_indexs_password_is_sent_to_it_but_not_redirected_or_shown(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:made%40up@{registry.host}/simple")
    registry.pages["/files/My_Tool-1.0%2Bx.tar.gz"] = "/a.tar"
    download(RELEASE, tmp_path)
    secret = f"Basic {base64.b64encode(b'me:made@up').decode()}"
    assert [header for _, header in registry.seen] == [secret, secret, None]
    with pytest.raises(Refusal, match="does not list it") as refusal:
        download(Download(pypi="my-tool", file="other.zip", sha256="0" * 64), tmp_path)
    assert "made" not in str(refusal.value)


def test_other_bytes_are_refused_and_not_kept(registry, tmp_path):
    with pytest.raises(Refusal, match=f"its SHA-256 is {SHA}, and the case pins 0000"):
        download(Download(url=f"http://{registry.host}/a.tar", sha256="0" * 64), tmp_path)
    assert not list((tmp_path / "downloads").iterdir())


def test_a_damaged_copy_is_fetched_again(registry, tmp_path):
    source = Download(url=f"http://{registry.host}/a.tar", sha256=SHA.upper())
    download(source, tmp_path).write_bytes(b"damaged")
    assert download(source, tmp_path).read_bytes() == ARCHIVE


def test_what_cannot_be_fetched_is_refused_with_its_cause(registry, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", 5)
    (tmp_path / "local").write_bytes(ARCHIVE)
    for keys, cause in [
        ({"url": f"http://{registry.host}/a.tar"}, "larger than 5 bytes"),
        ({"url": f"http://{registry.host}/gone"}, f"(?s)404.*copy it to .*{SHA}"),
        ({"url": (tmp_path / "local").as_uri()}, "must begin with http"),
        ({"pypi": "my-tool"}, "pypi and file"),
        ({"pypi": "my-tool", "file": FILE, "sha256": None}, "needs its sha256"),
    ]:
        with pytest.raises(Refusal, match=cause):
            download(Download(**{"sha256": SHA, **keys}), tmp_path)


def test_a_crate_comes_from_cargos_registry_and_is_not_built(registry, tmp_path, monkeypatch):
    files = {
        "Cargo.toml": '[package]\nname = "tool"\nversion = "1.0.0"\n',
        "src/lib.rs": "",
        "build.rs": f'fn main() {{ std::fs::write("{tmp_path}/built", "").unwrap(); }}',
    }
    with tarfile.open(fileobj=(crate := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"tool-1.0.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    sha = hashlib.sha256(crate.getvalue()).hexdigest()
    entry = {"name": "tool", "vers": "1.0.0", "deps": [], "cksum": sha, "features": {}, "yanked": False}
    registry.pages = {
        "/config.json": json.dumps({"dl": f"http://{registry.host}/crates"}).encode(),
        "/to/ol/tool": json.dumps(entry).encode(),
        "/crates/tool/1.0.0/download": crate.getvalue(),
    }
    (home := tmp_path / "cargo").mkdir()
    (home / "config.toml").write_text(
        f'source.crates-io.replace-with = "ours"\nsource.ours.registry = "sparse+http://{registry.host}/"\n'
    )
    monkeypatch.setenv("CARGO_HOME", str(home))
    assert download(Download(crate="tool", version="1.0.0", sha256=sha), tmp_path).read_bytes() == crate.getvalue()
    assert not (tmp_path / "built").exists()
