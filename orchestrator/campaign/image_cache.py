"""The images that a manifest or an arena needs: built ahead of use, or as one file with a key for CI's cache."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

from orchestrator.campaign.gate import require_no_keys
from orchestrator.campaign.host import Host
from orchestrator.campaign.locks import measurement_lock
from orchestrator.campaign.sources import Sources
from orchestrator.campaign.trial_images import TrialImages
from orchestrator.errors import Refusal
from orchestrator.plan.records import digest
from orchestrator.sandbox import image_archive, transfer
from orchestrator.sandbox.images import Images, our_tags
from orchestrator.sandbox.recipes import Base, Recipe, controller_base


class Survey(Images):
    """Notes the recipes that planning asks for, and builds none."""

    def __init__(self, sources: Sources, host: Host) -> None:
        super().__init__(host.engine, host.options, host.step)
        self.recipes: dict[str, Recipe] = {}
        self.cases = {task.case.image: name for name, task in sources.tasks.items() if task.case}  # by image id
        images = TrialImages(sources, self)
        images.evaluator()
        images.trials()
        for task, subject in product(sources.tasks.values(), sources.manifest.subjects):
            images.fixture(task, subject)

    def for_trials(self, recipe: Recipe) -> str:
        return self.recipes.setdefault(recipe.tag, recipe).tag

    def named(self, name: str) -> str:
        """A case's image has a known id, so the key can be had before the image is loaded."""
        return name if name in self.cases else super().named(name)

    def builds_on(self, image: Base, parent: Base) -> bool:
        return True


def with_parents(recipes: Iterable[Base]) -> Iterator[str]:
    for recipe in recipes:
        if isinstance(recipe, Recipe):
            yield recipe.tag
            yield from with_parents(recipe.args.values())


def build_images(sources: Sources, host: Host) -> list[str]:
    require_no_keys(sources, host)
    images = TrialImages(sources, host.images)
    with measurement_lock(host.engine.lock_path, False, host.step):
        return [images.evaluator(), *dict.fromkeys(images.trials().values())]


def build_controller_base(host: Host) -> str:
    with measurement_lock(host.engine.lock_path, False, host.step):
        return host.images.ensure(controller_base())


def cache_key(sources: Sources, host: Host) -> str:
    return f"trialyard-images-{host.engine.facts['Architecture']}-{digest(sorted(Survey(sources, host).recipes))[:24]}"


def gather(sources: Sources, host: Host) -> set[str]:
    """With the images that they were made from, so that after a small change Oak is not compiled again."""
    survey, names = Survey(sources, host), set()
    for image, case in survey.cases.items():
        if not (found := host.engine.image(image)):
            raise Refusal(f"the image of {case} is not on this Engine; save it from the one that admitted the case")
        names.update(our_tags(found) or [image])
    for recipe in survey.recipes.values():
        host.images.for_trials(recipe)
    return names | set(filter(host.engine.image, set(with_parents(survey.recipes.values()))))


def save_images(sources: Sources, host: Host, path: Path) -> list[str]:
    require_no_keys(sources, host)
    with measurement_lock(host.engine.lock_path, False, host.step), image_archive.drafting(path) as draft:
        images = gather(sources, host)
        with host.step(f"Saving {len(images)} images"):
            transfer.save(host.engine, images, draft)
            return image_archive.tags_in(draft)


def load_images(host: Host, path: Path) -> list[str]:
    with measurement_lock(host.engine.lock_path, False, host.step), host.step("Loading images"):
        return image_archive.load(host.engine, path)
