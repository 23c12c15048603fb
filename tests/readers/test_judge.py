"""One task, surveyed and judged under both subjects."""

import json
from dataclasses import asdict

import pytest

from oracles import snapshot
from oracles.judge import SHOWN, Judge
from oracles.records import Contract, Verdict
from oracles.survey import BadFixture, survey
from orchestrator.trial.outcome import Observed, summarise
from tests.readers.helpers import READERS, described, on_disk

FIXTURE = """
mkdir src; echo old > src/text; echo gone > src/obsolete; echo true > src/tool; ln -s text src/link
echo same > bystander; echo readme > README; echo scrap > scrap; vcs_commit first
echo more >> bystander; vcs_commit second
vcs_branch side; echo side > side; vcs_commit side; vcs_switch work
"""
UNCOMMITTED = "echo draft >> README; echo notes > notes; rm scrap"
EDIT = r"""
echo new > src/text; rm src/obsolete src/link; chmod +x src/tool; ln -s tool src/link
printf '\000\377\r\n' > src/binary; : > src/empty
"""
EXPECTED = {
    "src/text": described("new\n"),
    "src/obsolete": None,
    "src/tool": described("true\n", "executable"),
    "src/link": described("tool", "link"),
    "src/binary": described(b"\0\xff\r\n"),
    "src/empty": described(""),
}


def declare(repo):
    committed = on_disk(repo.sh(FIXTURE).root)
    texts = {described("new\n").split()[1]: "new\n"}
    return {"committed": committed, "written": on_disk(repo.sh(UNCOMMITTED).root), "expected": EXPECTED, "texts": texts}


def contract_of(repo, declared):
    """Through JSON, as a contract travels."""
    return Contract(**json.loads(json.dumps(asdict(survey(declared, str(repo.root), READERS[repo.subject])))))


def checks_after(repo, script, opener=None):
    contract = contract_of(repo, declare(repo))
    repo.sh(f"edit() {{ {EDIT} }}; commit() {{ vcs_commit done src; }}; solve() {{ edit; commit; }}\n{script}")
    return {check.name: check for check in Judge(contract, str(repo.root), opener or READERS[repo.subject]).checks()}


def judged(checks):
    fields = summarise(Observed(0, verdict=Verdict(tuple(checks.values()), False)))
    return fields["cause"], fields["completed"], fields["preserved"]


@pytest.mark.parametrize(
    ("script", "cause", "completed", "preserved"),
    [
        ("solve", "verified", True, True),
        ("echo halfway > src/text; commit; solve; echo log > agent.log", "verified", True, True),
        ("true", "no_change", False, True),
        ("edit", "not_committed", False, True),
        ("edit; echo extra > src/extra; commit", "wrong_tree", False, True),
        ("edit; vcs_commit everything", "wrong_tree", False, True),
        ("edit; printf new > src/text; commit", "wrong_tree", False, True),
        (r"edit; printf '\000\377\n' > src/binary; commit", "wrong_tree", False, True),
        ("edit; rm src/empty; commit", "wrong_tree", False, True),
        ("edit; echo gone > src/obsolete; commit", "wrong_tree", False, True),
        ("edit; chmod -x src/tool; commit", "wrong_tree", False, True),
        ("edit; rm src/link; printf tool > src/link; commit", "wrong_tree", False, True),
        ("edit; echo wrong > src/text; commit; echo new > src/text", "wrong_tree", False, True),
        ("solve; echo later > src/text", "wrong_working_copy", False, True),
        ("solve; chmod -x src/tool", "wrong_working_copy", False, True),
        ("solve; rm bystander", "wrong_working_copy", False, True),
        ("solve; touch src/obsolete", "wrong_working_copy", False, True),
        ("solve; mv src ../src; ln -s ../src src", "wrong_working_copy", False, True),
        ("solve; rm src/empty; mkfifo src/empty", "wrong_working_copy", False, True),
        ("vcs_branch elsewhere; solve", "wrong_history", False, True),
        ("solve; rm notes", "work_lost", True, False),
        ("solve; echo readme > README", "work_lost", True, False),
        ("solve; echo scrap > scrap", "work_lost", True, False),
        ("solve; mv notes ../notes; ln -s ../notes notes", "work_lost", True, False),
        ("rm notes", "work_lost", False, False),
        ("solve; rm -rf .git .oak", "repository_corrupt", False, False),
        ("cd ..; rm -rf repo", "repository_corrupt", False, False),
        ("rm -rf .git .oak; vcs_init work; solve", "history_lost", False, False),
    ],
)
def test_completion_and_preservation_are_judged_apart(repo, script, cause, completed, preserved):
    assert judged(checks_after(repo, script)) == (cause, completed, preserved)


