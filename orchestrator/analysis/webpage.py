"""A document as one HTML file. Its policy lets it fetch nothing, and run no script but its own."""

from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from importlib.resources import files

from orchestrator.analysis import plots
from orchestrator.analysis.document import Bars, Block, Curves, Forest, Heading, Table, Verbatim, escaped

DIFF_LINES = {"+": "ins", "-": "del"}


def asset(name: str) -> str:
    return files("orchestrator.analysis").joinpath(name).read_text("utf-8")


def element(block: Block, level: int = 2) -> str:
    match block:
        case Heading(text):
            return f"<h{level}>{escaped(text)}</h{level}>"
        case Table(header, rows):
            top = "".join(f"<th>{escaped(cell)}" for cell in header)
            body = "".join("<tr><td>" + "<td>".join(map(escaped, row)) for row in rows)
            return f'<div class="table"><table><thead><tr>{top}<tbody>{body}</table></div>'
        case Verbatim(text, diff):
            text = escaped(text).rstrip()
            if diff:
                lines = ((DIFF_LINES.get(line[:1]), line) for line in text.split("\n"))
                text = "\n".join(f"<{tag}>{line}</{tag}>" if tag else line for tag, line in lines)
            return f"<pre>\n{text}</pre>"
        case Bars():
            return plots.bars(block)
        case Forest():
            return plots.forest(block)
        case Curves():
            return plots.curves(block)
        case str():
            return f"<p>{escaped(block)}</p>"


def fragment(blocks: Iterable[Block], level: int = 2) -> str:
    return "\n".join(element(block, level) for block in blocks)


def sections(blocks: Iterable[Block]) -> list[tuple[str, list[Block]]]:
    """Of blocks that begin with a heading."""
    found: list[tuple[str, list[Block]]] = []
    for block in blocks:
        if isinstance(block, Heading):
            found.append((block.text, []))
        else:
            found[-1][1].append(block)
    return found


def folded(title: str, blocks: Iterable[Block], shown: bool = False) -> str:
    return f"<details{' open' * shown}><summary>{escaped(title)}</summary>{fragment(blocks, 3)}</details>"


def frame(title: str, body: str, script: str = "") -> str:
    def allowed(source: str) -> str:
        return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"

    style = asset("page.css")
    policy = f"default-src 'none'; base-uri 'none'; form-action 'none'; style-src {allowed(style)}"
    if script:
        policy, script = f"{policy}; script-src {allowed(script)}", f"<script>{script}</script>\n"
    return (
        f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escaped(title)}</title>\n<style>{style}</style>\n<main>\n{body}\n</main>\n{script}</html>\n"
    )


def webpage(page: Iterable[Block]) -> str:
    first, *rest = page
    return frame(first.text if isinstance(first, Heading) else "Trialyard", element(first, 1) + fragment(rest))
