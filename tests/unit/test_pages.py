"""What an agent wrote stays text, wherever it is shown."""

import unicodedata

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from oracles.records import Check, Difference, Omissions, Verdict
from orchestrator.analysis.document import Heading, Table, Verbatim, harmless, markdown
from orchestrator.analysis.report import report
from orchestrator.analysis.report_page import report_page
from orchestrator.analysis.status import summarise
from orchestrator.analysis.trial_page import Evidence, Timeline, trial_page
from orchestrator.cli.printing import terminal
from tests.unit.helpers import fold, make_plan, ran

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = [
    "\x1b[2J\x1b]0;title\x07\x9b31m",
    "fine\rforged\b\b",
    "\u202egnp.exe\u2066",
    "<script>alert(1)</script><img src=x>",
    "[link](target) ![image](target) <scheme:target>",
    "a | b \\| c \\",
    "```\n# heading\n````\n~~~",
    "`code` *em* _em_ __strong__ ~~gone~~ &lt; &#27;",
    "x\n\n| verified | 9/9 |\n- item\n===",
]
TEXTS = st.lists(st.sampled_from([*HOSTILE, *"\\`*_[]()<>|&~#!\n a1é\0\udcff"]), max_size=8).map("".join)


def structure(text):
    tokens = PARSER.parse(text)
    return [token.type for token in tokens], {child.type for token in tokens for child in token.children or ()}


def obeyed(text):
    """Characters that a terminal acts on."""
    reordering = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    return {
        c for c in text if unicodedata.category(c) in ("Cc", "Cs") or unicodedata.bidirectional(c) in reordering
    } - {"\n", "\t"}


def pages(text):
    plan = make_plan(workflows=[f"w{text}"], agents=[{"kind": "command", "command": ["true"], "model": text}])
    state = fold(plan, ran(plan.schedule[0], "wrong_tree", detail=text))
    verdict = Verdict(
        (Check("tree", "completion", "wrong_tree", text, (Difference(text, None, "file 0", text),)),), False
    )
    attempt = state.attempts[plan.schedule[0].trial_id]
    evidence = Evidence({"stdout": text, "stderr": text * 2000}, verdict, Omissions(1, (text,)))
    return [
        *report_page(report(state, summarise(state, ""))),
        *trial_page(attempt, False, "command", evidence, Timeline([{"at": 1, "event": "fault_fired", "where": text}])),
    ]


@given(TEXTS)
def test_a_markdown_parser_reads_back_the_text_and_no_markup(text):
    text = f"x{text}x"
    tokens = PARSER.parse(markdown([Heading(text), Table([text], [[text]]), text, Verbatim(text)]))
    inlines = [[(child.type, child.content) for child in token.children] for token in tokens if token.children]
    assert inlines == [[("text", harmless(text).replace("\n", " "))]] * 4
    assert [token.content for token in tokens if token.type == "fence"] == [harmless(text) + "\n"]


@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_hostile_text_leaves_a_pages_markdown_structure_alone(text):
    assert structure(markdown(pages(text))) == structure(markdown(pages("plain")))
    assert not obeyed(markdown(pages(text)))


@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_hostile_text_is_shown_and_not_obeyed_by_a_terminal(text):
    shown = "\n".join(terminal([*pages(text), text]))
    for style in (click.style("|", bold=True), click.style("|", dim=True)):
        for code in style.split("|"):
            shown = shown.replace(code, "")
    assert not obeyed(shown)
    assert harmless(text).split("\n")[0] in shown


def test_output_cannot_pass_for_a_line_of_the_page():
    cells, output = terminal([Table(["a"], [["1\nverified 9/9"]]), Verbatim("one\n\nverified 9/9")])
    assert len(cells.splitlines()) == 2
    assert output.splitlines() == ["  | one", "  | ", "  | verified 9/9"]


def test_controls_are_spelled_out_and_other_text_is_untouched():
    assert harmless("\x1b[1m\udcff\u202e é 日本\t\n") == "\\x1b[1m\\udcff\\u202e é 日本\t\n"
