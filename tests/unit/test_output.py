import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.errors import StreamLost
from orchestrator.trial.output import Capture


class Source:
    def __init__(self, chunks, ending=None):
        self.chunks, self.ending = iter(chunks), ending

    async def read(self):
        if not (chunk := next(self.chunks, b"")) and self.ending:
            raise self.ending
        return chunk


def capture_into(kept, limit):
    async def keep(data):
        kept.extend(data)

    return Capture(limit, keep)


@given(st.lists(st.binary(min_size=1, max_size=20), max_size=8), st.integers(1, 60), st.booleans())
def test_any_chunking_keeps_the_head_and_the_tail(chunks, limit, lost):
    whole, capture = b"".join(chunks), capture_into(kept := bytearray(), limit)
    asyncio.run(capture.run(Source(chunks, StreamLost() if lost else None)))
    dropped, half = len(whole) - limit, limit // 2
    assert (capture.total, capture.truncated) == (len(whole), dropped > 0)
    if dropped > 0:
        assert kept == whole[:half] + b"\n[trialyard: %d bytes left out]\n" % dropped + whole[half + dropped :]
    else:
        assert kept == whole


@pytest.mark.parametrize(("size", "truncated"), [(10, False), (11, True)])
def test_output_of_exactly_the_limit_is_whole(size, truncated):
    capture = capture_into(kept := bytearray(), 10)
    asyncio.run(capture.run(Source([bytes(size)])))
    assert capture.truncated == (b"left out" in kept) == truncated


def test_the_tail_is_kept_when_the_capture_is_cancelled():
    capture = capture_into(kept := bytearray(), 4)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(capture.run(Source([b"abcdefg"], asyncio.CancelledError())))
    assert kept == b"ab\n[trialyard: 3 bytes left out]\nfg"
