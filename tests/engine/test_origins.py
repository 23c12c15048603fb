"""Images from two releases of Debian or Ubuntu are never mixed."""

import pytest

from orchestrator.errors import Refusal
from orchestrator.sandbox import images, recipes


def test_a_host_of_another_release_adds_nothing_to_existing_images(host, monkeypatch):
    host.images.ensure(recipes.toolbox())
    monkeypatch.setattr(images, "host_release", lambda: "another")
    with pytest.raises(Refusal, match="clean --images"):
        host.images.ensure(recipes.wheels(b"six==1.16.0"))
