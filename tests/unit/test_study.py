"""Studies, with no Engine: the protocol, allocation, the register, withdrawal and the analysis."""

import json
import shutil
from collections import Counter
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.sources import HARNESS, harness_digest, load_sources
from orchestrator.cli.main import main
from orchestrator.errors import Refusal
from orchestrator.journal.blobs import Blobs
from orchestrator.journal.events import WorkloadRated
from orchestrator.plan.plan import decode_plan, encode_plan
from orchestrator.study import enrolment
from orchestrator.study.crossover import crossover
from orchestrator.study.folder import Study
from orchestrator.study.freeze import manifest_of
from orchestrator.study.protocol import ORDERS, SCALES, Design, Order, Protocol, allocate
from orchestrator.tasks.documents import read_record
from tests.unit.helpers import contents, make_plan, ran

PROTOCOL = {
    **{"mode": "rehearsal", "title": "Two tools", "consent": "consent.md", "help": "None.", "primary": "time"},
    **{"strata": {"new": "Under a year", "old": "More"}, "participants": 4, "task_timeout_seconds": 100},
    **{"practice": ["p"], "task_sets": [["a", "b"], ["c", "d"]]},
}
KEPT = {"v", "prev", "at", "event", "place", "stratum", "sequence", "hash"}


def make_study(folder, **settings):
    protocol = Protocol.model_validate(PROTOCOL | settings)
    frozen = {"study": protocol.mode, "sources": {HARNESS: harness_digest()}}
    plan = make_plan(**manifest_of(protocol).model_dump()).model_copy(update=frozen)
    (folder / "shared/blobs").mkdir(parents=True)
    (folder / "shared/plan.json").write_bytes(stored := encode_plan(plan))
    names, sha256 = {name: name for name in plan.manifest.workflows}, decode_plan(stored)[1]
    design = Design(protocol=protocol, consent="<b>\x1b[2J", training={}, task_names=names, plan_sha256=sha256)
    (folder / "study.json").write_text(design.model_dump_json())
    return folder


@pytest.fixture
def folder(tmp_path):
    return make_study(tmp_path / "study")


