from functools import cache, partial
from unittest.mock import Mock

import pytest

from orchestrator.arena.declaration import load_declaration
from orchestrator.arena.ingest import ingest
from orchestrator.arena.store import Arena
from orchestrator.campaign.run import run_campaign
from orchestrator.campaign.sitting import Request
from orchestrator.cli.running import vet
from tests.cases.shipped import FOLDER


@pytest.fixture(scope="session")
def arena_with(host, tmp_path_factory):
    """Admits a shipped case. Its controls run once each, where `prepare` insists on twice."""
    arena = Arena.create(tmp_path_factory.mktemp("catalog") / "arena")

    @cache
    def admit(case):
        sit = partial(run_campaign, request=Request(), host=host, audience=Mock(), vet=vet)
        ingest(arena, case, load_declaration(FOLDER / case), host, sit, runs=1)
        return arena

    return admit
