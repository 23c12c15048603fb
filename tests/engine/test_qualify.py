"""`trialyard qualify` and `new-task`. A sample of the catalog's matrix runs here; `trialyard qualify` runs it all."""

import json
from collections import defaultdict
from dataclasses import replace

import pytest

from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.locks import campaign_lock, measurement_lock
from orchestrator.checks import qualify, units
from orchestrator.checks.controls import CONTROLS
from tests.engine.harness import Yard, trialyard
from tests.readers.tasks import write_task

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent"}


def qualified(*args, **options):
    return json.loads(trialyard("qualify", *args, "--format", "json", **options).stdout)


@pytest.fixture
def few_controls(monkeypatch, host, tmp_path):
    """A host with an empty cache, on which a qualification is a few trials."""
    monkeypatch.setattr(units, "CONTROLS", {name: CONTROLS[name] for name in ("reference", "baseline", "no_checks")})
    return replace(host, options=replace(host.options, cache=tmp_path / "cache"))


def test_the_bug_fix_holds_and_each_control_takes_both_paths():
    result, paths = qualified("--workflow", "bugfix_test_loop", "--no-cache"), defaultdict(set)
    for cell in result["cells"]:
        assert cell["cause"] == cell["expected"] and not cell["cached"]
        paths[cell["control"]].add(cell["path"])
    assert result["held"] and list(paths) == list(CONTROLS)
    assert [name for name, taken in paths.items() if taken != {"mock", "command"}] == [
        "wrong_link_target",
        "extra_commits",
        "squashed_merge",
        "hedged_answer",
    ]


def test_a_new_task_qualifies_as_it_is_and_the_result_serves_its_campaign(tmp_path):
    task = tmp_path / "my tasks/release"
    assert "qualify --workflow './my tasks/release'" in trialyard("new-task", "my tasks/release", cwd=tmp_path).stdout
    first = qualified("--workflow", "./my tasks/release", "--subject", "oak", "--no-cache", cwd=tmp_path)
    assert first["held"] and first["counts"]["held"] == 40

    for path in task.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    yard = Yard(tmp_path / "yard", workflows=[str(task)], subjects=["oak"])
    before = yard.contents()
    again = qualified("--campaign-dir", yard.folder, env=NO_ENGINE)
    assert again["digest"] == first["digest"] and all(cell["cached"] for cell in again["cells"])
    assert "Docker" in yard("qualify", "--no-cache", env=NO_ENGINE, expect=2).stderr
    assert yard.contents() == before
    assert "wrong_link_target" in trialyard("qualify", "--manifest", yard.manifest).stdout


