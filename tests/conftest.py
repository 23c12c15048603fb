"""The suite's two lanes, and fixtures that need the real Engine. Without one they fail: nothing here skips."""

import io
import os
import tarfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import settings

from orchestrator.campaign.host import Host
from orchestrator.plan.manifest import OAK_VERSION
from orchestrator.sandbox import recipes
from orchestrator.sandbox.images import BuildOptions
from tests.engine.harness import ENV, trialyard
from tests.isolated.engine import own_engine

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# These need no Engine, or have their own, or use the shared one briefly and only under its measurement lock.
BESIDE = {"cluster", "gateway", "isolated", "readers", "sharing", "unit"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, tests that want the Engine to themselves run in order, and the others beside them."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("beside" if item.path.parent.name in BESIDE else "engine"))


@pytest.fixture(scope="session")
def host():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trialyard"
    return Host(os.environ, BuildOptions(cache, bootstrap=True), lambda _: nullcontext())


@pytest.fixture(scope="session")
def oak_binary(host, tmp_path_factory):
    """The pinned `oak`, copied out of its image to run on this host."""
    api, folder = host.engine.api, tmp_path_factory.mktemp("oak")
    container = api.create_container(host.images.ensure(recipes.oak(OAK_VERSION, None).args["BINARY"]), ["/oak"])
    try:
        stream = io.BytesIO(b"".join(api.get_archive(container, "/oak")[0]))
    finally:
        api.remove_container(container)
    with tarfile.open(fileobj=stream) as archive:
        (folder / "oak").write_bytes(archive.extractfile("oak").read())
    (folder / "oak").chmod(0o755)
    return folder / "oak"


@pytest.fixture(scope="session")
def second_engine(tmp_path_factory):
    """The address of an Engine that got the demo's images as a CI job does."""
    archive = tmp_path_factory.mktemp("cache") / "images.tar"
    saved = trialyard("images", "save", archive).stdout
    with own_engine() as machine:
        assert trialyard("images", "load", archive, env={"DOCKER_HOST": machine.socket}).stdout == saved
        archive.unlink()
        yield machine.socket


@pytest.fixture
def on_second_engine(second_engine, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", second_engine)
    monkeypatch.setitem(ENV, "DOCKER_HOST", second_engine)
