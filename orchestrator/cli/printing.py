"""Results, on standard output."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator

import click

from orchestrator.analysis.document import Block, Heading, Table, Verbatim, as_json, harmless, markdown, plotless


def emit(form: str, data: object, page: Iterable[Block]) -> None:
    if form == "json":
        click.echo(as_json(data))
    elif form == "markdown":
        click.echo(markdown(page), nl=False)
    elif form == "html":
        from orchestrator.analysis.webpage import webpage

        click.echo(webpage(page).encode(), nl=False)
    else:
        click.echo("\n\n".join(terminal(page)))


def terminal(page: Iterable[Block]) -> Iterator[str]:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else 110
    for block in plotless(page):
        match block:
            case Heading(text):
                yield click.style(harmless(text), bold=True)
            case Table(header, rows):
                cells = [[harmless(cell).replace("\n", "\\n") for cell in row] for row in (header, *rows)]
                widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
                top, *body = ("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
                yield "\n".join([click.style(top, dim=True), *body])
            case Verbatim(text):
                yield textwrap.indent(harmless(text).rstrip(), "  | ", lambda _: True)
            case str():
                yield textwrap.fill(harmless(block), width)
