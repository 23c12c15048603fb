import shutil

import pytest
from click.testing import CliRunner

from benchmarks import synthetic
from orchestrator.cli import reading, sharing
from tests.sharing.browser import Browser

COMMANDS = {command.name: command for command in (*reading.COMMANDS, *sharing.COMMANDS)}


def command(name, *args, expect=0):
    """In this process, which saves starting Python. A Refusal is raised, and not printed."""
    done = CliRunner().invoke(COMMANDS[name], list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return done.stdout_bytes


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    running = Browser(tmp_path_factory.mktemp("browser"))
    yield running
    running.close()


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    return synthetic.write(tmp_path_factory.mktemp("original") / "campaign", 12, 2)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "campaign")
