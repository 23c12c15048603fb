"""Builds recipes on first use: from a registry if one answers, and else from the host's packages."""

import re
import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.errors import EngineError, Refusal
from orchestrator.sandbox import recipes
from orchestrator.sandbox.bootstrap import Bootstrap, host_release
from orchestrator.sandbox.engine import Engine, asking
from orchestrator.sandbox.files import Files, pack
from orchestrator.sandbox.recipes import Base, Recipe

RELEASE_LABEL = "trialyard.release"
Step = Callable[[str], AbstractContextManager[object]]  # shows that something slow is going on


@dataclass(frozen=True)
class BuildOptions:
    cache: Path
    bootstrap: bool = False  # ask no registry
    registry: str = ""  # a prefix for the Debian and Rust images, such as a mirror's address


def our_tags(image: dict[str, Any]) -> list[str]:
    return [tag for tag in image["RepoTags"] or () if tag.startswith(recipes.PREFIX)]


class Images:
    def __init__(self, engine: Engine, options: BuildOptions, step: Step) -> None:
        self._engine, self._options, self._step = engine, options, step
        self._host = Bootstrap(options.cache)
        self._unavailable: dict[str, str] = {}
        self._found: dict[str, dict[str, Any]] = {}

    def for_trials(self, recipe: Recipe) -> str:
        """The id of an image that the policy can hold, built if need be. A user's is checked before we build on it."""
        if theirs := recipes.users_base(recipe):
            self._without_volumes(theirs)
        return str(self._without_volumes(recipe)["Id"])

    def named(self, name: str) -> str:
        """The id of a user's image, pulled if the Engine lacks it."""
        if not self._obtain(name):
            raise Refusal(f"image {name} is not on the Engine ({self._unavailable[name]}); pull or build it")
        return str(self._inspect(name)["Id"])

    def builds_on(self, image: Base, parent: Base) -> bool:
        layers = [self._inspect(self.ensure(each))["RootFS"]["Layers"] for each in (image, parent)]
        return bool(layers[0][: len(layers[1])] == layers[1])

    def ensure(self, recipe: Base) -> str:
        if isinstance(recipe, str):
            return recipe
        if self._inspect(recipe.tag):
            return recipe.tag
        for parent in recipe.args.values():
            self.ensure(parent)
        registry = self._options.registry
        if recipe.bootstrap and self._from_host(recipe):
            with self._step(f"Bootstrapping the {recipe.name} image from this host's packages ({recipe.takes})"):
                made = recipe.bootstrap(self._host)
                if isinstance(made, Path):
                    self._import(recipe.tag, made)
                else:
                    self._build(recipe, recipes.IMAGES / "copy.Dockerfile", made, {})
        else:
            with self._step(f"Building the {recipe.name} image ({recipe.takes})"):
                self._build(recipe, recipe.dockerfile, recipe.files, {**recipe.values, "REGISTRY": registry})
        return recipe.tag

    def remove_all(self) -> list[str]:
        """Newest first, as later images rest on earlier ones."""
        self._found.clear()
        with asking("remove images"):
            found = sorted(self._engine.api.images(f"{recipes.PREFIX}*"), key=lambda image: -image["Created"])
            tags = [tag for image in found for tag in our_tags(image)]
            for tag in tags:
                self._engine.api.remove_image(tag)
        return tags

    def _inspect(self, name: str) -> dict[str, Any]:
        """Empty if the Engine lacks it. A plan names the same few images thousands of times."""
        if not self._found.get(name):
            self._found[name] = self._engine.image(name) or {}
        return self._found[name]

    def _without_volumes(self, base: Base) -> dict[str, Any]:
        image = self._inspect(self.ensure(base))
        if volumes := image.get("Config", {}).get("Volumes"):
            name = base.dockerfile if isinstance(base, Recipe) else (image["RepoTags"] or [base])[0]
            raise Refusal(
                f"{name} declares VOLUME {', '.join(volumes)}, which would give the agent unbounded disk. "
                "Use an image without it; `FROM scratch` and `COPY --from=IMAGE / /` makes one."
            )
        return image

    def _from_host(self, recipe: Recipe) -> bool:
        """The toolbox settles which release all later images come from, as their C libraries and Pythons must agree."""
        upstream, toolbox = f"{self._options.registry}{recipe.upstream}", recipes.toolbox()
        if recipe is toolbox:
            return not self._obtain(upstream)
        labels = self._inspect(self.ensure(toolbox))["Config"].get("Labels") or {}
        release = labels.get(RELEASE_LABEL, recipes.RELEASE)
        if release == host_release():
            return release != recipes.RELEASE or not self._obtain(upstream)
        if release != recipes.RELEASE or not (self._inspect(upstream) or self._obtain(upstream)):
            raise Refusal(
                f"the images on this Engine come from {release}, and neither this host nor a registry has that "
                "release to offer. Run `trialyard clean --images`, and build them anew."
            )
        return False

    def _obtain(self, name: str) -> bool:
        """Whether the Engine has the image, after one try at pulling it."""
        if self._options.bootstrap and name.removeprefix(self._options.registry) in recipes.UPSTREAM:
            return False
        if name not in self._unavailable and not self._inspect(name):
            try:
                self._pull(name)
            except EngineError as error:
                self._unavailable[name] = str(error)
        return name not in self._unavailable

    def _pull(self, name: str) -> None:
        if self._options.bootstrap:
            raise EngineError("bootstrapping asks no registry")
        with self._step(f"Asking a registry for {name}"), asking("pull it"):
            for message in self._engine.api.pull(name, stream=True, decode=True):
                if problem := message.get("errorDetail"):
                    raise EngineError(problem["message"])

    def _import(self, tag: str, root: Path) -> None:
        path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        label = f"LABEL {RELEASE_LABEL}={host_release()}"
        with asking(f"import {tag}"):
            repository, version = tag.split(":")
            reply = self._engine.api.import_image(str(root), repository, version, changes=[path, label])
        if not self._inspect(tag):
            raise EngineError(f"the Docker Engine could not import {root}: {reply}")

    def _build(self, recipe: Recipe, dockerfile: Path, files: Files, args: dict[str, str]) -> None:
        output: deque[str] = deque(maxlen=30)
        with tempfile.TemporaryFile() as context, asking(f"build {dockerfile}"):
            pack({**files, "Dockerfile": dockerfile.read_bytes()}, context)
            for message in self._engine.api.build(
                fileobj=context,
                custom_context=True,
                tag=recipe.tag,
                buildargs=args,
                network_mode=None if recipe.network else "none",
                use_config_proxy=recipe.network,
                rm=True,
                forcerm=True,
                decode=True,
            ):
                output.append(re.sub(r"\x1b\[\d*m", "", message.get("stream", "")))
                if problem := message.get("errorDetail"):
                    raise Refusal(f"building {dockerfile} failed: {problem['message']}\n{''.join(output)[-2000:]}")
