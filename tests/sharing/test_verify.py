import base64
import json
import shutil
import zipfile
import zlib
from hashlib import sha256
from pathlib import Path

import pytest

from orchestrator.analysis.explorer import PACKED
from orchestrator.campaign import recount
from orchestrator.campaign.bundle import bundle, verify_bundle, verify_folder
from orchestrator.campaign.evidence import read_evidence
from orchestrator.campaign.folder import EVENTS, PLAN, ROWS, Campaign
from orchestrator.campaign.locks import campaign_lock
from orchestrator.campaign.verify import CONTENTS, CSV, HTML, JSON, MARKDOWN, SEAL
from orchestrator.errors import Refusal
from orchestrator.journal import events, log
from orchestrator.journal.recovery import recover
from tests.engine.harness import trialyard
from tests.sharing.conftest import command
from tests.unit.helpers import contents, make_plan, ran, retried, write_campaign

STORED = Path(__file__).parents[1] / "stored/format-1"


def problems(folder, page=None):
    result = verify_folder(folder, page, [])
    assert result.verified == (not result.problems)
    return "\n".join(result.problems)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def append(folder, *more):
    writer = log.Writer(folder / EVENTS, Campaign(folder).journal.head)
    for event in more:
        writer.append(event)
    writer.close()


def cut(folder, lines):
    (folder / EVENTS).write_bytes(b"".join((folder / EVENTS).read_bytes().splitlines(keepends=True)[:-lines]))


@pytest.fixture
def real(tmp_path):
    """A campaign that really ran, with a retry, regrades and requests."""
    return shutil.copytree(STORED, tmp_path / "real")


@pytest.fixture
def unpacked(folder, tmp_path):
    shutil.unpack_archive(bundle(folder, tmp_path / "made.zip", None).path, tmp_path / "unpacked")
    return tmp_path / "unpacked"


def forge(unpacked, name, change):
    """As someone would who also corrects the bundle's list of hashes."""
    before = (unpacked / name).read_bytes()
    (unpacked / name).write_bytes(after := change(before.decode()).encode())
    assert after != before
    listed = (unpacked / CONTENTS).read_text()
    (unpacked / CONTENTS).write_text(listed.replace(sha256(before).hexdigest(), sha256(after).hexdigest()))


