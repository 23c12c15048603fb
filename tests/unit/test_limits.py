"""Input past a limit is refused from its size, just past it and far past it."""

import json
import shutil
import tomllib
import tracemalloc
import zipfile
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator.arena import materials, runners, trees
from orchestrator.arena.declaration import Declaration, Source
from orchestrator.arena.store import Arena
from orchestrator.campaign import folder
from orchestrator.campaign.bundle import verify_bundle
from orchestrator.campaign.gate import require_no_keys
from orchestrator.campaign.host import Host
from orchestrator.campaign.sources import load_sources
from orchestrator.errors import Refusal
from orchestrator.journal import log
from orchestrator.sandbox import files
from orchestrator.sandbox.images import BuildOptions
from orchestrator.study.protocol import Protocol
from orchestrator.tasks.documents import MAX_BYTES, read_record
from orchestrator.tasks.fixtures import MAX_PROMPT
from orchestrator.tasks.load import MAX_TEXT
from orchestrator.trial.case_oracle import MAX_CHECKS, OracleFailed, parse_checks
from tests.engine.harness import trialyard
from tests.unit.test_study import PROTOCOL

HUGE = 2 << 30
STORED = Path(__file__).parents[1] / "stored/format-1"
MANIFEST = 'workflows = ["./task"]\nsubjects = ["git"]\nagents = [{kind = "mock"}]\n'


def sparse(path, size):
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.truncate(size)
    return path


def host(place, **environment):
    return Host(environment, BuildOptions(place / "cache"), lambda _: nullcontext())


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "task").mkdir()
    for name in ("prompt.md", "solution.sh", "fixture.py"):
        (tmp_path / "task" / name).write_text("pass\n")
    (tmp_path / "m.toml").write_text(MANIFEST)
    return tmp_path / "m.toml"


@pytest.mark.parametrize("excess", [1, HUGE])
@pytest.mark.parametrize(
    ("name", "limit"),
    [(name, MAX_BYTES) for name in ("m.toml", "task/task.toml", "task/fixture.py")]
    + [(f"task/{name}", MAX_TEXT) for name in ("prompt.md", "solution.sh", "alternative.sh", "recipient.md")],
)
def test_a_large_document(manifest, name, limit, excess):
    sparse(manifest.parent / name, limit + excess)
    with pytest.raises(Refusal, match=f"{name} is larger than the limit of {limit} bytes"):
        load_sources(manifest, None)


@pytest.mark.parametrize("count", [10_001, 10**12])
@pytest.mark.parametrize("key", ["repetitions", "variants", "holdout_variants"])
def test_a_large_schedule(manifest, key, count):
    manifest.write_text(f"{MANIFEST}{key} = {count}")
    with pytest.raises(Refusal, match="more than the 10000 trials"):
        load_sources(manifest, None)


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"workflows": ["x" * 30_001]}, "30000"),
        ({"agents": [{"kind": "mock", "name": "x" * 65}]}, "64"),
        ({"max_wall_seconds": 366 * 86_400 + 1}, "31622400"),
        ({"limits": {"workspace_mb": (1 << 20) + 1}}, "1048576"),
        ({"limits": {"output_mb": 1025}}, "1024"),
        ({"parallel": 4097}, "4096"),
    ],
)
def test_a_large_setting(manifest, setting, said):
    (path := manifest.with_suffix(".json")).write_text(json.dumps(tomllib.loads(MANIFEST) | setting))
    with pytest.raises(Refusal, match=rf"{next(iter(setting))}.*\b{said}\b") as refusal:
        load_sources(path, None)
    assert len(str(refusal.value)) < 500


@pytest.mark.parametrize(
    ("kind", "rest"),
    [(runners.ArenaManifest, {"agents": [{"kind": "mock"}]}), (Protocol, PROTOCOL)],
    ids=["arena", "study"],
)
def test_too_many_at_once_in_an_arena_or_a_study(tmp_path, kind, rest):
    (path := tmp_path / "file.json").write_text(json.dumps(rest | {"parallel": 257}))
    with pytest.raises(Refusal, match=r"parallel.*\b256\b"):
        read_record(path, kind)


