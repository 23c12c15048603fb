"""What a case's author says is what counts, and neither an answer nor a token goes astray."""

import json
import zipfile
from hashlib import sha256

import pytest

from orchestrator.arena import issues, trees
from orchestrator.arena.declaration import Source, load_declaration
from orchestrator.arena.downloads import download
from orchestrator.arena.flags import declare
from orchestrator.arena.materials import describe, pins
from orchestrator.errors import Refusal
from tests.arena.greeter import BROKEN, FIXED, PLAIN, write
from tests.arena.test_sources import bare_host
from tests.engine.harness import shell_agent
from tests.loopback import serving


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("", 60), ("limits.evaluation_seconds = 400", 400), ("oracle_seconds = 9\nlimits.evaluation_seconds = 400", 9)],
)
def test_the_oracles_deadline(tmp_path, text, seconds):
    assert load_declaration(write(tmp_path, {"case.toml": text})).own_limits == {"evaluation_seconds": seconds}


def test_a_named_issue_outranks_a_problem_that_lies_beside_it(tmp_path):
    write(tmp_path, {"case.toml": 'issue_file = "new.json"', "problem.md": "Old", "new.json": '{"title": "New"}'})
    assert describe(load_declaration(tmp_path), bare_host(tmp_path), {})[1]["prompt.md"].endswith(b"# New\n")


def test_an_empty_issue_is_refused(tmp_path):
    write(tmp_path, {"issue.json": '{"title": " ", "body": null}'})
    with pytest.raises(Refusal, match="the issue is empty"):
        describe(declare({"issue_file": str(tmp_path / "issue.json")}), bare_host(tmp_path), {})


def test_an_issue_on_another_server_is_not_taken_for_githubs(tmp_path):
    with serving(lambda _: (200, {"title": "Ours"})) as url:
        host = bare_host(tmp_path, GITHUB_API_URL=url)
        assert issues.fetch_issue(f"{url.replace('http', 'https')}/o/r/issues/1", host).title == "Ours"
        with pytest.raises(Refusal, match="is not on"):
            issues.fetch_issue("https://forge.invalid/o/r/issues/1", host)


def test_a_token_in_an_address_is_sent_and_not_kept(tmp_path):
    with serving(lambda request: (200, b"x") if request.path.endswith("=made-up") else (403, b"")) as url:
        source = Source(url=f"{url}/a.tgz?token=made-up", sha256=sha256(b"x").hexdigest())
        assert download(source, tmp_path).read_bytes() == b"x" and pins(source)["url"] == f"{url}/a.tgz"
        with pytest.raises(Refusal, match="403") as refusal:
            download(Source(url=f"{url}/a.tgz?token=made-up-too", sha256="0" * 64), tmp_path)
    assert "made-up" not in str(refusal.value)


def test_a_malformed_address_or_zip_is_refused(tmp_path):
    with pytest.raises(Refusal, match="could not fetch"):
        download(Source(url="http://[/a.zip", sha256="0" * 64), tmp_path)
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("é", "x")
    path.write_bytes(path.read_bytes().replace("é".encode(), b"\xff\xfe"))
    with pytest.raises(Refusal, match="not a whole tar or zip"):
        trees.read_archive(path)


def test_a_runner_may_hold_neither_an_oracle_nor_a_reference(desk):
    case = """split = "holdout"\nchecks = ["comma"]\nlimits.evaluation_seconds = 400
        base.path = "base"\nreference.path = "../one/fixed\""""
    write(desk.place / "mine", {"case.toml": case, "oracle.py": PLAIN, "problem.md": "Greet", "base/greet.py": BROKEN})
    write(desk.place, {"one/fixed/greet.py": FIXED, "two/old/check.py": "\ufeff" + PLAIN.replace("\n", "\r\n")})
    desk("ingest", "mine", "--from=./mine")
    assert json.loads((desk.folder / "cases/mine/case.json").read_text())["limits"] == {"evaluation_seconds": 400}
    for runner, answer in (("one", "one/fixed"), ("two", "two/old/check.py")):
        said = desk("run", "mine", "--cohort=c", "--runner", runner, desk.manifest(shell_agent("a", ":")), expect=2)
        assert f"the answers in {desk.place / answer}" in said.stderr
    assert "ingest ID --from CASE" in desk("prepare", expect=2).stderr


def test_a_cohort_is_reported_beside_a_damaged_one(desk):
    for cohort in "ab":
        desk("run", "plain", f"--cohort={cohort}", "--fixture", "--limit=0", expect=3)
    run = desk.folder / "runs/0001/run.json"
    run.write_text(run.read_text().replace('"fixture": true', '"fixture": false'))
    assert "ledger.sqlite was not rebuilt" in desk("report", "--cohort=b").stderr


def test_a_schedule_that_repeats_an_attempt_says_so(desk):
    flags = ["--cohort=c", "--fixture", "--limit=0"]
    assert "already" not in desk("run", "plain", *flags, expect=3).stderr
    for cases in ("plain", "--all"):
        assert "has an attempt at plain already" in desk("run", cases, *flags, expect=3).stderr
