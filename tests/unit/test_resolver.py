import struct
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from images.resolver import answer

A, MX, AAAA = 1, 15, 28
NO_SUCH_NAME = 3
EDNS = b"\0\0\x29\x04\xd0" + bytes(6)


def question(name, kind):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return labels + struct.pack("!BHH", 0, kind, 1)


@pytest.mark.parametrize("extra", [b"", EDNS], ids=["plain", "edns"])
@pytest.mark.parametrize(
    ("name", "kind", "code", "address"),
    [
        ("localhost", A, 0, "127.0.0.1"),
        ("LocalHost", AAAA, 0, "::1"),
        ("app.localhost", A, 0, "127.0.0.1"),
        ("TRIAL", A, 0, "127.0.0.1"),
        ("localhost", MX, 0, None),
        ("example.test", A, NO_SUCH_NAME, None),
        ("notlocalhost", A, NO_SUCH_NAME, None),
        ("localhost.test", AAAA, NO_SUCH_NAME, None),
        ("my.trial", A, NO_SUCH_NAME, None),
    ],
)
def test_only_loopback_names_resolve(name, kind, code, address, extra):
    asked = question(name, kind)
    reply = answer(struct.pack("!6H", 0xBEEF, 0x0100, 1, 0, 0, bool(extra)) + asked + extra)
    record = b""
    if address:
        packed = ip_address(address).packed
        record = struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(packed)) + packed
    assert reply == struct.pack("!6H", 0xBEEF, 0x8580 | code, 1, bool(address), 0, 0) + asked + record


@given(st.binary(max_size=600))
def test_any_datagram_gets_a_bounded_reply(query):
    reply = answer(query)
    assert reply.startswith(query[:2])
    assert len(reply) <= len(query) + 28
