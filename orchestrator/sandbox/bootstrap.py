"""With no registry, fetches what the images start from with the host's own apt, pip and cargo.

Results are cached, and nothing is installed on the host. The images get the host's own release of Debian
or Ubuntu, which is what lets a binary compiled here run in them.
"""

import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from orchestrator.errors import Refusal
from orchestrator.plan.records import digest

RUST_RELEASE = "1.100"  # compiles Oak


def host_release() -> str | None:
    return platform.freedesktop_os_release().get("VERSION_CODENAME") if shutil.which("apt-get") else None


class Bootstrap:
    def __init__(self, cache: Path) -> None:
        self._cache = cache

    def system(self, packages: str) -> Path:
        """A root file system, as a tar."""

        def make(scratch: Path) -> Path:
            run_tool("apt-get", *self._apt, "download", "mmdebstrap", cwd=scratch)
            run_tool("dpkg-deb", "--extract", *scratch.glob("*.deb"), scratch)
            query = ["--format", "$(REPO_URI)", f"Release: {self._release}", "Identifier: Packages"]
            if not (mirrors := run_tool("apt-get", *self._apt, "indextargets", *query).split()):
                raise Refusal(f"apt has no source for {self._release}; check that `apt-get update` works")
            components = "main,universe" if platform.freedesktop_os_release()["ID"] == "ubuntu" else "main"
            run_tool(
                *("sh", "-c", 'PATH="$0:$PATH" exec mmdebstrap "$@"', scratch / "usr/bin"),  # its helpers are there too
                "--variant=apt",
                f"--components={components}",
                f"--include={packages}",
                "--dpkgopt=path-exclude=/usr/share/man/*",
                "--dpkgopt=path-exclude=/usr/share/locale/*",
                # The host's apt sources may hold a password, and its resolver is none of a trial's business.
                '--customize-hook=cd "$1/etc" && rm -f apt/sources.list resolv.conf hostname',
                self._release,
                scratch / "root.tar",
                mirrors[0],
            )
            return scratch / "root.tar"

        return self._cached(f"system-{self._release}-{digest(packages)[:12]}.tar", make)

    def wheels(self, requirements: bytes) -> Path:
        """A folder of libraries, for the Python that `system` installs."""

        def make(scratch: Path) -> Path:
            version = re.findall(r"^Version: (3\.\d+)", run_tool("apt-cache", *self._apt, "show", "python3"), re.M)
            pip = [sys.executable, "-m", "pip"] if find_spec("pip") else ["pip3"]
            options = ["--only-binary=:all:", "--no-compile", "--python-version", version[0]]
            run_tool(*pip, "install", *options, "--target", scratch / "site", *requirements.decode().split())
            return scratch / "site"

        return self._cached(f"wheels-{self._release}-{digest(requirements.decode())[:12]}", make)

    def oak(self, script: Path, version: str) -> Path:
        def make(scratch: Path) -> Path:
            found = run_tool("cargo", "--version") if shutil.which("cargo") else "no cargo"
            if _numbers(found) < _numbers(RUST_RELEASE):
                raise Refusal(
                    f"compiling Oak with no registry needs Rust {RUST_RELEASE} or later, and this host has "
                    f"{found.strip()}; install or update Rust, name an Oak binary, or use Git alone"
                )
            run_tool("sh", script, version, scratch)
            return scratch / "bin/oak"

        return self._cached(f"oak-{version}", make)

    @cached_property
    def _release(self) -> str:
        if not (release := host_release()):
            raise Refusal(
                "with no container registry, images can be built only on Debian or Ubuntu. Give Docker a "
                "registry, or set TRIALYARD_REGISTRY to a mirror."
            )
        return release

    @cached_property
    def _apt(self) -> list[str]:
        """Options for package lists of our own, which need no root."""
        lists = self._cache / "apt"
        (lists / "partial").mkdir(parents=True, exist_ok=True)
        options = [f"-oDir::State::lists={lists}", f"-oDir::Cache={lists}/cache", "-oDebug::NoLocking=1"]
        subprocess.run(["apt-get", *options, "update"], capture_output=True, check=False)  # one source is enough
        return options

    def _cached(self, name: str, make: Callable[[Path], Path]) -> Path:
        if not (result := self._cache / name).exists():
            self._cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
                made = make(Path(scratch))
                if not result.exists():  # another run may have made it meanwhile
                    made.rename(result)
        return result


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def run_tool(*argv: str | Path, cwd: Path | None = None) -> str:
    """What one of the host's package tools prints."""
    if not shutil.which(argv[0]):
        raise Refusal(f"this needs {argv[0]} on the host; install {'Rust' if argv[0] == 'cargo' else 'it'}")
    done = subprocess.run(
        argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise Refusal(f"`{' '.join(map(str, argv))}` failed:\n{done.stderr.strip()[-2000:]}")
    return done.stdout
