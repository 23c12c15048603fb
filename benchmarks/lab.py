"""Two machines on this one, for the cluster's tests and benchmark. It needs root.

Each has its own namespaces, Docker Engine and Ray node. A cable joins the two, and neither has a route to anything
else: Ray looks for public and metadata addresses. All of it ends when this process does.
"""

import ctypes
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
BIN = Path(sys.executable).parent
HEAD = "192.0.2.1:6379"  # of a range kept for documentation
CPUS = 4  # as Ray counts them: room for two trials with the default limits
ENV = {
    "PATH": f"{BIN}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
    "OMP_NUM_THREADS": "1",
}
# With /run and /etc/docker hidden, this Engine can find neither the host's, nor its containerd, nor its identity.
ENGINE = """
hostname "$NAME"; ip link set lo up; mkdir -p "$HOME/data"
for folder in /run /etc/docker "$HOME/data"; do [ ! -d "$folder" ] || mount -t tmpfs none "$folder"; done
dockerd -H "$DOCKER_HOST" --data-root "$HOME/data" --exec-root /run/engine --cgroup-parent "$CGROUP" $OPTIONS \
    --bridge none --iptables=false --ip-forward=false --ip-masq=false >"$HOME/engine.log" 2>&1 &
echo $! >/run/engine.pid
"""


class Box:
    """A process namespace that runs a script, and is killed with all in it when its input closes."""

    def __init__(self, prefix: list[str], flags: list[str], script: str, env: dict[str, str]) -> None:
        argv = [*prefix, "unshare", *flags, "--pid", "--fork", "--mount-proc", "sh", "-ec"]
        script = f"{{\n{script}\n}} </dev/null >&2; echo up; read -r _"
        with Path(env["HOME"], "log").open("ab") as log:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen([*argv, script], env=env, stdin=pipe, stdout=pipe, stderr=log)
        if not (self.process.stdout and self.process.stdout.readline()):
            raise RuntimeError(f"the lab could not start: {Path(env['HOME'], 'log').read_text()[-3000:]}")

    def kill(self) -> None:
        if self.process.returncode is None:
            self.process.communicate()


class Machine:
    def __init__(self, folder: Path, name: str, address: str, first: str = "") -> None:
        """`first` is shell that runs before the Engine starts, and may set its OPTIONS."""
        (home := folder / name).mkdir()
        self.name, self.address, self.socket = name, address, f"unix://{home}/engine.sock"
        self.env = ENV | {"HOME": str(home), "NAME": name, "DOCKER_HOST": self.socket, "CGROUP": f"/{folder.name}"}
        self._box = Box([], ["--net", "--uts"], first + ENGINE, self.env)
        self.pid = self._box.process.pid
        self.network = ["nsenter", "--target", str(self.pid), "--net"]  # a prefix for commands
        # A controller that can see the head's processes joins as the head, so on another machine it needs this prefix.
        processes = f"--pid=/proc/{self.pid}/ns/pid_for_children"
        self.apart = [*self.network, processes, "unshare", "--mount-proc"]
        self._whole = [*self.network, processes, "--mount", "--uts"]
        self.ray: Box | None = None

    def shell(self, script: str) -> str:
        return subprocess.check_output([*self._whole, "sh", "-ec", script], env=self.env, text=True)

    def start_ray(self) -> None:
        if self.shell("ip route show default; ip -6 route show default"):
            raise RuntimeError("the lab has a route out")
        role = "--head --include-dashboard=false" if HEAD.startswith(f"{self.address}:") else f"--address={HEAD}"
        script = (
            f"ray start {role} --node-ip-address={self.address} --node-name={self.name} --disable-usage-stats "
            f"--num-cpus={CPUS} --num-gpus=0 --memory={1 << 42} --object-store-memory={200 << 20} --temp-dir=$HOME/r"
        )
        self.ray = Box(self._whole, [], script, self.env)

    def kill_ray(self) -> None:
        if self.ray:
            self.ray.kill()
        self.ray = None

    def call(self, function: Callable[[], T]) -> T:
        """The sockets that it opens are on this machine's network."""

        def enter() -> T:
            with Path(f"/proc/{self.pid}/ns/net").open() as namespace:
                if ctypes.CDLL(None).setns(namespace.fileno(), 0):
                    raise RuntimeError("cannot enter the lab's network")
            return function()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter).result()

    def close(self) -> None:
        self.kill_ray()
        self._box.kill()


def remove_cgroups(name: str) -> None:
    root = Path("/sys/fs/cgroup")
    for top in (root / name, *root.glob(f"*/{name}")):
        for folder, _, _ in os.walk(top, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()


@contextmanager
def lab() -> Iterator[tuple[Machine, Machine]]:
    """The head is running Ray, and the other has yet to."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lab-", dir="/tmp")))  # sockets' paths
        stack.callback(remove_cgroups, folder.name)
        stack.callback((head := Machine(folder, "one", "192.0.2.1")).close)
        stack.callback((other := Machine(folder, "two", "192.0.2.2")).close)
        cable = ["ip", "link", "add", "name", "eth0", "type", "veth", "peer", "name", "eth0", "netns", str(other.pid)]
        subprocess.run([*head.network, *cable], env=ENV, check=True)
        for machine in (head, other):
            machine.shell(f"ip address add {machine.address}/24 dev eth0; ip link set eth0 up")
        head.start_ray()
        deadline = time.monotonic() + 60
        for log in (Path(machine.env["HOME"], "engine.log") for machine in (head, other)):
            while "API listen" not in log.read_text():
                if time.monotonic() > deadline:
                    raise RuntimeError(f"an Engine of the lab did not start: {log.read_text()[-3000:]}")
                time.sleep(0.1)
        yield head, other
