"""Commands for studies with human participants."""

import click

COMMANDS: tuple[click.Command, ...] = ()
