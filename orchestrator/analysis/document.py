"""A document as plain blocks, and its Markdown form. Text in a block is never markup."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# Control characters, lone surrogates, and the marks that reorder text on screen.
UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
MARKUP = re.compile(r"[\\`*\[\]<>|&~#$!@]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/(?=/)")


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Verbatim:
    text: str


Block = Heading | Table | Verbatim | str


def harmless(text: str) -> str:
    """Shows what a terminal would otherwise obey."""
    return UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def inline(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", harmless(text).replace("\n", " "))


def markdown(blocks: Iterable[Block]) -> str:
    parts: list[str] = []
    for block in blocks:
        match block:
            case Heading(text):
                parts.append(f"{'##' if parts else '#'} {inline(text)}")
            case Table(header, rows):
                lines = [" | ".join(map(inline, row)) for row in (header, ["---"] * len(header), *rows)]
                parts.append("\n".join(f"| {line} |" for line in lines))
            case Verbatim(text):
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
                parts.append(f"{fence}\n{harmless(text).rstrip()}\n{fence}")
            case str():
                parts.append(inline(block))
    return "\n\n".join(parts) + "\n"
