"""What the HTML report says, and what it keeps to itself."""

from orchestrator.analysis.report_webpage import pieces
from orchestrator.campaign.folder import EVENTS
from tests.sharing.conftest import command
from tests.unit.helpers import make_plan, ran, write_campaign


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