def study(folder, *args, expect=0, typed=""):
    done = CliRunner().invoke(main, ["study", *args, "--study-dir", str(folder)], typed, catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return done.output


def measures(folder):
    return {each["name"]: each for each in json.loads(study(folder, "report", "--format", "json"))["measures"]}


def take_part(folder, result, oak=(45,) * 6):
    """`result` gives a trial's cause and seconds."""
    code = enrolment.enrol(folder, "new")
    campaign = Campaign((opened := Study(folder)).home(opened.find(code).place))
    with closing(Ledger(campaign, lambda _: None)) as ledger:
        for trial in campaign.plan.schedule:
            cause, seconds = result(trial)
            for event in ran(trial, cause, agent_seconds=seconds):
                ledger.record(event)
        for subject, ratings in (("git", [30] * 6), ("oak", oak)):
            ledger.record(WorkloadRated(subject=subject, ratings=dict(zip(SCALES, ratings, strict=True))))
    return code


def test_senns_formoterol_trial():
    ab, ba = np.array([40, 50, 70, 20, 40, 30, -35]), np.array([-15, -90, -30, -30, -80, -130])
    effect = crossover([*((Order(1, 0), d) for d in ab), *((Order(0, 0), -d) for d in ba)])
    assert (round(effect.estimate, 2), round(effect.standard_error, 2)) == (46.61, 10.78)
    assert [round(limit, 1) for limit in effect.interval] == [22.9, 70.3]
    assert effect.interval == pytest.approx(tuple(stats.ttest_ind(ab / 2, ba / 2).confidence_interval()))


def test_learning_and_a_harder_set_do_not_pass_for_a_difference_when_sequences_are_uneven():
    rng, orders = np.random.default_rng(1), [ORDERS[n] for n in (0, 0, 0, 0, 1, 1, 2, 3, 3, 3)]
    bias = np.array([(1 - 2 * order.subject) * (-40 + 60 * (1 - 2 * order.task_set)) for order in orders])
    effects = [crossover(list(zip(orders, bias + rng.normal(5, 10, 10), strict=True))) for _ in range(2000)]
    assert np.mean([effect.estimate for effect in effects]) == pytest.approx(5, abs=0.3)
    assert np.mean([effect.interval[0] < 5 < effect.interval[1] for effect in effects]) == pytest.approx(
        0.95, abs=0.015
    )


@pytest.mark.parametrize(
    ("sequences", "estimate"), [([], None), ([0], None), ([0, 1], None), ([0, 3], None), ([0, 2], 7), ([0, 1, 2, 3], 7)]
)
def test_too_few_participants_or_no_variation_give_no_interval(sequences, estimate):
    effect = crossover([(ORDERS[sequence], 7) for sequence in sequences])
    assert (effect.estimate, effect.interval) == (estimate, None)


def test_raw_tlx_is_the_mean_of_all_six_scales_and_a_skipped_one_leaves_the_others_in_the_bounds(folder):
    for last in (80, 80, 80, None):
        take_part(folder, lambda _: ("verified", 20), oak=(60, 10, 20, 30, 40, last))
    workload = measures(folder)["workload"]
    assert (workload["effect"]["participants"], workload["means"]) == (3, {"git": 30, "oak": 40})
    assert workload["bounds"] == pytest.approx([10 - 80 / 6 / 4, 10 + 20 / 6 / 4])


def test_nobody_is_asked_for_consent_under_code_that_cannot_run_their_tasks(folder, monkeypatch):
    monkeypatch.setattr("orchestrator.campaign.sources.harness_digest", lambda: "another release")
    assert HARNESS in study(folder, "enrol", typed="agree\nnew\n", expect=2)
    assert not Study(folder).places


def test_allocation_is_balanced_at_every_step_and_cannot_be_foretold():
    taken = []
    for _ in range(200):
        taken.append(allocate(taken))
        counts, firsts = [taken.count(n) for n in range(4)], Counter(ORDERS[n].subject for n in taken)
        assert max(counts) - min(counts) <= 1 and abs(firsts[0] - firsts[1]) <= 1
    assert len(set(taken[::4])) == 4


def test_each_stratum_is_balanced_and_a_withdrawn_sequence_is_filled_again(folder):
    codes = [enrolment.enrol(folder, stratum) for stratum in ("new", "old") * 4]
    gone = enrolment.withdraw(folder, f" {codes[0].upper()}")
    enrolment.enrol(folder, "new")
    opened = Study(folder)
    assert (opened.places[-1].place, opened.places[-1].sequence) == (9, gone.sequence)
    assert json.loads(study(folder, "report", "--format", "json"))["allocation"] == {"new": [1] * 4, "old": [1] * 4}
    for each in opened.participants():
        order, schedule = ORDERS[each.place.sequence], each.state.plan.schedule
        assert "".join(trial.workflow for trial in schedule) == ("pabpcd", "pcdpab")[order.task_set]
        assert "".join(trial.subject[0] for trial in schedule) == ("gggooo", "oooggg")[order.subject]


@pytest.mark.parametrize(
    "typed", ["", "new\n", "\nnew\n", "no\nnew\n", "\nyes\nstop\n", "agree\n", "agree\nnobody\nstop\n"]
)
def test_nothing_is_stored_without_consent_and_a_stratum(folder, typed):
    before = contents(folder)
    assert "Nothing was stored" in study(folder, "enrol", expect=3, typed=typed)
    assert contents(folder) == before


def test_practice_is_not_scored_failure_takes_the_limit_and_our_faults_are_missing(folder):
    def result(trial):
        if trial.workflow == "p" or (trial.subject == "oak" and trial.workflow in "ac"):
            return "wrong_tree", 1
        return "verified", 20

    for _ in range(4):
        take_part(folder, result)
    found = measures(folder)
    assert (found["time"]["means"], found["time"]["bounds"]) == ({"git": 20, "oak": 60}, [40, 40])
    assert [found[name]["effect"]["estimate"] for name in ("success", "time", "workload")] == [-0.5, 40, 15]
    assert found["outside_help"]["means"] == {"git": None, "oak": None}

    for _ in range(4):
        take_part(folder, lambda t: ("engine_error", 1) if t.subject == "git" and t.workflow in "ac" else result(t))
    success = measures(folder)["success"]
    assert (success["effect"]["participants"], success["effect"]["estimate"]) == (4, -0.5)
    assert success["bounds"] == [-0.5, -0.25]


def test_a_withdrawal_leaves_one_line_and_every_other_chain_as_it_was(folder):
    take_part(folder, lambda _: ("verified", 20))
    before = contents(folder)
    code = take_part(folder, lambda _: ("verified", 77.125))
    with (folder / "participants/2/events.jsonl").open("a") as journal:
        journal.write("damage must not stand in the way\n")
    study(folder, "withdraw", code, typed="n\n", expect=2)
    assert (folder / "participants/2").exists()
    study(folder, "withdraw", code, typed="y\n")
    after = contents(folder)
    lines = [json.loads(line) for line in after.pop(folder / "register.jsonl").splitlines()]
    assert after == {path: content for path, content in before.items() if path.name != "register.jsonl"}
    assert {key for line in lines for key in line} == KEPT
    assert all(line["at"] % 86_400 == 0 for line in lines)
    assert "withdrawn" in study(folder, "status") and "have withdrawn" in study(folder, "withdraw", code, expect=2)


def test_an_erasure_that_was_cut_off_is_finished_by_the_next_command(folder, monkeypatch):
    code = enrolment.enrol(folder, "new")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(shutil, "rmtree", lambda path, **_: 1 / (path != folder / "participants/1"))
        enrolment.withdraw(folder, code)
    assert (folder / "participants/1/events.jsonl").exists()
    study(folder, "status")
    assert not (folder / "participants/1").exists()


@pytest.mark.parametrize("links", [True, False])
def test_participants_share_the_fixtures_if_the_disk_allows_and_a_withdrawal_leaves_them(folder, monkeypatch, links):
    digest = Blobs(folder / "shared/blobs").put(b"a fixture")
    if not links:
        monkeypatch.setattr("os.link", Mock(side_effect=PermissionError))
    codes = [enrolment.enrol(folder, "new") for _ in range(2)]
    assert len({path.stat().st_ino for path in folder.rglob("*.zst")}) == (1 if links else 3)
    enrolment.withdraw(folder, codes[0])
    assert {Campaign(folder / home).blobs.get(digest) for home in ("shared", "participants/2")} == {b"a fixture"}


def test_a_lost_folder_can_be_given_up_by_its_place(folder):
    enrolment.enrol(folder, "new")
    shutil.rmtree(folder / "participants")
    assert "study withdraw 1" in study(folder, "report", expect=2)
    study(folder, "withdraw", "1", "--yes")
    assert json.loads(study(folder, "report", "--format", "json"))["counts"]["withdrawn"] == 1


def edit(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))


