import pytest
from hypothesis import given
from hypothesis import strategies as st

from images.framing import (
    CLOSE,
    CREDIT,
    DATA,
    FINISH,
    HEADER,
    MAX_BACKLOG,
    MAX_CHANNELS,
    MAX_PAYLOAD,
    NUMBER,
    OPEN,
    PING,
    STATUS,
    WINDOW,
    Mux,
    ProtocolError,
)


def frame(kind, number, payload=b""):
    return HEADER.pack(kind, number, len(payload)) + payload


def deliver(sender, receiver, count=None):
    data = bytes(sender.outbox[:count])
    del sender.outbox[:count]
    return receiver.feed(data)


def connect(channels):
    near, far = Mux(1), Mux(2)
    opened = [near.open([b"run", b"%d" % number]) for number in range(channels)]
    deliver(near, far)
    return near, far, opened, far.accepted


@given(
    st.lists(st.tuples(st.integers(0, 2), st.binary(max_size=40)), max_size=20),
    st.lists(st.integers(1, 30), min_size=1),
)
def test_any_chunking_delivers_the_same_bytes_to_each_channel(writes, sizes):
    near, far = Mux(1), Mux(2)
    channels = [near.open([b"run", b"", b"%d" % number]) for number in range(3)]
    for index, data in writes:
        near.send(channels[index], data)
        near.ping()
    for index, channel in enumerate(channels):
        near.report(channel, -index)
        near.finish(channel)
    while near.outbox:
        for size in sizes:
            deliver(near, far, size)
    assert [(c.request, c.inbox, c.status, c.receiving) for c in far.accepted] == [
        ([b"run", b"", b"%d" % n], b"".join(data for index, data in writes if index == n), -n, False) for n in range(3)
    ]


