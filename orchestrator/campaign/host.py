"""What a command has to work with. The Engine is reached only when something needs it."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.images import BuildOptions, Images, Step


@dataclass(frozen=True, repr=False)
class Host:
    environment: MutableMapping[str, str]  # read for the Engine's address and for keys; none of it enters a container
    options: BuildOptions
    step: Step
    _secrets: dict[str, str] = field(default_factory=dict)

    def take_secret(self, name: str) -> str:
        """Moves it out of the environment, so that no program that we start inherits it. Empty if it is unset."""
        if name in self.environment:
            self._secrets[name] = self.environment.pop(name).strip()
        return self._secrets.get(name, "")

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.environment)

    @cached_property
    def images(self) -> Images:
        return Images(self.engine, self.options, self.step)
