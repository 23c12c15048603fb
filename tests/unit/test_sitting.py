"""Why a sitting stops, with a stand-in for the place where trials run."""

import asyncio
import errno
import os
import signal
from contextlib import asynccontextmanager, closing, nullcontext
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.sitting import Request, Sitting
from orchestrator.trial.spec import TrialSpec
from tests.unit.helpers import make_plan, open_campaign

BROKEN = {"cause": "setup_failed", "detail": "its disk is full"}


@pytest.fixture
def sit(tmp_path, monkeypatch):
    """`trial` takes the sitting, and stands in for each trial. There is room for so many blocks at once."""
    monkeypatch.setattr(TrialSpec, "of", lambda *_: None)
    monkeypatch.setattr(Sitting, "setting", lambda *_: {})

    def sit(trial, blocks, parallel):
        @asynccontextmanager
        async def seat(trials):
            async with room:
                yield SimpleNamespace(node="far", lost=False, check=AsyncMock(), run=lambda *_: trial(sitting))

        room, venue = asyncio.Semaphore(blocks), SimpleNamespace(whole_blocks=True, seat=seat)
        campaign = open_campaign(tmp_path, make_plan(repetitions=4, parallel=parallel))
        with closing(Ledger(campaign, lambda _: None)) as ledger:
            sitting = Sitting(campaign, ledger, SimpleNamespace(facts={}), Mock())
            asyncio.run(sitting.run(Request(cluster=lambda _: nullcontext(venue)), {}, 0))
        return sitting

    return sit


def test_faults_in_a_row_stop_the_blocks_that_wait_for_a_seat(sit):
    state = sit(AsyncMock(return_value=BROKEN), blocks=1, parallel=16).state
    assert (state.stop_reason, len(state.rows)) == ("repeated_infrastructure_failures", 3)


def test_the_first_reason_to_stop_stands(sit):
    together = asyncio.Barrier(3)

    async def trial(sitting):
        if await together.wait() == 0:
            sitting.interrupt(signal.SIGINT)
        return BROKEN

    state = sit(trial, blocks=3, parallel=3).state
    assert (state.stop_reason, len(state.rows)) == ("operator_stop", 3)


def test_a_full_disk_is_named_with_its_remedy(sit):
    sitting = sit(AsyncMock(side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))), blocks=1, parallel=1)
    (row,) = sitting.state.rows
    assert (row.cause, row.detail) == ("controller_error", "its files could not be stored: No space left on device")
    assert "is full. Make room, then resume" in sitting.audience.warn.call_args.args[0]
