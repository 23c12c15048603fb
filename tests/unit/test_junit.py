"""A CI service sees every scheduled trial, and green only for one that was verified."""

from xml.etree.ElementTree import fromstring

from orchestrator.analysis.junit import junit
from tests.unit.helpers import fold, make_plan, ran, retried
from tests.unit.test_pages import HOSTILE

MARKS = {
    "verified": [],
    "wrong_tree": ["failure"],
    "agent_timeout": ["failure"],
    "engine_error": ["error"],
    "operator_stop": ["error"],
    "unfinished": ["error"],
    "unstarted": ["error"],
    "not_applicable": ["skipped"],
}


def test_each_outcome_has_its_mark():
    plan = make_plan(repetitions=4)
    causes = dict(zip((trial.trial_id for trial in plan.schedule), MARKS, strict=True))
    root = fromstring(junit(fold(plan, [e for t in plan.schedule for e in ran(t, causes[t.trial_id])]), False))
    cases = list(root.iter("testcase"))
    assert {causes[case[-1].text[6:18]]: [mark.tag for mark in case[:-1]] for case in cases} == MARKS
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["8", "2", "4", "1"]
    assert [(suite.get("name"), suite.get("tests")) for suite in root] == [("git.mock", "4"), ("oak.mock", "4")]
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == 8
    assert not any("time" in case.attrib for case in cases)


def test_a_retry_is_listed_and_does_not_hide_a_failure():
    plan = make_plan(subjects=["git"])
    (trial,) = plan.schedule
    state = fold(plan, [*ran(trial, "wrong_tree", trial_seconds=1.5), *retried(trial)])
    (case,) = fromstring(junit(state, False)).iter("testcase")
    assert (case.get("time"), case.find("failure").get("message")) == ("1.500", "wrong_tree")
    assert case.find("system-out").text == f"trial {trial.trial_id}: failure\ntrial {trial.trial_id}.2: success"


def test_text_stays_text():
    plan, detail = make_plan(subjects=["git"]), "".join(HOSTILE) + "]]></failure>\0\uffff é"
    (case,) = fromstring(junit(fold(plan, ran(plan.schedule[0], "wrong_tree", detail=detail)), False)).iter("testcase")
    assert [mark.tag for mark in case] == ["failure", "system-out"]
    assert case[0].text.endswith("]]></failure>\\x00\\uffff é")
