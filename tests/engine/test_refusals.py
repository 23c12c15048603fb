"""Each refusal exits 2, names its cause and changes nothing."""

import hashlib
import json
import shutil

import pytest

from tests.engine.harness import SMALL, Yard, mock_agent, trialyard, until

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


@pytest.fixture
def yard(tmp_path):
    shutil.copytree(SMALL, tmp_path / "task")
    yard = Yard(tmp_path, workflows=["task"], repetitions=2)
    yard("run", "--limit", 1, expect=3)
    return yard


def assert_refused(yard, cause, *command, **options):
    before = yard.contents()
    done = yard(*(command or ["resume"]), expect=2, **options)
    assert cause in done.stderr and not done.stdout
    assert yard.contents() == before


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"repetitons": 2}, "did you mean repetitions?"),
        ({"workflows": ["wide_config"]}, "did you mean wide_config_refactor?"),
        ({"runtime": "absent"}, "no runtime absent"),
        ({"agents": [{"kind": "mock", "image": "absent:1"}]}, "absent:1 is not on the Engine"),
    ],
)
def test_a_bad_manifest(tmp_path, settings, cause):
    yard = Yard(tmp_path, plan=False, **settings)
    assert_refused(yard, cause, "plan", "--manifest", yard.manifest)
    assert not yard.folder.exists()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("1 / 0", "line 2: ZeroDivisionError"),
        ("repo.write('a', 'x'); repo.commit('m'); repo.expect('a', 'x')", "doing nothing would pass"),
        ("repo.write('.gitignore', 'a'); repo.write('a', ''); repo.commit('m')", "a was not stored"),
        ("repo.write('a', 'x'); repo.commit('m'); repo.expect('a', 'y')", "uses {{word}}"),
    ],
)
def test_a_bad_task(tmp_path, body, cause):
    shutil.copytree(SMALL, tmp_path / "task")
    (tmp_path / "task/fixture.py").write_text(f"def build(repo, rng):\n    {body}\n")
    yard = Yard(tmp_path, plan=False, workflows=["task"])
    assert_refused(yard, cause, "plan", "--manifest", yard.manifest)
    assert not yard.folder.exists() and not yard.leftovers()


def test_a_missing_engine_stops_runs_and_not_reports(yard):
    assert_refused(yard, "cannot reach the Docker Engine at unix:///nonexistent", env=NO_ENGINE)
    assert_refused(yard, "ssh:// Engines are not supported", env={"DOCKER_HOST": "ssh://127.0.0.1:9"})
    assert "cannot reach" in trialyard("doctor", env=NO_ENGINE, expect=2).stderr
    shutil.rmtree(yard.manifest.parent / "task")
    for command in ("status", "report", "show"):
        assert yard(command, env=NO_ENGINE).stdout


def test_a_changed_plan(yard):
    replace(yard.folder / "plan.json", '"trial_timeout_seconds": 120.0', '"trial_timeout_seconds": 999.0')
    assert_refused(yard, "plan.json was changed")


def test_a_changed_prompt_or_manifest(yard):
    prompt = yard.manifest.parent / "task/prompt.md"
    replace(prompt, "Put", "Please put")
    assert_refused(yard, ": task task.")
    assert_refused(yard, "differs in: task task", "plan", "--manifest", yard.manifest)
    prompt.write_bytes(b"\xef\xbb\xbfPut {{word}} in greeting.txt.\r\n\r\n")
    replace(yard.manifest, '"repetitions": 2', '"repetitions": 3')
    assert_refused(yard, ": the manifest (repetitions).")
    replace(yard.manifest, '"repetitions": 3', '"repetitions": 2, "parallel": 1')
    yard("resume")


def test_a_moved_campaign_resumes_without_its_manifest(yard):
    yard.manifest.unlink()
    yard.folder = yard.folder.rename(yard.folder.with_name("elsewhere"))
    yard("resume")
    assert len(yard.rows()) == 2


def test_a_damaged_fixture(yard):
    fixture = next(iter(json.loads((yard.folder / "plan.json").read_text())["fixtures"].values()))
    (yard.folder / f"blobs/{fixture['contract']}.zst").write_bytes(b"x")
    assert_refused(yard, "is missing or damaged")


def test_a_second_controller(tmp_path):
    yard = Yard(tmp_path, [mock_agent("waits", "echo here; sleep 1000")])
    controller = yard.start()
    until(yard.agent_has_spoken)
    assert_refused(yard, "another controller")
    assert len(yard.containers()) == 2
    controller.terminate()
    assert controller.wait(30) == 3


def test_a_docker_context_that_names_a_tcp_engine_works(tmp_path, proxy):
    meta = tmp_path / "docker/contexts/meta" / hashlib.sha256(b"lab").hexdigest()
    meta.mkdir(parents=True)
    endpoint = {"Host": proxy.env["DOCKER_HOST"], "SkipTLSVerify": False}
    (meta / "meta.json").write_text(json.dumps({"Name": "lab", "Metadata": {}, "Endpoints": {"docker": endpoint}}))
    (tmp_path / "docker/config.json").write_text('{"currentContext": "lab"}')
    Yard(tmp_path)("run", env={"DOCKER_CONFIG": str(tmp_path / "docker"), "DOCKER_HOST": ""})
    assert any(b"/attach" in relay.first for relay in proxy.relays)
