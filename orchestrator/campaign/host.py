"""What a command has to work with. The Engine is reached only when something needs it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.images import BuildOptions, Images, Step


@dataclass(frozen=True)
class Host:
    environment: Mapping[str, str]  # read for the Engine's address; none of it enters a container
    options: BuildOptions
    step: Step

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.environment)

    @cached_property
    def images(self) -> Images:
        return Images(self.engine, self.options, self.step)
