"""The HTML report, as a real browser shows it."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from benchmarks import synthetic
from orchestrator.analysis.document import Bars, Curves, Estimate, Forest, Heading, Table, Verbatim, harmless
from orchestrator.analysis.report_page import report_page
from orchestrator.analysis.webpage import frame, webpage
from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.views import Views
from orchestrator.journal.events import FaultFired
from tests.engine.harness import Yard, shell_agent
from tests.sharing.conftest import command
from tests.unit.analyses import LOST, history_of, planned
from tests.unit.helpers import finished, json_lines, make_plan, ran, retried, started, write_campaign

STORED = Path(__file__).parents[1] / "stored/format-1"
MARKUP = "\"'></pre></td></title></script><script>window.ran=1</script><img src=x onerror=alert(1)>&lt;<u>x</u><!--"
HOSTILE = f"{MARKUP}\x1b[2J\x1b]0;title\x07\x9b31m\rover\u202e\0]]>"


def show(browser, tmp_path, folder, *options, verb="report", **view):
    (page := tmp_path / "page.html").write_bytes(command(verb, "--campaign-dir", folder, "--format", "html", *options))
    browser.open(page, **view)
    return page


def open_trial(browser, trial_id):
    browser.type("#filter", trial_id)
    browser.click(f"#list a[href='#trial={trial_id}']")
    browser.until(f"document.querySelector('dialog[open] h2')?.textContent.includes('{trial_id}:')")
    return dict(zip(browser.texts("dialog summary"), browser.texts("dialog details"), strict=True))


def assert_inert(browser, page):
    assert browser("[window.ran, document.querySelectorAll('img, u').length]") == [None, 0]
    assert (browser.requests(), browser.complaints()) == ([page.as_uri()], [])
    assert not set(browser("document.documentElement.textContent")) & set("\x1b\x07\x9b\r\u202e\0")


@pytest.fixture(scope="module")
def thousand(tmp_path_factory):
    folder = synthetic.write(tmp_path_factory.mktemp("thousand") / "campaign", 1000, 1, "done")
    (page := folder.with_name("page.html")).write_bytes(command("report", "--campaign-dir", folder, "--format", "html"))
    return page, json_lines(folder / "rows.jsonl")


def test_the_first_screen_answers_with_figures_that_the_rows_give(browser, thousand):
    page, rows = thousand
    browser.open(page)
    won = Counter(row["subject"] for row in rows if row["outcome"] == "success")
    assert browser.texts("h1") == ["How does oak compare with git?"]
    answer = " ".join(browser.texts(".answer p"))
    assert f"{(won['oak'] - won['git']) / 5:+.1f} points" in answer and "claim_eligible: false" in answer
    assert browser.texts(".tiles b")[:4] == [
        *(f"{won[subject] / 500:.1%}" for subject in ("git", "oak")),
        "1,000",
        f"${sum(row['usd'] for row in rows):.2f}",
    ]
    assert "scripted replies: 1000" in browser.texts(".notes")[0]
    assert browser("document.querySelector('header').getBoundingClientRect().bottom") <= 800
    assert_inert(browser, page)


def test_a_frozen_analysis_answers_with_its_verdict_and_many_conditions_are_bounded(browser, tmp_path):
    plan = planned(workflows=[f"task{n}" for n in range(70)], repetitions=1)
    history = history_of(plan, lambda trial: LOST if trial.subject == "oak" else {})
    folder = write_campaign(tmp_path / "campaign", plan, history)
    show(browser, tmp_path, folder, "--details", 0)
    assert "oak is less reliable than git" in browser.texts(".answer p")[0]
    assert browser("document.querySelector('#confirmatory-analysis figure').getBoundingClientRect().bottom") <= 800
    assert (
        len(browser.texts("#paired-differences circle")) == 60 and "first 60 of 70" in browser.texts("#outcomes p")[0]
    )
    assert len(browser.texts("#conditions summary")) == 71 and browser.texts(".tiles b")[:3] == ["100%", "0%", "140"]


def test_the_page_holds_every_table_and_sentence_of_the_markdown_report(browser, thousand):
    browser.open(thousand[0])
    shown, campaign = set(browser.texts("p, td, th")), Campaign(thousand[0].with_name("campaign"))
    blocks = list(report_page(Views(campaign).report))
    cells = {cell for block in blocks if isinstance(block, Table) for row in block.rows for cell in row}
    assert cells and cells | {block for block in blocks if isinstance(block, str)} <= shown


def test_plots_are_drawn_where_their_figures_say(browser, thousand):
    page, rows = thousand
    browser.open(page)
    places = """[...document.querySelectorAll('%s')].map(each => each.getBoundingClientRect())
                .map(box => [box.left, box.right])"""
    counts = Counter(row["outcome"] for row in rows if row["subject"] == "git")
    widths = [right - left for left, right in browser(places % "header .bars tr:first-child line")]
    expected = [counts[outcome] / 500 for outcome in ("success", "failure", "timeout", "infrastructure_failure")]
    assert [width / sum(widths) for width in widths] == pytest.approx(expected, abs=0.002)

    plot = "#paired-differences figure:first-of-type"
    ticks, middles = browser.texts(f"{plot} text"), [sum(box) / 2 for box in browser(places % f"{plot} text")]
    slope = (float(ticks[-1]) - float(ticks[0])) / (middles[-1] - middles[0])
    drawn = [float(ticks[0]) + slope * (sum(box) / 2 - middles[0]) for box in browser(places % f"{plot} circle")]
    gains = Counter()
    for row in rows:
        gains[row["workflow"]] += (row["outcome"] == "success") * (2 if row["subject"] == "oak" else -2)
    assert dict(zip(browser.texts(f"{plot} th"), drawn, strict=False)) == pytest.approx(dict(gains), abs=0.3)


def test_a_thousand_trials_can_be_paged_filtered_sorted_and_opened(browser, thousand):
    page, rows = thousand
    browser.open(page)
    browser.click("#next")
    assert browser.texts("#list a") == [row["trial_id"] for row in rows[25:50]]
    browser.click("#list th:nth-child(8) button")
    browser.click("#list th:nth-child(8) button")
    browser.type("#filter", "OAK recovery wrong_tree")
    wanted = [r for r in rows if (r["subject"], r["workflow"], r["cause"]) == ("oak", "recovery", "wrong_tree")]
    assert wanted and browser.texts("#list a") == [
        r["trial_id"] for r in sorted(wanted, key=lambda r: -r["agent_seconds"])
    ]
    for row in (rows[-1], wanted[0]):
        assert f"agent_seconds{row['agent_seconds']}" in open_trial(browser, row["trial_id"])["Row"]
        browser.click("#close")
        browser.until("location.hash == '#trials'")
    assert browser("document.querySelectorAll('*').length") < 10_000
    assert not browser.complaints()


def test_it_fits_a_phone(browser, thousand):
    browser.open(thousand[0], width=390)
    assert browser("document.documentElement.scrollWidth") == 390


def test_a_real_trial_opens_from_a_link_with_its_checks_diff_and_timeline(browser, tmp_path):
    show(browser, tmp_path, STORED, anchor="#trial=74bea339a91f.2")
    browser.until("document.querySelector('dialog').open")
    assert browser.texts("dialog h2") == ["Trial 74bea339a91f.2: failure (no_change)"]
    assert browser.texts("dialog td.failure") == ["no_change", "wrong_working_copy"]
    assert "-2.5" in browser.texts("dialog del") and "+1.10" in browser.texts("dialog ins")
    lines = [line for line in json_lines(STORED / "events.jsonl") if line.get("trial_id") == "74bea339a91f.2"]
    timeline = browser("""[...[...document.querySelectorAll('dialog details')]
        .find(each => each.firstChild.textContent == 'Timeline').querySelectorAll('td:nth-child(2)')]
        .map(cell => cell.textContent)""")
    assert timeline == [line["event"] for line in lines]


def test_a_clis_output_is_shown_as_steps(browser, tmp_path, folder):
    show(browser, tmp_path, folder)
    row = json_lines(folder / "rows.jsonl")[0]
    last = json_lines(folder / "trials" / row["trial_id"] / "stdout")[0]["item"]["command"]
    assert (
        f"[step 10]\n> command_execution: command {last}\n" in open_trial(browser, row["trial_id"])["Standard output"]
    )


def test_a_hostile_transcript_stays_text(browser, tmp_path):
    folder = synthetic.write(tmp_path / "campaign", 40, 0, HOSTILE)
    page = show(browser, tmp_path, folder)
    failed = next(row for row in json_lines(folder / "rows.jsonl") if row["cause"] == "wrong_tree")
    parts = open_trial(browser, failed["trial_id"])
    assert parts["Standard output"] == f"Standard output{harmless(HOSTILE)}"
    assert f"+{harmless(HOSTILE)}" in browser.texts("dialog ins") and MARKUP[:80] in parts["Checks"]
    assert_inert(browser, page)


def test_what_a_real_agent_prints_and_commits_stays_text_in_its_bundle(browser, tmp_path):
    script = 'printf "%s\\033[2J" "$TEXT" | tee $(git ls-files) /dev/stderr; git commit -qam "$TEXT"'
    yard = Yard(tmp_path, [shell_agent("rude", script, env={"TEXT": MARKUP})], parallel=2)
    yard("run", expect=1)
    command("bundle", "--campaign-dir", yard.folder, "--output", tmp_path / "made.zip")
    shutil.unpack_archive(tmp_path / "made.zip", tmp_path / "unpacked")
    command("verify", "--campaign-dir", tmp_path / "unpacked")
    browser.open(page := tmp_path / "unpacked/report/report.html")
    parts = open_trial(browser, browser.texts("#list a")[0])
    assert all(f"{MARKUP}\\x1b[2J" in parts[name] for name in ("Standard output", "Standard error"))
    assert MARKUP in parts["VCS calls"] and MARKUP in "".join(browser.texts("dialog ins"))
    assert_inert(browser, page)


def test_gaps_faults_and_hostile_names_in_a_campaign_that_is_under_way(browser, tmp_path):
    plan = make_plan(workflows=[MARKUP], repetitions=3)
    skipped, struck, lost, *_ = plan.schedule
    plan = plan.model_copy(update={"gaps": {f"{MARKUP}/{skipped.subject}": HOSTILE}})
    fired = FaultFired(trial_id=struck.trial_id, fault="during_transfer", where=HOSTILE, at=1)
    history = [*ran(skipped, "not_applicable", detail=HOSTILE), started(struck), fired, finished(struck, "work_lost")]
    folder = write_campaign(tmp_path / "campaign", plan, [*history, *retried(struck), started(lost)])
    page = show(browser, tmp_path, folder)
    assert browser.texts("#coverage .table td") == [MARKUP, skipped.subject, "3", harmless(HOSTILE)]
    outcomes = ["skipped", "failure", "success", "interrupted", *["unstarted"] * 3]
    assert browser.texts("#list td:nth-child(6)") == outcomes
    assert set(browser.texts("#list td:nth-child(2)")) == {MARKUP}
    assert set(browser.texts("#list td:nth-child(9)")) == {"unknown"}
    assert "1 unresolved" in browser.texts(".tiles")[0] and "1 skipped" in browser.texts(".tiles")[0]
    assert "The schedule is incomplete" in browser.texts(".notes")[0]
    assert f"fault_firedfault during_transfer, where {MARKUP}" in open_trial(browser, struck.trial_id)["Timeline"]
    assert_inert(browser, page)


def test_past_the_bound_each_kind_of_failure_comes_first(browser, tmp_path):
    plan = make_plan(repetitions=3)
    causes = ["verified", "wrong_tree", "wrong_tree", "wrong_tree", "agent_timeout", "verified"]
    history = [event for trial, cause in zip(plan.schedule, causes, strict=True) for event in ran(trial, cause)]
    show(browser, tmp_path, write_campaign(tmp_path / "campaign", plan, history), "--details", 2)
    assert browser.texts("#list tr:has(a) td:nth-child(7)") == ["wrong_tree", "agent_timeout"]
    assert len(browser.texts("#list tbody tr")) == 6 and "evidence of 2 of the 6" in browser.texts("#trials p")[0]


@pytest.mark.parametrize("verb", ["status", "report"])
@pytest.mark.parametrize("subjects", [["git"], ["git", "oak"]])
def test_a_campaign_that_has_not_begun(browser, tmp_path, monkeypatch, verb, subjects):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    page = show(browser, tmp_path, write_campaign(tmp_path / "campaign", make_plan(subjects=subjects)), verb=verb)
    assert f"unstarted{len(subjects)}" in browser.texts(".table tr")
    assert_inert(browser, page)


def test_text_stays_text_in_every_kind_of_block(browser, tmp_path):
    blocks = [
        Heading(HOSTILE),
        HOSTILE,
        Table([HOSTILE], [[HOSTILE]]),
        Verbatim(HOSTILE),
        Verbatim(HOSTILE, diff=True),
        Bars(HOSTILE, [(HOSTILE, {HOSTILE: 1})]),
        Forest(HOSTILE, HOSTILE, [Estimate(HOSTILE, 1, (0, 2), HOSTILE, HOSTILE)]),
        Curves(HOSTILE, HOSTILE, HOSTILE, {HOSTILE: [(1, 1), (2, 3)]}),
    ]
    (page := tmp_path / "page.html").write_text(webpage(blocks))
    browser.open(page)
    assert browser.texts("main")[0].count(harmless(HOSTILE)) == 20 and browser("document.title") == harmless(HOSTILE)
    assert_inert(browser, page)


def test_markup_that_did_get_in_could_run_nothing_and_fetch_nothing(browser, tmp_path):
    (tmp_path / "canary.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    body = '<script>window.ran=1</script><img src="canary.svg" onload="window.ran=2" onerror="window.ran=3">'
    (page := tmp_path / "page.html").write_text(frame("", body, "window.ours = 1"))
    browser.open(page)
    assert browser("[window.ours, window.ran, document.images[0].naturalWidth]") == [1, None, 0]
    assert "Content Security Policy" in json.dumps(browser.complaints())