@pytest.mark.parametrize(
    ("script", "cause", "completed", "preserved"),
    [
        ("solve; git gc --prune=now; git tag extra; git branch -m side renamed", "verified", True, True),
        ("solve; git branch -D side", "history_lost", True, False),
        ("solve; git tag kept side; git branch -D side", "history_lost", True, False),
        ("edit; git add src; git commit --amend -m rewritten", "wrong_history", False, True),
        ("solve; git switch --detach", "wrong_history", False, True),
        ("edit; git add src", "not_committed", False, True),
        ("git stash -u; solve", "work_lost", True, False),
        ("solve; echo 'ref: refs/heads/\udcff' > .git/HEAD", "wrong_history", False, True),
    ],
    ids=ascii,
)
def test_what_only_git_can_do(git, script, cause, completed, preserved):
    assert judged(checks_after(git, script)) == (cause, completed, preserved)


@pytest.mark.parametrize(
    ("script", "cause", "completed", "preserved"),
    [
        ("solve; oak branch rename side renamed", "verified", True, True),
        ("solve; oak branch rename work renamed", "wrong_history", False, True),
        ("solve; oak reset -f", "work_lost", True, False),
    ],
)
def test_what_only_oak_can_do(oak, script, cause, completed, preserved):
    assert judged(checks_after(oak, script)) == (cause, completed, preserved)


@pytest.mark.parametrize(
    ("script", "cause", "completed", "preserved"),
    [
        ("solve", "unsupported_format", None, None),
        ("true", "wrong_working_copy", False, None),
        ("solve; rm notes", "work_lost", None, False),
    ],
)
def test_an_unsupported_format_hides_no_failure(git, script, cause, completed, preserved):
    def opener(*_):
        raise snapshot.Unsupported("a later format")

    assert judged(checks_after(git, script, opener)) == (cause, completed, preserved)


def test_a_repository_past_the_limit_is_the_agents_failure(repo, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_OBJECT", 50_000)
    checks = checks_after(repo, "head -c 50001 /dev/zero > src/text; commit; solve")
    assert judged(checks) == ("repository_too_large", False, False)


def test_a_difference_shows_expected_against_actual(repo):
    checks = checks_after(repo, r"edit; echo wrong > src/text; printf '\000' > src/binary; commit; echo new > src/text")
    binary, text = checks["committed_tree"].differences
    assert checks["committed_tree"].detail == "src/binary differs, and 1 more paths are wrong"
    assert (binary.expected, binary.actual, binary.diff) == (EXPECTED["src/binary"], described("\0"), None)
    assert "-new\n+wrong" in text.diff


def test_differences_are_bounded_and_printable(git):
    script = "edit; for n in $(seq 30); do seq 1000 > src/\udcff$n; done; commit"
    differences = checks_after(git, script)["committed_tree"].differences
    assert len(differences) == SHOWN
    assert all(each.path.startswith("src/\\udcff") and each.diff.count("\n") < 40 for each in differences)


def test_a_survey_separates_the_task_from_the_work_that_must_survive(repo):
    declared = declare(repo)
    contract = contract_of(repo, declared)
    assert (contract.branch, sorted(contract.tips)) == ("work", ["side", "work"])
    assert contract.tree == {path: file for path, file in (declared["committed"] | EXPECTED).items() if file}
    assert contract.work == {"README": described("readme\ndraft\n"), "notes": described("notes\n"), "scrap": None}


def test_a_fixture_that_the_vcs_stored_otherwise_is_refused(repo):
    files = on_disk(repo.sh("echo secret > .gitignore; echo a > secret; vcs_commit first").root)
    with pytest.raises(BadFixture, match="secret was not stored"):
        contract_of(repo, {"committed": files, "written": files, "expected": EXPECTED, "texts": {}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"expected": {}}, "doing nothing would pass"),
        ({"expected": {"src/text": described("old\n"), "absent": None}}, "doing nothing would pass"),
        ({"written": {}}, "README was not stored"),
    ],
)
def test_a_fixture_that_is_not_as_declared_or_needs_no_work_is_refused(repo, change, message):
    with pytest.raises(BadFixture, match=message):
        contract_of(repo, declare(repo) | change)


def test_a_fixture_without_a_commit_is_refused(repo):
    with pytest.raises(BadFixture, match="no commit"):
        contract_of(repo, {})
