"""What the relay makes of requests, and the order of faults."""

import asyncio
import gzip
import time

import h11
import pytest

from orchestrator.journal.row import Row
from orchestrator.plan.manifest import Network
from orchestrator.remote.faults import Faults
from orchestrator.remote.protocols import PROTOCOLS
from orchestrator.remote.shaping import Lane
from tests.unit.helpers import make_plan

WANT = b"0011command=fetch0001" + b"0032want " + b"a" * 40


@pytest.mark.parametrize(
    ("subject", "line", "body", "transfer"),
    [
        ("git", "POST /team/project/git-receive-pack", b"00a7" + b"0" * 40, "upload"),
        ("git", "POST /team/project/git-receive-pack", b"0000", None),  # the probe before a large push
        ("git", "GET /team/project/info/refs?service=git-receive-pack", b"", None),
        ("git", "POST /team/project/git-upload-pack", WANT, "download"),
        ("git", "POST /team/project/git-upload-pack", gzip.compress(WANT, mtime=0), "download"),
        ("git", "POST /team/project/git-upload-pack", gzip.compress(WANT, mtime=0)[:10] + b"\xff" * 9, None),
        ("git", "POST /team/project/git-upload-pack", b"0014command=ls-refs", None),
        ("oak", "POST /api/team/project/push", b'{"commits":[{"hash":', "upload"),
        ("oak", "POST /api/team/project/push", b'{"commits":[],"blobs":[]}', None),  # a description
        ("oak", "POST /api/team/project/push/staged-v1", b"{}", "upload"),
        ("oak", "POST /api/team/project/push/staged-v1/1/abort", b"{}", None),
        ("oak", "POST /api/team/project/branches/work/merge", b"", "upload"),
        ("oak", "GET /api/team/project/pull?branch_name=work", b"", None),
        ("oak", "POST /api/team/project/chunks/fetch?t=1", b"{}", "download"),
        ("oak", "GET /api/team/project/raw/abc/README.md", b"", "download"),
        ("oak", "PUT /api/team/project/chunks/abc", b"x", "staging"),
        ("oak", "GET /api/team/project/branches", b"", None),
    ],
)
def test_which_requests_move_work(subject, line, body, transfer):
    headers = [("host", "x"), *[("content-encoding", "gzip")] * body.startswith(b"\x1f\x8b")]
    request = h11.Request(method=line.split()[0], target=line.split()[1], headers=headers)
    assert PROTOCOLS[subject].transfer(request, body) == transfer


def test_repeated_faults_take_their_turns():
    events = []
    faults = Faults("t", "repeated", "download", events.append)
    for transfer in ("download", "download", "upload"):
        assert faults.fired == bool(events) and faults.left and not faults.due(None)
        assert not faults.due({"upload": "download", "download": "upload"}[transfer])
        faults.fire(faults.due(transfer), "here")
    assert not faults.left and not faults.due("upload") and not faults.due("download")
    assert [event.fault for event in events] == ["before_request", "during_transfer", "before_acknowledgement"]


def test_connections_share_the_bandwidth():
    async def both():
        lane = Lane(Network(megabits_per_second=8))
        await asyncio.gather(lane.carry(50_000), lane.carry(50_000))

    began = time.monotonic()
    asyncio.run(both())
    assert time.monotonic() - began >= 0.099


def test_no_row_survives_a_fault_that_never_fired():
    trial = make_plan().schedule[0].model_copy(update={"fault": "disk_full"})
    with pytest.raises(ValueError, match="never fired"):
        Row.of(trial, "verified", completed=True, preserved=True, fault_fired=False)
