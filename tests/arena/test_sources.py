"""Where a case's trees, problem and declaration come from, and what a candidate is."""

import io
import tarfile
import zipfile
from contextlib import nullcontext
from hashlib import sha256
from urllib.parse import parse_qs, urlsplit

import pytest

from oracles import changes
from oracles.candidate import Reading
from orchestrator.arena import issues, trees
from orchestrator.arena.declaration import load_declaration
from orchestrator.arena.flags import declare
from orchestrator.arena.materials import case_image, gather
from orchestrator.campaign.host import Host
from orchestrator.errors import Refusal
from orchestrator.sandbox.images import BuildOptions
from tests.arena.greeter import BROKEN, FIXED, GIT_ENV, PLAIN, commit, git, project, write
from tests.loopback import serving

GIT = trees.Git(GIT_ENV)


def bare_host(place, **environment):
    return Host(GIT_ENV | environment, BuildOptions(place / "cache"), lambda _: nullcontext())


def tar(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def test_a_commit_is_read_as_it_is_stored_and_nothing_of_it_runs(tmp_path):
    repo = tmp_path / "a repo"
    base, fix = project(repo)
    git(repo, "replace", base, fix)
    git(repo, "config", "core.fsmonitor", f"touch {tmp_path}/ran")
    git(repo, "config", "filter.x.clean", f"touch {tmp_path}/ran")
    write(repo, {".git/info/attributes": "* filter=x"})
    tree = GIT.read_commit(str(repo), base)
    assert (tree["greet.py"], tree["odd.txt"]) == ((changes.FILE, BROKEN.encode()), (changes.FILE, b"$Id$\n"))
    write(repo, {"build/big": "ignored", "new.txt": "new", "__pycache__/x.pyc": "x"})
    folder = GIT.read_folder(repo, tree)
    assert folder.keys() - tree.keys() == {"new.txt"} and "kept.log" in folder
    assert folder["greet.py"][1] == FIXED.encode() and not (tmp_path / "ran").exists()


def test_a_remote_commit(tmp_path):
    base, _ = project(tmp_path / "repo")
    wanted = GIT.read_commit(str(tmp_path / "repo"), base)
    assert GIT.read_commit(f"file://{tmp_path}/repo", base) == wanted
    git(tmp_path / "repo", "update-server-info")

    def answer(request):
        path = tmp_path / "repo/.git" / urlsplit(request.path).path.lstrip("/")
        return (200, path.read_bytes()) if path.is_file() else (404, b"")

    with serving(answer) as url:  # a server that cannot give one commit alone
        assert GIT.read_commit(url, base) == wanted
        with pytest.raises(Refusal, match="cannot read commit") as refusal:
            GIT.read_commit(url.replace("//", "//me:made-up-secret@"), "0" * 40)
    assert "made-up-secret" not in str(refusal.value)


def test_archives(tmp_path):
    packed = tar(tmp_path / "a.tgz", {"./p-1/setup.py": b"raise", "p-1/src/x": b"x", "p-1/.git/config": b"[core]"})
    wanted = {"setup.py": (changes.FILE, b"raise"), "src/x": (changes.FILE, b"x")}
    assert trees.within(trees.read_archive(packed), None, "it") == wanted
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as archive:
        for name, (_, content) in wanted.items():
            archive.writestr(name, content)
    assert trees.within(trees.read_archive(tmp_path / "a.whl"), None, "it") == wanted


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"../x": b""}, "outside"),
        ({"/x": b""}, "outside"),
        ({"a": b"", "a/b": b""}, "both"),
        ({"a": b"x" * 99}, "more"),
    ],
)
def test_bad_archives(tmp_path, monkeypatch, members, cause):
    monkeypatch.setattr(trees, "MAX_BYTES", 50)
    with pytest.raises(Refusal, match=cause):
        trees.read_archive(tar(tmp_path / "a.tgz", members))


def test_each_file_of_a_tar_counts_once_and_a_hard_link_at_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "MAX_FILES", 3)
    with tarfile.open(path := tmp_path / "a.tar", "w") as archive:
        (tmp_path / "a").write_bytes(b"12345")
        (tmp_path / "b").touch()
        (tmp_path / "c").hardlink_to(tmp_path / "a")
        for name in "abc":
            archive.add(tmp_path / name, f"./{name}")
    assert trees.read_archive(path)["c"] == (changes.FILE, b"12345")
    monkeypatch.setattr(trees, "MAX_BYTES", 9)
    with pytest.raises(Refusal, match="holds more"):
        trees.read_archive(path)


def test_an_issue_from_the_api(tmp_path):
    tokens = set()

    def answer(request):
        url = urlsplit(request.path)
        tokens.add(request.headers["authorization"])
        if url.path == "/repos/o/r/issues/7":
            return 200, {"title": "Broken", "body": "It is\r\nbroken", "comments": 105, "state": "closed"}
        if url.path == "/repos/o/r/issues/7/comments":
            start = (int(parse_qs(url.query)["page"][0]) - 1) * 100
            return 200, [{"body": f"c{n}", "user": {"login": "x"}} for n in range(105)][start : start + 100]
        return (200, ["junk"]) if url.path.endswith("/8") else (404, {})

    with serving(answer) as url:
        host = bare_host(tmp_path, GITHUB_API_URL=url, GH_TOKEN="made-up-token")
        issue = issues.fetch_issue("o/r#7", host)
        for number, cause in ((8, "not an issue"), (9, "answered 404")):
            with pytest.raises(Refusal, match=cause):
                issues.fetch_issue(f"o/r#{number}", host)
    assert [comment.body for comment in issue.comments] == [f"c{n}" for n in range(85, 105)]
    assert issue.text.startswith("# Broken\n\nIt is\nbroken") and tokens == {"Bearer made-up-token"}


