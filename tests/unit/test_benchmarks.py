"""The benchmark of every command keeps up with the commands."""

import sys

import click
import pytest
from click.testing import CliRunner

from benchmarks import commands
from benchmarks.process import run


def test_every_command_has_an_entry_and_a_new_one_is_named(monkeypatch):
    assert commands.untimed() == []
    monkeypatch.setitem(commands.trialyard.commands["arena"].commands, "novel", click.Command("novel"))
    done = CliRunner().invoke(commands.main, ["completion"])
    assert done.exit_code == 1 and "no entry for arena novel;" in done.output


def test_a_process_is_measured_apart_from_its_parent_and_its_exit_code_is_checked():
    small, large = (run([sys.executable, "-S", "-c", f"b'x' * {size} * 10**6"]).megabytes for size in (0, 100))
    assert small < 30 and 100 < large < 130
    with pytest.raises(click.ClickException, match="exited 1, not 0"):
        run(["false"])
