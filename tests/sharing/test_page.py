"""What the HTML report says, and what it keeps to itself."""

import re
from pathlib import Path

from orchestrator.analysis.explorer import pieces
from orchestrator.campaign.folder import EVENTS
from orchestrator.journal.events import FaultFired
from tests.sharing.conftest import command
from tests.unit.helpers import finished, json_lines, make_plan, ran, started, write_campaign


def text_of(folder):
    return "".join(pieces(command("report", "--campaign-dir", folder, "--format", "html").decode()))


def test_the_page_does_not_name_the_host(tmp_path):
    plan = make_plan()
    text = text_of(write_campaign(tmp_path, plan, ran(plan.schedule[0], host="my-laptop", agent_version="v1.2.3")))
    assert "v1.2.3" in text and "my-laptop" not in text


def test_spending_is_a_lower_bound_if_the_journal_lost_a_trial(folder):
    assert "at least $" not in text_of(folder)
    (folder / EVENTS).write_bytes(b"".join((folder / EVENTS).read_bytes().splitlines(keepends=True)[:-11]))
    assert "at least $" in text_of(folder)


def test_show_says_where_each_fault_struck():
    folder = Path(__file__).parents[1] / "stored/format-1-server"
    faults = [record for record in json_lines(folder / EVENTS) if record["event"] == "fault_fired"]
    shown = command("show", "--campaign-dir", folder, faults[0]["trial_id"]).decode()
    assert all(fault["where"] in shown for fault in faults)


def test_a_long_timeline_keeps_both_its_ends(tmp_path):
    plan = make_plan()
    trial, other = plan.schedule
    struck = [FaultFired(trial_id=trial.trial_id, fault="repeated", where=f"place {n}.", at=1) for n in range(1, 250)]
    write_campaign(tmp_path, plan, [started(trial), *ran(other), *struck, finished(trial)])
    for text in (text_of(tmp_path), command("show", "--campaign-dir", tmp_path, trial.trial_id).decode()):
        places = [int(n) for n in re.findall(r"place (\d+)\.", text)]
        assert places == [*range(1, 100), *range(151, 250)] and "[51 more are in events.jsonl]" in text


def test_show_gives_each_nested_field_a_line(folder):
    row = json_lines(folder / "rows.jsonl")[0]
    shown = command("show", "--campaign-dir", folder, row["trial_id"], "--format", "markdown").decode()
    assert f"| metering.observed.input | {row['metering']['observed']['input']} |" in shown
    assert "| metering.resolved_models.made-up |" in shown and "| live | false |" in shown
    assert "None" not in shown
