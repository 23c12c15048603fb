import shutil

import pytest

from orchestrator.errors import Refusal
from orchestrator.sandbox import recipes
from orchestrator.sandbox.bootstrap import Bootstrap

COMPILED = recipes.oak("0.109.0", None).args["BINARY"]


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (None, r"needs Rust 1\.100 or later, and this host has no cargo; install"),
        ("1.99.1", r"needs Rust 1\.100 or later, and this host has cargo 1\.99\.1"),
        ("1.100.0", "asked to install$"),
        ("1.101.0-nightly", "asked to install$"),
    ],
)
def test_oak_is_compiled_only_by_a_current_rust(version, message, tmp_path, monkeypatch):
    if version:
        (cargo := tmp_path / "cargo").write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo "cargo {version} (f2d3ce0bd 2026-03-21)" && exit\n'
            'echo "asked to $1" >&2; exit 1\n'
        )
        cargo.chmod(0o755)
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    with pytest.raises(Refusal, match=message):
        COMPILED.bootstrap(Bootstrap(tmp_path / "cache"))


def test_oaks_dockerfile_starts_from_the_image_that_is_pulled_for_it():
    assert f"FROM ${{REGISTRY}}{COMPILED.upstream} " in COMPILED.dockerfile.read_text()
