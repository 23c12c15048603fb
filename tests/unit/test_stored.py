"""Campaigns that earlier releases wrote open whole. Those in tests/stored are never edited."""

import json
from pathlib import Path

from orchestrator.analysis.document import markdown
from orchestrator.analysis.report import report
from orchestrator.analysis.report_page import report_page
from orchestrator.campaign.bundle import verify_folder
from orchestrator.campaign.evidence import read_evidence
from orchestrator.campaign.folder import Campaign
from tests.unit.helpers import json_lines

FORMAT_1 = Path(__file__).parents[1] / "stored/format-1"


def test_format_1():
    campaign = Campaign(FORMAT_1)
    status = campaign.status()
    assert (status.counts["success"], status.all_attempts["failure"], status.regraded) == (1, 2, 3)
    assert (status.spending.requests, status.spending.measured_tokens, status.spending.measured_usd) == (
        3,
        228,
        0.00614,
    )
    for stored, row in zip(json_lines(FORMAT_1 / "rows.jsonl"), campaign.state.rows, strict=True):
        assert stored.items() <= json.loads(row.model_dump_json()).items()
        assert read_evidence(campaign, campaign.find(row.trial_id)).verdict.checks
        assert b"./repo/VERSION" in b"".join(map(campaign.blobs.get, campaign.blobs.state(row.state).parts))
    assert "1 of 2 started trials verified" in markdown(report_page(report(campaign.state, status)))


def test_format_1_with_a_server():
    campaign = Campaign(FORMAT_1.with_name("format-1-server"))
    summary = report(campaign.state, campaign.status())
    assert (summary.counts["success"], summary.counts["skipped"], summary.regraded) == (1, 1, 1)
    assert [(each.fired, each.survived) for each in summary.resilience] == [(1, 1)] and len(summary.coverage_gaps) == 1
    for stored, row in zip(json_lines(campaign.folder / "rows.jsonl"), campaign.state.rows, strict=True):
        assert stored.items() <= json.loads(row.model_dump_json()).items()
    final = campaign.blobs.state(row.state)
    assert set(final.others) == {"server", "recipient"} and final.witnessed.served
    assert b"./store/team" in b"".join(map(campaign.blobs.get, campaign.blobs.state(final.others["server"]).parts))


def test_format_1_with_an_analysis_a_recovery_and_a_seal():
    campaign = Campaign(folder := FORMAT_1.with_name("format-1-recovered"))
    summary = report(campaign.state, status := campaign.status())
    assert (status.counts["success"], status.counts["interrupted"], status.all_attempts["success"]) == (3, 1, 4)
    assert (len(status.recoveries), status.regraded, status.spending.measured_tokens) == (1, 8, 472)
    assert [question.findings[0].verdict for question in summary.confirmation.questions] == ["inconclusive"] * 2
    assert {row.subject for row in campaign.state.rows if row.cause == "verified"} == {"git", "oak"}
    verified = verify_folder(folder, None, [])
    assert (verified.problems, verified.sealed_records) == ([], campaign.journal.records)