def test_a_folder_of_too_many_files(manifest, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 2)
    with pytest.raises(Refusal, match="task holds more than 2 files"):
        load_sources(manifest, None)


def test_a_key_is_found_across_the_pieces_of_a_large_file_in_little_memory(manifest, tmp_path):
    manifest.write_text(MANIFEST + 'providers.p = {api = "openai", key_env = "KEY"}')
    with sparse(tmp_path / "task/data", (32 << 20) - 5).open("ab") as file:
        file.write(b"a-made-up-key")
    sources = load_sources(manifest, None)
    with little_memory(), pytest.raises(Refusal, match="data holds the value of KEY"):
        require_no_keys(sources, host(tmp_path, KEY="a-made-up-key"))


@pytest.mark.parametrize("size", [trees.MAX_BYTES + 1, HUGE])
def test_a_large_archive_or_probe(tmp_path, size):
    large, oracle = sparse(tmp_path / "probe/data", size), sparse(tmp_path / "oracle.py", 0)
    with pytest.raises(Refusal, match="probe holds more than 1024 MiB"):
        materials.scripts(Declaration(oracle=str(oracle), probe=str(large.parent)))
    with pytest.raises(Refusal, match="data holds more than 1024 MiB"):
        materials.read_source(Source(path=str(large), sha256="0" * 64), trees.Git({}), host(tmp_path), {})


@pytest.mark.parametrize("size", [folder.MAX_WHOLE + 1, HUGE])
def test_a_large_plan_or_report(tmp_path, size):
    campaign, page = shutil.copytree(STORED, tmp_path / "campaign"), sparse(tmp_path / "page.html", size)
    assert "page.html is larger" in trialyard("verify", "--campaign-dir", campaign, "--report", page, expect=1).stdout
    with pytest.raises(Refusal, match=r"plan\.json is larger than the limit of 1024 MiB"):
        folder.Campaign(sparse(campaign / "plan.json", size).parent)


def test_a_bundle_that_outgrows_the_disk(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "bundle.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(2 << 20))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2 << 20))
    with pytest.raises(Refusal, match="unpacks to 2 MiB; set TMPDIR"):
        verify_bundle(tmp_path / "bundle.zip", None, None)


def test_an_endless_journal_line_is_damage_and_no_torn_end(tmp_path, monkeypatch):
    campaign = shutil.copytree(STORED, tmp_path / "campaign")
    size = (campaign / "events.jsonl").stat().st_size
    for module in (log, folder):
        monkeypatch.setattr(module, "MAX_LINE", 1 << 20)
    sparse(campaign / "events.jsonl", size + (1 << 20) - 1)
    assert folder.Campaign(campaign).journal.torn
    for excess in (1 << 20, HUGE):
        sparse(campaign / "events.jsonl", size + excess)
        with pytest.raises(Refusal, match="is longer than 1 MiB"):
            folder.Campaign(campaign)


def test_a_long_problem(tmp_path):
    (problem := tmp_path / "problem.md").write_text("x" * (MAX_PROMPT - len(materials.PREFACE) - 2))
    with pytest.raises(Refusal, match="the problem is over 120000 bytes"):
        materials.describe(Declaration(problem=str(problem)), host(tmp_path), {})


def test_too_many_checks():
    checks = [{"name": str(number), "ok": True} for number in range(MAX_CHECKS + 1)]
    with pytest.raises(OracleFailed, match="1 to 1000 entries"):
        parse_checks(json.dumps({"checks": checks}).encode(), [])


def test_a_runners_large_file_is_not_read_in_the_search_for_oracles(tmp_path):
    arena, place = Arena(shutil.copytree(STORED.with_name("arena-1"), tmp_path / "arena")), tmp_path / "runner"
    sparse(place / "large.py", 32 << 20)
    copy = shutil.copy(arena.case_folder("greeter") / "oracle/oracle.py", place)
    with little_memory():
        found = list(runners.answers(arena, ["greeter"], runners.Runner(kind="mock", files=str(place))))
    assert Path(copy) in found
