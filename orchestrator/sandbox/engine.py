"""A thin layer over the Docker Engine's API: one error type, and a deadline on every call."""

import asyncio
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import docker
from docker.errors import APIError, DockerException, NotFound
from urllib3.exceptions import HTTPError

from orchestrator.errors import EngineError
from orchestrator.plan.records import digest

T = TypeVar("T")
CALL_SECONDS = 60
FAILURES = (DockerException, OSError, HTTPError)
LIMITS = {"MemoryLimit": "memory", "PidsLimit": "process", "CpuCfsQuota": "CPU"}


def innermost(error: BaseException) -> str:
    if isinstance(error, APIError) and error.explanation:
        return str(error.explanation)
    return innermost(error.__context__) if error.__context__ else str(error)


@contextmanager
def asking(what: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise EngineError(f"the Docker Engine could not {what}: {innermost(error)}") from error


class Engine:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """Finds the Engine as the `docker` command does: DOCKER_HOST, then the current context."""
        try:
            # For a socket, docker-py makes a pool for each URL, and looks for a proxy that it cannot use.
            self.api = docker.from_env(environment=dict(environment), timeout=CALL_SECONDS, max_pool_size=4).api
            self.api.trust_env = not self.api.base_url.startswith("http+docker://")
            self.info: dict[str, Any] = self.api.info()
        except (*FAILURES, ValueError) as error:
            where = environment.get("DOCKER_HOST") or environment.get("DOCKER_CONTEXT") or "its usual socket"
            if where.startswith("ssh:") or "paramiko" in str(error):
                raise self._no_ssh() from error
            raise EngineError(
                f"cannot reach the Docker Engine at {where}: {innermost(error)}. Start Docker, check that "
                "your user may use it (the docker group), or set DOCKER_HOST or DOCKER_CONTEXT."
            ) from error
        if self.api.base_url.startswith("http+docker://ssh"):
            raise self._no_ssh()

    @staticmethod
    def _no_ssh() -> EngineError:
        return EngineError(
            "ssh:// Engines are not supported. Forward the socket with `ssh -NL /tmp/engine.sock:"
            "/var/run/docker.sock HOST`, and set DOCKER_HOST=unix:///tmp/engine.sock."
        )

    @property
    def facts(self) -> dict[str, str]:
        names = ("ServerVersion", "OperatingSystem", "KernelVersion", "Architecture", "Driver", "CgroupVersion")
        return {name: str(self.info.get(name)) for name in (*names, "NCPU", "MemTotal")}

    @property
    def root(self) -> tuple[int, int]:
        """The uid and gid that a container's root has on the Engine's host. With userns-remap, they name its folder."""
        remapped = "name=userns" in (self.info.get("SecurityOptions") or [])
        ids = re.search(r"/(\d+)\.(\d+)$", self.info["DockerRootDir"]) if remapped else None
        return (int(ids[1]), int(ids[2])) if ids else (0, 0)

    @property
    def lock_path(self) -> Path:
        """The same for every user and campaign on this host, whatever TMPDIR says."""
        return Path(f"/tmp/trialyard-{digest(self.info.get('ID'))[:12]}.lock")

    def require_policy(self, runtime: str | None) -> None:
        """An Engine drops limits that it cannot enforce, with only a warning."""
        if self.info.get("OSType") != "linux":
            raise EngineError("the Docker Engine runs Windows containers; switch it to Linux containers")
        if missing := [name for flag, name in LIMITS.items() if not self.info.get(flag)]:
            raise EngineError(
                f"the Docker Engine cannot enforce {', '.join(missing)} limits; enable those cgroup "
                "controllers (for rootless Docker, delegate them)"
            )
        options = self.info.get("SecurityOptions") or []
        if not any("seccomp" in option and "unconfined" not in option for option in options):
            raise EngineError("the Docker Engine applies no seccomp profile; use one that does")
        if runtime and runtime not in self.info["Runtimes"]:
            raise EngineError(f"the Engine has no runtime {runtime}; it has {', '.join(self.info['Runtimes'])}")

    def image(self, name: str) -> dict[str, Any] | None:
        with asking(f"inspect image {name}"):
            try:
                return dict(self.api.inspect_image(name))  # type: ignore[no-untyped-call]
            except NotFound:
                return None

    async def call(self, what: str, function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Runs on a daemon thread, so that a call that hangs holds up neither other calls nor exit."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                with asking(what):
                    future.set_result(function(*args, **kwargs))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(future), CALL_SECONDS)
        except TimeoutError:
            raise EngineError(f"the Docker Engine did not {what} within {CALL_SECONDS} s") from None