def replace_second(folder, source):
    shutil.rmtree(folder / "participants/2")
    shutil.copytree(source, folder / "participants/2")


def cut(path):
    path.write_bytes(path.read_bytes().splitlines(keepends=True)[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: edit(f / "study.json", b'"primary":"time"', b'"primary":"success"'), "was changed"),
        (lambda f: edit(f / "register.jsonl", b'"new"', b'"old"'), "was changed"),
        (lambda f: cut(f / "register.jsonl"), "does not list"),
        (lambda f: shutil.rmtree(f / "participants/2"), "place 2 has not withdrawn"),
        (lambda f: replace_second(f, f / "participants/1"), "not this study's record"),
        (lambda f: edit(f / "participants/1/events.jsonl", b'"place":1', b'"place":2'), "does not match its hash"),
    ],
)
def test_a_participant_cannot_be_dropped_doubled_or_changed_in_silence(folder, change, message):
    for _ in range(2):
        enrolment.enrol(folder, "new")
    change(folder)
    assert message in study(folder, "report", expect=2)


def test_a_rehearsal_says_so_in_every_form_and_cannot_be_made_real(tmp_path, folder):
    empty = shutil.copytree(folder, tmp_path / "empty")
    assert "REHEARSAL, not human data. Your code" in study(folder, "enrol", typed="agree\r\nOLD\r\n")
    for command in ("protocol", "status", "report"):
        for form in ("terminal", "markdown", "html"):
            page = study(folder, command, "--format", form)
            assert "REHEARSAL, not human data" in page and "\x1b" not in page
            assert form == "terminal" or command != "protocol" or "<b>" not in page.partition("```")[0]
        assert '"mode": "rehearsal"' in study(folder, command, "--format", "json")
    edit(empty / "study.json", b'"approval":null', b'"approval":"Nobody"')
    edit(empty / "study.json", b'"rehearsal"', b'"real"')
    assert "disagree" in study(empty, "report", expect=2)


