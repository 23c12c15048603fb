"""A task's image from a list of packages, which unlike a Dockerfile's RUN needs no network in the Engine."""

import re
from collections.abc import Sequence

from orchestrator.errors import Refusal
from orchestrator.sandbox import recipes
from orchestrator.sandbox.recipes import Recipe

PACKAGE = r"[a-z0-9][a-z0-9+.-]+"
REQUIREMENT = r"[A-Za-z0-9][\w.-]*(\[[\w.,-]+\])?([<>=!~]=?[\w.*+!-]+(,[<>=!~]=?[\w.*+!-]+)*)?"


def environment(packages: Sequence[str], requirements: Sequence[str]) -> Recipe:
    """The default base, plus Debian packages and wheels for its Python."""
    requirements = ["".join(requirement.split()) for requirement in requirements]
    check(packages, PACKAGE, "a Debian package's name")
    check(requirements, REQUIREMENT, "a requirement such as mpmath==1.3.0")
    image = recipes.base()
    if packages:
        image = recipes.system("system", " ".join(sorted({*image.values["PACKAGES"].split(), *packages})))
    if requirements:
        wheels = recipes.wheels("\n".join(sorted(requirements)).encode())
        image = Recipe("libraries", recipes.IMAGES / "libraries.Dockerfile", args={"BASE": image, "WHEELS": wheels})
    return image


def check(entries: Sequence[str], pattern: str, meaning: str) -> None:
    for entry in entries:
        if not re.fullmatch(pattern, entry, re.ASCII):
            raise Refusal(f"{entry!r} is not {meaning}; correct it, or name a Dockerfile or an image instead")