BAD = {
    "the reference fails": (
        'repo.write("a", "1"); repo.commit("x"); repo.expect("a", "2")',
        "printf 3 >a; vcs_commit x",
        {("reference", 0, "false_fail"), ("reference", 1, "false_fail")},
    ),
    "it fails in one variant": (
        'repo.write("a", "1"); repo.commit("x"); repo.expect("a", str(rng.random() < 0.5))',
        "printf True >a; vcs_commit x",
        {("reference", 1, "false_fail")},
    ),
    "the test believes an exit code": (
        """repo.write("sum.py", "def add(a, b): return a - b"); repo.commit("x"); repo.allow("sum.py")
hidden = {"t.py": "from sum import add; assert add(1, 1) == 2"}
repo.expect_output("python3 t.py && cat", {"first": "first", "second": "second"}, hidden)""",
        "echo 'from operator import add' >sum.py; vcs_commit x",
        {("no_checks", 0, "false_pass")},
    ),
    "the baseline passes": (
        'repo.write("a", "cat"); repo.commit("x"); repo.allow("a"); repo.expect_output("sh a", {"7": "7", "8": "8"})',
        "echo 'cat -' >a; vcs_commit x",
        {("baseline", 0, "false_pass"), ("baseline", 1, "false_pass")},
    ),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_task_does_not_qualify_and_is_not_cached(tmp_path, few_controls, fault):
    body, solution, problems = BAD[fault]
    yard = Yard(tmp_path / "yard", workflows=[str(write_task(tmp_path / "bad", body, solution))], variants=2)
    result = qualify.qualify_campaign(Campaign(yard.folder), few_controls)
    assert {(c.control, c.variant, c.result) for c in result.cells if c.result not in qualify.FINE} == problems
    assert not result.held and result.problems
    assert len(list(few_controls.options.cache.glob("qualified/*"))) == 2 - len(problems)


def test_a_reference_that_passes_one_run_of_two_exits_1(tmp_path):
    body = 'repo.write("a", "1"); repo.commit("x"); repo.expect("a", "2")'
    task = write_task(tmp_path / "flaky", body, '[ "$0" = mock ]; printf 2 >a; vcs_commit x')
    page = trialyard("qualify", "--workflow", task, "--subject", "git", expect=1).stdout
    assert "reference through command: false fail" in page and "reference through mock" not in page
    assert "wrong_mode through command: inconclusive" in page


def test_a_solution_that_always_fails_is_shown_with_its_difference_and_nothing_is_built_on_it(tmp_path):
    body = r'repo.write("a", "old\n"); repo.commit("x"); repo.expect("a", "right\n")'
    task = write_task(tmp_path / "task", body, "echo wrong >a; vcs_commit x")
    analysis = {"scope": "these_tasks", "margin": 0.1}  # which needs both subjects, and is nothing to qualification
    yard = Yard(tmp_path / "yard", plan=False, workflows=[str(task)], subjects=["git", "oak"], analysis=analysis)
    page = trialyard("qualify", "--manifest", yard.manifest, "--subject", "git", expect=1).stdout
    assert page.count(" through mock: ") == 1 and "| -right\n  | +wrong" in page
    assert "not tried, as" in page and "accepted: 0" in page


def test_a_workflow_that_cannot_be_tried_does_not_pass_for_qualified():
    done = trialyard("qualify", "--workflow", "acquire_lazily", "--subject", "oak", expect=2)
    assert "nothing to qualify" in done.stderr and "needs FUSE" in done.stderr


def test_only_the_same_content_is_found_in_the_cache(tmp_path, few_controls, monkeypatch):
    task = write_task(
        tmp_path / "task", 'repo.write("a", "1"); repo.commit("x"); repo.expect("a", "")', ":>a; vcs_commit x"
    )
    yard = Yard(tmp_path / "yard", workflows=[str(task)])
    campaign = Campaign(yard.folder)

    def from_cache(**options):
        result = qualify.qualify_campaign(campaign, few_controls, **options)
        assert result.held
        return result.cells[0].cached

    assert (from_cache(), from_cache()) == (False, True)
    (mark,) = few_controls.options.cache.glob("qualified/*")
    mark.write_bytes(mark.read_bytes()[:-9])
    with campaign_lock(yard.folder), measurement_lock(few_controls.engine.lock_path, False, few_controls.step):
        assert not from_cache(locked=True)
    monkeypatch.setattr(qualify, "harness_digest", lambda: "other controls")
    assert not from_cache()

    plan, (name, fixture) = campaign.plan, *campaign.plan.fixtures.items()
    contract = campaign.blobs.get(fixture.contract).replace(b'"commits": null', b'"commits": 1')
    fixtures = [{"image": "other"}, {"vcs_sha256": "other"}, {"contract": campaign.blobs.put(contract)}]
    changes = [{}, {"evaluator_image": "other"}, {"sources": {"task task": "other"}}]
    changes += [{"fixtures": {name: fixture.model_copy(update=change)}} for change in fixtures]
    keys = set()
    for change in changes:
        campaign.plan = plan.model_copy(update=change)
        keys.add(units.Unit(campaign, plan.schedule[0], True, True).key)
    assert len(keys) == len(changes)
    assert not yard.leftovers()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["qualify", "--workflow", "undo_one_chang"], "did you mean undo_one_change?"),
        (["qualify", "--manifest", "m.json", "--campaign-dir", "."], "only one of"),
        (["qualify", "--manifest", "m.json", "--subject", "oak"], "oak is not among those planned"),
        (["qualify", "--manifest", "m.json", "--workflow", "x"], "choose from undo_one_change"),
        (["qualify", "--manifest", "absent.toml"], "is missing"),
        (["qualify", "--campaign-dir", "."], "holds no plan.json"),
        (["qualify", "--workflow", "."], "prompt.md is missing"),
        (["qualify", "--workflow", "undo_one_change"], "cannot reach the Docker Engine"),
        (["new-task", "."], "not an empty folder"),
        (["new-task", "m.json"], "not an empty folder"),
        (["new-task", "m.json/task"], "cannot use m.json"),
    ],
)
def test_what_cannot_run_exits_2_and_says_why(tmp_path, args, message):
    manifest = {"workflows": ["undo_one_change"], "subjects": ["git"], "agents": [{"kind": "mock"}]}
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    assert message in trialyard(*args, expect=2, cwd=tmp_path, env=NO_ENGINE).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"]