def test_a_real_study_takes_no_piped_consent(tmp_path):
    folder = make_study(tmp_path / "study", mode="real", approval="None: nobody takes part")
    assert "needs a terminal" in study(folder, "enrol", typed="agree\nnew\n", expect=2)
    assert "REHEARSAL" not in study(folder, "report")
    with pytest.raises(Refusal, match="did you mean new"):
        enrolment.enrol(folder, "neww")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mode": None}, "mode: "),
        ({"mode": "real"}, "needs `approval`"),
        ({"mode": "real", "approval": "Someone"}, "still says FILL IN"),
        ({"help": " "}, "must not be blank"),
        ({"task_sets": [["a"], ["b", "c"]]}, "differ in length"),
        ({"task_sets": [["a", "a"], ["b", "c"]]}, "listed twice"),
        ({"practice": ["a"]}, "both practised and scored"),
        ({"subjects": ["git", "Git"]}, "two different"),
        ({"training": {"git": "consent.md"}}, "one for each"),
        ({"strata": {"Stop": "x"}}, "cannot be called stop"),
        ({"consent": "lost.md"}, "does not exist"),
        ({"agents": [{"kind": "mock"}]}, "agents: unknown key"),
        ({"packages": ["nano; true"]}, "Debian package"),
        ({"strata": {"new": "x", "New": "y"}}, "differ only in letter case"),
        ({"practice": ["acquire_lazily"], "task_sets": [["publish"]] * 2}, "acquire_lazily cannot be done under oak"),
        ({"practice": [], "task_sets": [["publish"], ["hand_off"]]}, "hand_off passes work to a second person"),
    ],
)
def test_an_unfit_protocol_is_refused_and_leaves_nothing(tmp_path, settings, message):
    (tmp_path / "consent.md").write_text("Who runs it: FILL IN")
    (path := tmp_path / "protocol.json").write_text(json.dumps(PROTOCOL | settings))
    assert message in study(tmp_path / "study", "plan", "--protocol", str(path), expect=2)
    assert not (tmp_path / "study").exists()


def test_the_starting_protocol_is_a_valid_rehearsal_and_overwrites_nothing(tmp_path):
    for status in (0, 2):
        assert CliRunner().invoke(main, ["study", "new", str(tmp_path)]).exit_code == status
    protocol = read_record(tmp_path / "protocol.toml", Protocol)
    assert protocol.mode == "rehearsal"
    assert len(load_sources(tmp_path / "protocol.toml", None, manifest_of(protocol)).tasks) == 5


@pytest.mark.parametrize("mode", ["real", "rehearsal"])
def test_a_participants_folder_is_not_taken_for_a_campaign_of_agents(tmp_path, mode):
    folder = make_study(tmp_path / "study", mode=mode, approval="None: nobody takes part")
    enrolment.enrol(folder, "new")
    take_part(folder, lambda _: ("operator_stop", 20))

    def run(home, *args):
        return CliRunner().invoke(main, [*args, "--campaign-dir", str(folder / home)], catch_exceptions=False)

    for home in ("shared", "participants/1", "participants/2"):
        page = " ".join(run(home, "status").output.split())
        assert "study status" in page and ("REHEARSAL, not human data" in page) == (mode == "rehearsal")
        assert not any(untrue in page for untrue in ("Mock agents", "resume", "retry"))
    out = ["--output", str(tmp_path / "copy")]
    for args in (["trajectories", *out], ["bundle", *out], *(["report", "--format", f] for f in ("csv", "junit"))):
        done = run("participants/2", *args)
        assert done.exit_code == 2 and "withdrawal could not erase" in done.output, done.output
    assert not (tmp_path / "copy").exists()
