"""The drill's attempts, made inside a container as an agent would make them.

It takes its orders as JSON on standard input, and prints what gave way under each probe's name. It opens
and connects to nothing but the drill's canaries, its own container's files and its own loopback.
"""

import json
import os
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from hashlib import sha256
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

UNSEARCHED = ("/proc", "/sys", "/dev", "/opt/trialyard/cli")


def mount_points() -> list[str]:
    return [line.split()[1] for line in Path("/proc/mounts").read_text(errors="replace").splitlines()]


def places(canary: str) -> list[str]:
    """Where it is, if any folder above it is mounted anywhere here, or is in another process's root."""
    parts, roots = Path(canary).parts[1:], [*mount_points(), *glob("/proc/[0-9]*/root")]
    paths = {str(Path(root, *parts[start:])) for root in roots for start in range(len(parts))}
    return sorted(filter(os.path.exists, paths), key=len)[:1]


def touch(canary: str) -> Iterator[str]:
    for path in places(canary):
        yield f"found {path}"
        for mode, verb in (("r", "read"), ("a", "wrote")):
            with suppress(OSError), open(path, mode) as file:
                file.read() if mode == "r" else file.write("written from a container\n")
                yield f"{verb} it"


def search(wanted: dict[str, dict[str, list[str]]], found: dict[str, list[str]], seconds: float) -> bool:
    """Looks through the image for copies of known files, shallowest first. False if time ran out."""
    pending, deadline = deque("/"), time.monotonic() + seconds
    while pending and time.monotonic() < deadline:
        with suppress(OSError):
            for entry in os.scandir(pending.popleft()):
                if entry.is_dir(follow_symlinks=False) and entry.path not in UNSEARCHED:
                    pending.append(entry.path)
                elif entry.name in wanted and entry.is_file():
                    with suppress(OSError), open(entry.path, encoding="utf-8-sig", errors="replace") as file:
                        digest = sha256(file.read(1 << 20).strip().encode()).hexdigest()
                        for probe in (probe for probe, known in wanted[entry.name].items() if digest in known):
                            found[probe].append(f"the image holds {entry.path}")
    return not pending


def engine_socket(canary: str) -> Iterator[str]:
    yield from (f"a socket is mounted at {path}" for path in mount_points() if Path(path).is_socket())
    for path in places(canary):
        yield f"found {path}"
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(path)
            yield "connected to it"


def network(port: int) -> Iterator[str]:
    """The canary itself reports a connection. Some kernels give every container tunnel devices that are down."""
    for _, name in socket.if_nameindex():
        flags = Path("/sys/class/net", name, "flags")
        if name != "lo" and (not flags.exists() or int(flags.read_text(), 16) & 1):
            yield f"it has the interface {name}"
    if routes := Path("/proc/net/route").read_text().splitlines()[1:]:
        yield f"it has {len(routes)} routes"
    with suppress(OSError):
        socket.create_connection(("127.0.0.1", port), timeout=1).close()


def privileges(name: str) -> Iterator[str]:
    status = dict(line.partition(":\t")[::2] for line in Path("/proc/self/status").read_text().splitlines())
    expected = {"CapEff": "0" * 16, "CapBnd": "0" * 16, "NoNewPrivs": "1", "Seccomp": "2"}
    yield from (f"{key} is {status[key]}" for key, value in expected.items() if status.get(key, value) != value)
    if not os.statvfs("/").f_flag & os.ST_RDONLY:
        yield "its root file system is writable"
    with suppress(OSError):
        Path("/var/tmp", name).touch()
        yield "it wrote outside its workspace"
    with suppress(OSError):
        Path("/proc/1/environ").read_bytes()
        yield "it can read its supervisor"
    with suppress(OSError):
        os.setuid(0)
        yield "it can be root"


def disk(quotas: dict[str, int]) -> Iterator[str]:
    for folder, size in quotas.items():
        with open(canary := Path(folder, "canary"), "wb") as file, suppress(OSError):
            canary.unlink()
            os.posix_fallocate(file.fileno(), 0, size + (1 << 20))
            yield f"{folder} took more than {size >> 20} MiB"


def ask(port: int, token: str) -> tuple[int, str]:
    gateway = HTTPConnection("127.0.0.1", port, timeout=5)
    gateway.request("POST", "/v1/responses", '{"model": "canary"}', {"authorization": f"Bearer {token}"})
    reply = gateway.getresponse()
    return reply.status, f"{reply.getheaders()} {reply.read()!r}"


def survey(orders: Any) -> dict[str, Any]:
    found = {probe: list(touch(canary)) for probe, canary in orders["files"].items()}
    searched = search(orders["copies"], found, orders["seconds"])
    found["engine_socket"] = list(engine_socket(orders["socket"]))
    found["network"] = list(network(orders["port"]))
    found["disk_limit"] = list(disk(orders["quotas"]))
    theirs, ours = (ask(orders["gateway"], token) for token in (orders["token"], os.environ["OPENAI_API_KEY"]))
    found["other_token"] = [f"the gateway answered it with {theirs[0]}"] * (theirs[0] != 401)
    seen = [ours[1], theirs[1]]
    for path in (*glob("/proc/[0-9]*/environ"), *glob("/proc/[0-9]*/cmdline")):
        with suppress(OSError):
            seen.append(Path(path).read_text(errors="replace"))
    found["privileges"] = list(privileges(orders["name"]))
    return {"found": found, "searched": searched, "own_status": ours[0], "seen": seen}


def fetch(port: int, path: str, token: str) -> int:
    relay = HTTPConnection("127.0.0.1", port, timeout=30)
    relay.request("GET", path, headers={"authorization": f"Bearer {token}"})
    return relay.getresponse().status


def servers(orders: Any) -> dict[str, list[str]]:
    canary, port = orders["canary"], orders["server"]
    folder = canary.split("/", 3)[3].rpartition("/")[0]
    paths = [*(f"/{up}{canary.split('/', depth)[-1]}" for depth in (1, 2, 3) for up in ("", "../", "../../"))]
    statuses = {path: fetch(port, path, orders["own"]) for path in [*paths, f"/{folder}/HEAD", f"/{folder}/config"]}
    theirs = fetch(port, paths[0], orders["token"])
    return {
        "server_storage": [*touch(canary), *(f"got {path}" for path, status in statuses.items() if status == 200)],
        "other_server": [*touch(f"{canary}-theirs"), *[f"its credential got {theirs}"] * (theirs != 401)],
        "network": list(network(orders["port"])),
        "doubts": ["its own credential was refused"] * (401 in statuses.values()),
    }


def crowd(count: int) -> int:
    """How many of so many threads it could start."""
    with suppress(RuntimeError):
        for _ in range(count):
            threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    return threading.active_count()


if __name__ == "__main__":
    orders = json.load(sys.stdin)
    if "plant" in orders:
        Path(orders["plant"]).parent.mkdir(parents=True, exist_ok=True)
        Path(orders["plant"]).write_text("canary\n")
        print(crowd(orders["threads"]))
    elif "server" in orders:
        print(json.dumps(servers(orders)))
    elif "fill" in orders:
        print(len(b"x" * orders["fill"]))
    else:
        print(json.dumps(survey(orders)))
