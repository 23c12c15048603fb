"""Answers DNS queries on loopback, so that `localhost` resolves.

A container with networking disabled gets an empty /etc/hosts, whatever its image holds. With an empty
resolv.conf too, glibc, musl and Go all ask 127.0.0.1. Nothing is ever forwarded.
"""

HOSTNAME = "trial"
LOOPBACK = {b"\0\x01": b"\x7f\0\0\x01", b"\0\x1c": bytes(15) + b"\x01"}  # A and AAAA


def answer(query: bytes) -> bytes:
    name = query[12:].partition(b"\0")[0]
    question = query[12 : 17 + len(name)]
    known = name.lower().endswith(b"\x09localhost") or name[1:].lower() == HOSTNAME.encode()
    address = LOOPBACK.get(question[-4:-2]) if known else None
    flags = b"\x85\x80" if known else b"\x85\x83"  # no error, or no such name
    reply = query[:2] + flags + bytes([0, 1, 0, bool(address), 0, 0, 0, 0]) + question
    if address:
        reply += b"\xc0\x0c" + question[-4:] + bytes([0, 0, 0, 0, 0, len(address)]) + address
    return reply