@pytest.fixture
def flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base, fix = project(tmp_path / "repo")
    write(tmp_path, {"oracle.py": PLAIN, "issue.json": '{"title": "T", "body": "B\\nC", "comments": ["D"]}'})
    given = {"repository": "repo", "base": base, "reference": fix, "issue_file": "issue.json", "oracle": "oracle.py"}
    return given | {"checks": ["comma"], "split": "development"}


def test_files_as_people_save_them(tmp_path, flags):
    clean = gather("g", declare(flags), bare_host(tmp_path))
    for name in ("oracle.py", "issue.json"):
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + (tmp_path / name).read_bytes().replace(b"\n", b"\r\n"))
    assert gather("g", declare(flags | {"base": flags["base"].upper()}), bare_host(tmp_path)) == clean


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"base": "main"}, "full hash"),
        ({"base": None}, "--repository with --base"),
        ({"checks": ["a", "a"]}, "listed twice"),
        ({"checks": None}, "give --check"),
        ({"issue": "7"}, "owner/repo#123"),
        ({"issue_file": "oracle.py"}, "is not an issue"),
        ({"oracle": "repo/docs/a.txt"}, "could read the oracle"),
        ({"probe": "oracle.py"}, "among the probe's files"),
        ({"overlay": "repo"}, "may only add files"),
        ({"reference": "oracle.py", "reference_sha256": "0" * 64}, "the SHA-256 of"),
        ({"reference": "oracle.py", "reference_sha256": sha256(PLAIN.encode()).hexdigest()}, "not a whole tar"),
    ],
)
def test_refused_declarations(tmp_path, flags, changed, cause):
    with pytest.raises(Refusal, match=cause):
        given = {key: value for key, value in (flags | changed).items() if value}
        gather("g", declare(given).complete(), bare_host(tmp_path))


def test_no_answer_goes_into_an_image(tmp_path, flags, host):
    write(tmp_path, {"Dockerfile": "FROM scratch\nCOPY . /\n"})
    with pytest.raises(Refusal, match="would go into an agent's image"):
        case_image(declare(flags | {"dockerfile": "Dockerfile"}), tmp_path.parent / "arena", host)


def test_a_successor_shares_what_it_lacks(tmp_path):
    base, fix = project(tmp_path / "repo")
    sources = f'[base]\ngit = "../repo"\ncommit = "{base}"\n[reference]\ngit = "../repo"\ncommit = "{fix}"\n'
    first = {"case.toml": f'split = "holdout"\nchecks = ["a"]\n{sources}', "problem.md": "Old", "oracle.py": PLAIN}
    write(tmp_path / "first", first | {"overlay/tests/guards.py": "pass"})
    write(tmp_path / "second", {"case.toml": 'fixture_case = "first"\npreparation_note = "Note"', "problem.md": "New"})
    old, new = (gather(name, load_declaration(tmp_path / name), bare_host(tmp_path)) for name in ("first", "second"))
    assert (new.base, new.reference, new.under("oracle")) == (old.base, old.reference, old.under("oracle"))
    assert new.files["prompt.md"].endswith(b"New\n\nNote\n") and "tests/guards.py" in new.base.keys() & new.reference
    assert new.preparation["test_overlay_sha256"] == {"tests/guards.py": sha256(b"pass").hexdigest()}
    assert new.preparation["upstream_base_commit"] == base
    write(tmp_path / "first", {"case.toml": 'fixture_case = "second"'})
    with pytest.raises(Refusal, match="succeeds itself"):
        load_declaration(tmp_path / "second")


def test_a_candidate_has_the_files_that_git_would_add(tmp_path):
    rules = {"": "*.log\n!keep.log\n/top\nout/\na/**/z\n[\n\\#x\nsp \r\n", "sub": "!*.log\n*.tmp\n/here\n"}
    commit(tmp_path, {"out/tracked": "1", **{f"./{at}/.gitignore": text for at, text in rules.items()}})
    tree = {path: changes.entry(*file) for path, file in GIT.read_commit(str(tmp_path), "HEAD").items()}
    names = ["x.log", "keep.log", "top", "out/new", "out/keep.log", "a/b/c/z", "a/y", "#x", "sp", "x.tmp", "here", "["]
    write(tmp_path, {folder + name: "new" for folder in ("", "sub/", "sub/deep/", "other/") for name in names})
    reading = Reading({"tree": tree, "ignore": rules})
    reading.walk(str(tmp_path))
    assert reading.written.keys() == set(git(tmp_path, "ls-files", "-o", "--exclude-standard").splitlines())
    assert "out/tracked" in reading.tree


def test_a_sparse_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(MemoryError, match="changes more than"):
        Reading({"tree": {}, "ignore": {}}).walk(str(tmp_path))
