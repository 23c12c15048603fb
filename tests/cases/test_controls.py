"""Each shipped case, from its real releases and in its own image."""

import json

import pytest

from tests.cases.shipped import CASES

# What the bug leaves alone. A base that passed none might only be failing to import.
UNHARMED = {
    "boltons": {"zero_or_one_argument"},
    "django": {"simple_conditions", "unused_annotations"},
    "humanize": {"everyday_inputs", "not_finite"},
    "more": {"defaults_unchanged"},
    "pytest": {"fixtures_are_still_shared"},
    "strsim": {"short_and_empty_inputs", "other_metrics_unchanged"},
    "sympy": {"earlier_results"},
}


@pytest.mark.parametrize("case", CASES)
def test_the_base_fails_where_the_bug_is_and_the_reference_passes(case, arena_with):
    arena = arena_with(case)
    rows = map(json.loads, (arena.case_folder(case) / "controls/rows.jsonl").read_text().splitlines())
    passed = {row["agent"]: {check["name"] for check in row["case"]["checks"] if check["ok"]} for row in rows}
    terms = arena.cases()[case].terms
    assert passed == {"baseline": UNHARMED[case.split("-")[0]], "reference": set(terms.checks)}
    assert terms.form == "protected"
