"""Which images there are, and what each is made of. A recipe's tag is a hash of all its inputs."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from images import framing
from oracles import records
from orchestrator.plan.records import digest
from orchestrator.sandbox.bootstrap import RUST_RELEASE, Bootstrap
from orchestrator.sandbox.files import Files, fingerprint, listing

IMAGES = Path(framing.__file__).parent
ORACLES = Path(records.__file__).parent
PREFIX = "trialyard/"  # of all our tags
RELEASE = "bookworm"
UPSTREAM = DEBIAN, RUST = f"debian:{RELEASE}-slim", f"rust:{RUST_RELEASE}-{RELEASE}"
IN_RUNTIME = ("__init__", "builder", "framing", "git_server", "remote_builder", "resolver", "saboteur", "supervisor")


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    dockerfile: Path
    files: Files = field(default_factory=dict)
    args: Mapping[str, "str | Recipe"] = field(default_factory=dict)
    takes: str = "a few seconds"
    upstream: str | None = None  # the image that it needs from a registry
    bootstrap: Callable[[Bootstrap], Path | Files] | None = None  # or else: a root file system, or files
    network: bool = False

    @cached_property
    def values(self) -> dict[str, str]:
        return {name: arg.tag if isinstance(arg, Recipe) else arg for name, arg in self.args.items()}

    @cached_property
    def tag(self) -> str:
        inputs = [self.dockerfile.read_bytes().hex(), fingerprint(self.files), self.values]
        return f"{PREFIX}{self.name}:{digest(inputs)[:16]}"


Base = Recipe | str  # or an image's id


def own(*names: str, prefix: str = "") -> Files:
    return {prefix + name: (IMAGES / name).read_bytes() for name in names}


def system(name: str, packages: str) -> Recipe:
    return Recipe(
        name,
        IMAGES / "registry/base.Dockerfile",
        args={"PACKAGES": packages},
        takes="about a minute",
        upstream=DEBIAN,
        bootstrap=lambda host: host.system(packages),
        network=True,
    )


@cache
def base() -> Recipe:
    return system("base", "patch procps python3")


@cache
def toolbox() -> Recipe:
    """Where the self-contained folders are cut from. No trial runs in it."""
    return system("toolbox", "git patchelf python3")


@cache
def runtime() -> Recipe:
    files = {**own("relocate.py", "bundle.py"), **own(*(f"{name}.py" for name in IN_RUNTIME), prefix="images/")}
    return Recipe("runtime", IMAGES / "runtime.Dockerfile", files, {"TOOLBOX": toolbox()})


def git() -> Recipe:
    return Recipe("git", IMAGES / "git.Dockerfile", own("relocate.py", "gitconfig"), {"TOOLBOX": toolbox()})


def oak(version: str, binary: Path | None) -> Recipe:
    if binary:
        source = Recipe("oak-binary", IMAGES / "copy.Dockerfile", {"files/oak": binary})
    else:
        source = Recipe(
            "oak-binary",
            IMAGES / "registry/oak.Dockerfile",
            own("compile-oak.sh"),
            args={"VERSION": version},
            takes="compiling Oak takes about 10 minutes on two cores, once",
            upstream=RUST,
            bootstrap=lambda host: {"files/oak": host.oak(IMAGES / "compile-oak.sh", version)},
            network=True,
        )
    return Recipe("oak", IMAGES / "oak.Dockerfile", own("relocate.py"), {"TOOLBOX": toolbox(), "BINARY": source})


def wheels(requirements: bytes, options: str = "", takes: str = "a few seconds") -> Recipe:
    return Recipe(
        "wheels",
        IMAGES / "registry/wheels.Dockerfile",
        {"requirements.txt": requirements},
        {"TOOLBOX": toolbox(), "OPTIONS": options},
        takes,
        upstream=DEBIAN,
        bootstrap=lambda host: listing(host.wheels(options.encode() + b" " + requirements), "files/site/"),
        network=True,
    )


def evaluator() -> Recipe:
    libraries = wheels((IMAGES / "evaluator-requirements.txt").read_bytes())
    args = {"TOOLBOX": toolbox(), "RUNTIME": runtime(), "WHEELS": libraries}
    return Recipe(
        "evaluator",
        IMAGES / "evaluator.Dockerfile",
        {**own("bundle.py", "relocate.py"), **listing(ORACLES, "oracles/")},
        args,
    )


def controller_base() -> Recipe:
    """Python and our own dependencies, for compose.yaml to build on where there is no registry."""
    from importlib.metadata import requires

    libraries = wheels("\n".join(line for line in requires("trialyard") or [] if "extra ==" not in line).encode())
    return Recipe("controller-base", IMAGES / "controller-base.Dockerfile", args={"BASE": base(), "WHEELS": libraries})


def custom(dockerfile: Path, on: Base) -> Recipe:
    """A user's Dockerfile, with its folder as the context."""
    takes = f"from {dockerfile}"
    return Recipe("custom", dockerfile, listing(dockerfile.parent), {"BASE": on}, takes, network=True)


def users_base(image: Base | None) -> Base | None:
    """The topmost image or Dockerfile of a user's that it rests on."""
    return users_base(image.args.get("BASE")) if isinstance(image, Recipe) and image.name != "custom" else image


def cli(on: Base, name: str, pins: bytes, with_python: bool, check: list[str]) -> Recipe:
    takes = f"{name} is about 400 MB, and takes a few minutes in all"
    kit = wheels(pins, "--no-deps", takes)
    if with_python:
        args = {"TOOLBOX": toolbox(), "WHEELS": kit}
        kit = Recipe("python-kit", IMAGES / "python-kit.Dockerfile", own("relocate.py"), args, takes)
    return Recipe(name, IMAGES / "cli.Dockerfile", {}, {"BASE": on, "KIT": kit, "CHECK": shlex.join(check)}, takes)


def subject(on: Base, vcs: Recipe) -> Recipe:
    args = {"BASE": on, "RUNTIME": runtime(), "VCS": vcs}
    return Recipe(f"subject-{vcs.name}", IMAGES / "subject.Dockerfile", own("prepare.py"), args)


def agent(on: Base, folder: Path) -> Recipe:
    return Recipe("agent", IMAGES / "agent.Dockerfile", listing(folder, "files/"), {"BASE": on})
