"""Checks the address of a cluster, and that this machine can join it, before Ray is asked to."""

import ipaddress
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.errors import Refusal

CONNECT_SECONDS = 5


def require_head(address: str) -> None:
    """Other forms have Ray start a cluster, search for one, or find its own address by a route to a public one."""
    try:
        url = urlsplit(f"//{address}")
        host, port = url.hostname, url.port
    except ValueError:
        host = port = None
    if not host or not port or url.netloc != address or "@" in address:
        raise Refusal(f"--ray takes the head's HOST:PORT, as `ray start --head` prints it, and not {address!r}")
    try:
        with socket.create_connection((host, port), CONNECT_SECONDS) as connection:
            loopback = ipaddress.ip_address(connection.getpeername()[0]).is_loopback
    except (OSError, UnicodeError) as error:
        raise Refusal(f"no Ray head answers at {address} ({error}); start it, or correct --ray") from error
    if loopback:
        raise Refusal(f"{address} is a loopback address; give --ray the one that the other nodes reach the head at")


def require_node(address: str) -> None:
    """Ray joins through a node that it finds among this machine's processes, and would look for one for a minute."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended
            if (process / "comm").read_bytes() == b"raylet\n":
                return
    raise Refusal(
        "no Ray node runs on this machine, and the controller joins through one. Run this on the head, or first make "
        f"this machine a node that gets no trials: ray start --address={address} --node-ip-address=ITS_IP --num-cpus=0"
    )