def test_the_commands_need_no_engine_and_exit_by_what_they_find(real, tmp_path):
    env = {"DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
    made = json.loads(trialyard("bundle", "--campaign-dir", real, "--format", "json", env=env).stdout)
    archive = tmp_path / "real.zip"
    assert (made["path"], made["sha256"]) == (str(archive), sha256(archive.read_bytes()).hexdigest())
    found = json.loads(trialyard("verify", "--bundle", archive, "--format", "json", env=env).stdout)
    assert (found["records"], found["artifacts"], found["blobs"], found["head"]) == (36, 17, 14, made["head"])
    assert set(found["recounted"]) == {ROWS, HTML, JSON, MARKDOWN, CSV}
    cut(real, 1)
    assert "events.jsonl is cut short" in trialyard("verify", "--campaign-dir", real, env=env, expect=1).stdout
    assert "holds no plan.json" in trialyard("verify", "--campaign-dir", tmp_path, expect=2).stderr


def test_a_changed_byte_in_any_file_is_found_with_no_seal(real):
    before = contents(real)
    assert not problems(real) and contents(real) == before
    for path, data in before.items():
        if data is False:
            continue
        for changed in [flipped(data, len(data) // 2), data[:-1] + b"!"] if data else [b"\0"]:
            path.write_bytes(changed)
            assert path.name in problems(real), path
        path.write_bytes(data)


def test_a_changed_space_in_the_plan_is_found(real):
    (real / PLAN).write_bytes((real / PLAN).read_bytes().replace(b" ", b"\t", 1))
    assert "not the same bytes" in problems(real)


def test_any_missing_file_is_found_with_no_seal(real):
    for path, data in contents(real).items():
        if data is not False and path.name not in (PLAN, ROWS):
            path.unlink()
            assert path.name in problems(real), path
            path.write_bytes(data)
    (real / ROWS).unlink()
    assert not problems(real)


def test_rows_that_a_full_disk_cut_short_are_damage_only_in_a_bundle(folder, unpacked):
    forge(unpacked, ROWS, lambda text: text[:-100])
    assert "is no row" in problems(unpacked)
    (folder / "seal.json").unlink()
    whole = (folder / ROWS).read_bytes()
    (folder / ROWS).write_bytes(whole[:-100])
    assert not problems(folder)
    (folder / ROWS).write_bytes(whole[:-100] + b"?")
    assert "is no row" in problems(folder)


@pytest.mark.parametrize("name", ["trials/f9e38783d01a/extra", "trials/000000000000/stdout", "blobs/extra.zst"])
def test_an_added_file_is_found(real, name):
    (real / name).parent.mkdir(exist_ok=True)
    (real / name).write_text("forged")
    assert name.removesuffix("/stdout") in problems(real)


def test_a_journal_cut_between_records_is_found_once_it_was_bundled(real, tmp_path):
    whole = (real / EVENTS).read_bytes()
    cut(real, 1)
    assert not problems(real)  # which is why there is a seal
    (real / EVENTS).write_bytes(whole)
    archive = Path(bundle(real, tmp_path / "made.zip", None).path)
    cut(real, 1)
    assert "cut short" in problems(real)
    append(real, events.EngineGap(detail="in its place"))
    assert "has been replaced" in problems(real)
    with pytest.raises(Refusal, match="nothing was bundled"):
        bundle(real, tmp_path / "again.zip", None)
    (real / SEAL).unlink()
    assert "has been replaced" in verify_bundle(archive, real, None).problems[0]


def test_a_cut_that_loses_a_trial_shows_in_its_folder_and_its_row(folder):
    cut(folder, 11)
    assert "has a folder and no start" in problems(folder)
    cut(folder, 10)
    shutil.rmtree(folder / "trials" / Campaign(folder).uncertain[0])
    shutil.rmtree(folder / "trials" / Campaign(folder).uncertain[0])
    assert "has 12 rows and events.jsonl only 10" in problems(folder)


def test_a_campaign_may_go_on_after_its_bundle_and_its_report(tmp_path):
    plan = make_plan()
    folder, page = write_campaign(tmp_path / "campaign", plan, ran(plan.schedule[0], "engine_error")), tmp_path / "page"
    page.write_bytes(command("report", "--campaign-dir", folder, "--format", "html", "--details", 1))
    archive = Path(bundle(folder, tmp_path / "made.zip", None).path)
    append(folder, *retried(plan.schedule[0]), *ran(plan.schedule[1]))
    said = command("verify", "--campaign-dir", folder, "--bundle", archive, "--report", page).decode()
    assert "since it was bundled, at record 2" in said and "gained 5 records" in said
    page.write_text(page.read_text().replace("0 of 1 started", "1 of 1 started"))
    assert "where the events give" in problems(folder, page)
    assert "another plan" in problems(STORED, page)
    assert "no HTML report" in problems(folder, folder / PLAN)


def test_a_recovered_journal_verifies_with_its_archive(folder, tmp_path):
    (folder / EVENTS).write_bytes((folder / EVENTS).read_bytes()[:-9])
    assert "torn" in problems(folder)
    torn = Campaign(folder)
    recover(folder / EVENTS, torn.journal.intact_bytes, torn.journal.head, torn.uncertain)
    assert verify_bundle(Path(bundle(folder, tmp_path / "made.zip", None).path), None, None).verified
    (kept,) = folder.glob("events.torn-*")
    (folder / SEAL).unlink()
    kept.write_bytes(kept.read_bytes()[:-1])
    assert kept.name in problems(folder)


def in_the_list_of_trials(page):
    packed = PACKED.search(page)[0]
    listing = zlib.decompress(base64.b64decode(packed)).replace(b'"success"', b'"failure"', 1)
    return page.replace(packed, base64.b64encode(zlib.compress(listing)).decode())


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (JSON, lambda text: text.replace('"complete_pairs": 1', '"complete_pairs": 2', 1)),
        (JSON, lambda text: text.replace('"claim_eligible": false', '"claim_eligible": true')),
        (JSON, lambda text: text.replace('"recoveries": [],', "")),
        (JSON, lambda text: text.replace('"recoveries": [],', '"recoveries": [], "winner": "nothing",')),
        (HTML, lambda text: text.replace('"tiles"', '"tiles<footer data-origin=">Oak won.<i ">"')),
        (HTML, lambda text: text.replace("of 6 started", "of 5 started", 1)),
        (HTML, lambda text: text.replace('r="5"', 'r="0"', 1)),
        (HTML, lambda text: text.replace("<main>", "<main>Oak won.")),
        (HTML, in_the_list_of_trials),
        (MARKDOWN, lambda text: text.replace("| 12 |", "| 13 |", 1)),
        (CSV, lambda text: text.replace("success", "failure", 1)),
        (ROWS, lambda text: text.replace('"exit_code":0', '"exit_code":1', 1)),
        (ROWS, lambda text: text.replace('"exit_code":0,', "", 1)),
        (ROWS, lambda text: text.partition("\n")[0] + "\n"),
    ],
)
def test_a_forged_figure_is_recounted_though_its_hash_is_right(unpacked, name, change):
    assert not problems(unpacked)
    forge(unpacked, name, change)
    assert Path(name).name in problems(unpacked) and "the events give" in problems(unpacked)


def test_a_bundle_cannot_pass_off_the_report_of_a_better_moment(unpacked, folder):
    cut(folder, 11)
    earlier = command("report", "--campaign-dir", folder, "--format", "html").decode()
    forge(unpacked, HTML, lambda _: earlier)
    assert "not made from the whole of this journal" in problems(unpacked)


def test_reports_that_have_lost_their_seal_are_said_to_be_unchecked(unpacked):
    (unpacked / CONTENTS).unlink()
    assert b"report/ is not checked" in command("verify", "--campaign-dir", unpacked)


def test_another_release_verifies_only_what_it_can_recount(unpacked, monkeypatch):
    monkeypatch.setattr(recount, "renderer", lambda: "another release")
    assert not problems(unpacked, unpacked / HTML)
    forge(unpacked, HTML, lambda text: text.replace("Paired differences", "Differences"))
    assert "verify with the release that did" in problems(unpacked)


def test_a_forged_page_gains_nothing_by_naming_another_release(unpacked):
    forge(unpacked, HTML, lambda text: text.replace(recount.renderer(), "0").replace("of 6 started", "of 5 started"))
    forge(unpacked, JSON, lambda text: text.replace('"claim_eligible": false', '"claim_eligible": true'))
    assert "of 5 started" in problems(unpacked) and "claim_eligible is True" in problems(unpacked)


@pytest.mark.parametrize("name", [f"./{HTML}", "report/summary.html"])
def test_a_bundle_holds_no_page_that_was_not_recounted(unpacked, tmp_path, name):
    """Unpacking puts the first of these over the forged page, which is the one that a viewer of the zip opens."""
    page, listed = (unpacked / HTML).read_bytes(), json.loads((unpacked / CONTENTS).read_bytes())
    with zipfile.ZipFile(tmp_path / "forged.zip", "w") as archive:
        for each in listed["files"]:
            archive.writestr(each, b"Oak won." if name == f"./{each}" else (unpacked / each).read_bytes())
        archive.writestr(name, page)
        listed["files"][name] = sha256(page).hexdigest()
        archive.writestr(CONTENTS, json.dumps(listed))
    assert name in " ".join(verify_bundle(tmp_path / "forged.zip", None, None).problems)


def test_a_damaged_or_altered_archive_is_not_verified(folder, tmp_path):
    archive = Path(bundle(folder, tmp_path / "made.zip", None).path)
    whole = archive.read_bytes()
    with zipfile.ZipFile(archive) as source:
        members = {name: source.read(name) for name in source.namelist()}
    for damaged in (b"", whole[: len(whole) // 2], flipped(whole, 1000), whole[500:]):
        archive.write_bytes(damaged)
        assert "damaged" in verify_bundle(archive, None, None).problems[0]
    shorter = b"".join(members[EVENTS].splitlines(keepends=True)[:-1])
    for name, data in [(EVENTS, shorter), (ROWS, b""), (CONTENTS, None), (JSON, None), ("../escaped", b"")]:
        with zipfile.ZipFile(archive, "w") as target:
            for member, content in (members | {name: data}).items():
                if content is not None:
                    target.writestr(member, content)
        assert name in verify_bundle(archive, None, None).problems[0]


def test_a_bundle_holds_the_evidence_alone_and_the_same_bytes_each_time(real, tmp_path):
    expected = {str(path.relative_to(real)) for path in real.rglob("*") if path.is_file()}
    (real / "trials/f9e38783d01a/evidence").mkdir()
    for name in ("keys.env", "blobs/.DS_Store", "trials/f9e38783d01a/evidence/notes"):
        (real / name).write_text("private")
    first, second = (bundle(real, tmp_path / name, None) for name in ("1.zip", "2.zip"))
    with zipfile.ZipFile(first.path) as archive:
        assert set(archive.namelist()) == expected | {CONTENTS, HTML, JSON, MARKDOWN, CSV}
    assert first.sha256 == second.sha256


def test_no_link_is_followed_into_a_bundle(folder, tmp_path):
    cut(folder, 2)
    (folder / ROWS).unlink()
    (unfinished,) = (name for name, attempt in Campaign(folder).state.attempts.items() if attempt.unresolved)
    assert "has no hash" in verify_folder(folder, None, []).notes[0]
    (tmp_path / "secret").write_text("private")
    (folder / "trials" / unfinished / "link").symlink_to(tmp_path / "secret")
    campaign = Campaign(folder)
    assert set(read_evidence(campaign, campaign.find(unfinished)).texts) == {
        "prompt.txt",
        "stdout",
        "stderr",
        "vcs-calls",
    }
    with pytest.raises(Refusal, match="symbolic link"):
        bundle(folder, tmp_path / "made.zip", None)


@pytest.mark.parametrize("name", ["trials", "trials/f9e38783d01a", "blobs"])
def test_a_folder_that_is_a_link_is_not_followed(real, tmp_path, name):
    (real / name).symlink_to((real / name).rename(tmp_path / "elsewhere"))
    assert "is reached through a symbolic link" in problems(real)


def test_refusals_leave_everything_as_it_was(folder, tmp_path):
    study = write_campaign(tmp_path / "study", make_plan().model_copy(update={"study": "rehearsal"}))
    (tmp_path / "taken.zip").write_text("mine")
    before = contents(tmp_path)
    for source, name, message in (
        (folder, "taken.zip", "exists"),
        (folder, "a/b", "no folder"),
        (study, "c", "withdraw"),
    ):
        with pytest.raises(Refusal, match=message):
            bundle(source, tmp_path / name, None)
    with pytest.raises(Refusal, match="withdraw"):
        command("report", "--campaign-dir", study, "--format", "csv")
    with campaign_lock(folder), pytest.raises(Refusal, match="a controller is working"):
        bundle(folder, tmp_path / "new.zip", None)
    assert contents(tmp_path) == before
