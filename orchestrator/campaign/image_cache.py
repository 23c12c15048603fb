"""The images that a manifest needs, as one file with a key, for a CI service's cache."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

from orchestrator.campaign.freeze import trial_images
from orchestrator.campaign.gate import require_no_keys
from orchestrator.campaign.host import Host
from orchestrator.campaign.locks import measurement_lock
from orchestrator.campaign.sources import Sources
from orchestrator.campaign.trial_images import TrialImages
from orchestrator.plan.records import digest
from orchestrator.sandbox import image_archive
from orchestrator.sandbox.images import Images
from orchestrator.sandbox.recipes import Base, Recipe


class Survey(Images):
    """Notes the recipes that planning asks for, and builds none."""

    def __init__(self, sources: Sources, host: Host) -> None:
        super().__init__(host.engine, host.options, host.step)
        self.recipes: dict[str, Recipe] = {}
        images = TrialImages(sources, self)
        images.evaluator()
        trial_images(sources, images)
        for task, subject in product(sources.tasks.values(), sources.manifest.subjects):
            images.fixture(task, subject)

    def for_trials(self, recipe: Recipe) -> str:
        return self.recipes.setdefault(recipe.tag, recipe).tag

    def builds_on(self, image: Base, parent: Base) -> bool:
        return True


def with_parents(recipes: Iterable[Base]) -> Iterator[str]:
    for recipe in recipes:
        if isinstance(recipe, Recipe):
            yield recipe.tag
            yield from with_parents(recipe.args.values())


def cache_key(sources: Sources, host: Host) -> str:
    return f"trialyard-images-{host.engine.facts['Architecture']}-{digest(sorted(Survey(sources, host).recipes))[:24]}"


def save_images(sources: Sources, host: Host, path: Path) -> list[str]:
    """With the images that they were made from, so that after a small change Oak is not compiled again."""
    require_no_keys(sources, host)
    with measurement_lock(host.engine.lock_path, False, host.step):
        recipes = Survey(sources, host).recipes.values()
        for recipe in recipes:
            host.images.for_trials(recipe)
        tags = [tag for tag in set(with_parents(recipes)) if host.engine.image(tag)]
        with host.step(f"Saving {len(tags)} images"):
            return image_archive.save(host.engine, tags, path)


def load_images(host: Host, path: Path) -> list[str]:
    with measurement_lock(host.engine.lock_path, False, host.step), host.step("Loading images"):
        return image_archive.load(host.engine, path)