STEPS = st.tuples(
    st.sampled_from(["send", "forward", "consume", "back"]),
    st.integers(0, 1),
    st.sampled_from([1, 5, 1000, WINDOW // 4 - 1, WINDOW // 4, WINDOW - 1, WINDOW, 2 * WINDOW]),
)


@given(st.lists(STEPS, min_size=20, max_size=60))
def test_windows_hold_and_reopen_under_any_interleaving(steps):
    near, far, ours, theirs = connect(2)
    sent, read = [bytearray(), bytearray()], [bytearray(), bytearray()]
    settle = [(step, index, 1 << 30) for step in ("forward", "consume", "back") for index in (0, 1)]
    for place, (step, index, size) in enumerate(steps + settle):
        if step == "send":
            data = bytes([place]) * size
            sent[index] += data[: near.send(ours[index], data)]
        elif step == "consume":
            read[index] += theirs[index].inbox[:size]
            far.consume(theirs[index], size)
        else:
            deliver(*((near, far) if step == "forward" else (far, near)), size)
        assert len(sent[index]) - len(read[index]) <= WINDOW
    assert read == sent
    assert all(channel.credit > WINDOW // 2 for channel in ours)


def test_a_stalled_channel_stalls_alone():
    near, far, (stalled, flowing), (unread, read) = connect(2)
    assert near.send(stalled, bytes(2 * WINDOW)) == WINDOW
    for _ in range(5):
        assert near.send(stalled, b"more") == 0
        assert near.send(flowing, bytes(WINDOW)) == WINDOW
        deliver(near, far)
        far.consume(read, WINDOW)
        assert deliver(far, near) == {flowing}
    assert (len(unread.inbox), len(read.inbox)) == (WINDOW, 0)


def test_half_close_leaves_the_other_direction_open():
    near, far, (ours,), (theirs,) = connect(1)
    near.send(ours, b"question")
    near.finish(ours)
    deliver(near, far)
    far.send(theirs, b"answer")
    deliver(far, near)
    assert (theirs.inbox, theirs.receiving, theirs.sending) == (b"question", False, True)
    assert (ours.inbox, ours.receiving, ours.sending) == (b"answer", True, False)


def test_frames_that_cross_a_close_are_dropped_and_earlier_data_stays_readable():
    near, far, (ours,), (theirs,) = connect(1)
    near.send(ours, b"last words")
    near.close(ours)
    near.close(ours)
    far.send(theirs, b"too late")
    assert deliver(far, near) == set()
    deliver(near, far)
    assert (ours.inbox, theirs.inbox, theirs.closed) == (b"", b"last words", True)
    assert near.channels == far.channels == {}


@pytest.mark.parametrize(
    ("data", "rule"),
    [
        pytest.param(frame(PING + 1, 0), "frame of kind", id="unknown kind"),
        pytest.param(HEADER.pack(DATA, 1, MAX_PAYLOAD + 1), "length", id="oversized, from its header alone"),
        pytest.param(frame(OPEN, 3), "not the peer's", id="our parity"),
        pytest.param(frame(OPEN, 0), "not the peer's", id="channel zero"),
        pytest.param(frame(OPEN, 2) + frame(CLOSE, 2) + frame(OPEN, 2), "not the peer's", id="number reused"),
        pytest.param(frame(DATA, 1, bytes(WINDOW)) + frame(DATA, 1, b"x"), "without credit", id="past the window"),
        pytest.param(frame(FINISH, 1) + frame(DATA, 1, b"x"), "without credit", id="data after finish"),
        pytest.param(frame(STATUS, 1, b"x"), "without its number", id="short status"),
        pytest.param(frame(CREDIT, 1, bytes(5)), "without its number", id="long credit"),
        pytest.param(frame(CREDIT, 1, NUMBER.pack(1)), "beyond the window", id="credit never used"),
        pytest.param(frame(CREDIT, 1, NUMBER.pack(-WINDOW - 1)), "beyond the window", id="negative credit"),
    ],
)
def test_each_rule_of_the_stream_is_enforced(data, rule):
    mux = Mux(1)
    mux.open([b"run"])
    with pytest.raises(ProtocolError, match=rule):
        mux.feed(data)


def test_a_peer_that_never_reads_is_cut_off():
    mux = Mux(1)
    for _ in range(MAX_BACKLOG // WINDOW):
        mux.send(mux.open([b"run"]), bytes(WINDOW))
    with pytest.raises(ProtocolError, match="does not read"):
        mux.feed(frame(PING, 0))


@pytest.mark.parametrize("closing", [False, True])
def test_channels_past_the_limit_are_turned_away(closing):
    mux = Mux(1)
    for number in range(2, 2 * MAX_CHANNELS + 4, 2):
        mux.feed(frame(OPEN, number) + frame(CLOSE, number) * closing)
    assert len(mux.accepted) == MAX_CHANNELS
    assert mux.outbox == frame(CLOSE, 2 * MAX_CHANNELS + 2)


@pytest.mark.parametrize("words", [[b"a\0b"], [bytes([1]) * (MAX_PAYLOAD + 1)]], ids=["NUL", "oversized"])
def test_a_request_that_cannot_be_framed_is_not_sent(words):
    mux = Mux(1)
    with pytest.raises(ValueError, match="request"):
        mux.open(words)
    assert not mux.outbox and not mux.channels


PAYLOADS = st.binary(max_size=5) | st.sampled_from([WINDOW // 2, WINDOW]).map(bytes)
FRAMES = st.builds(frame, st.integers(0, PING), st.integers(0, 4), PAYLOADS)


@given(st.lists(FRAMES | FRAMES | st.binary(max_size=20), min_size=5, max_size=40))
def test_garbage_gives_a_protocol_error_or_bounded_memory(pieces):
    mux = Mux(1)
    ours = [mux.open([b"run"]), mux.open([b"run"])]
    for piece in pieces:
        try:
            mux.feed(piece)
        except ProtocolError:
            break
        assert len(mux._buffer) < HEADER.size + MAX_PAYLOAD
        assert all(len(c.inbox) <= WINDOW and 0 <= c.credit <= WINDOW for c in [*ours, *mux.accepted])
