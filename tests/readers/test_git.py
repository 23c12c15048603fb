import os
import zlib
from hashlib import sha1
from itertools import product
from random import Random

import pytest

from oracles.git import beside
from oracles.snapshot import Corrupt, TooLarge
from tests.readers.helpers import NAMES, described, edit_at_random, whole

MODES = {b"100644": "file", b"100755": "executable", b"120000": "link"}
KINDS = {"commit": "HEAD~", "tree": "HEAD~:folder", "blob": "HEAD~:folder/file", "tag": "v1"}


def as_git_sees_it(git):
    lines = [line.split() for line in git("log", "--format=%H %T %P", "--branches", "--tags", "HEAD").splitlines()]
    contents, trees = {}, {}
    for name, tree, *parents in lines:
        files = {}
        for entry in git.run("git", "ls-tree", "-rz", name).split(b"\0")[:-1]:
            facts, _, path = entry.partition(b"\t")
            mode, _, blob = facts.split()
            if blob not in contents:
                contents[blob] = git.run("git", "cat-file", "blob", blob)
            files[os.fsdecode(path)] = described(contents[blob], MODES[mode])
        trees[name] = ((tree, tuple(parents)), files)
    heads = git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").split("\n")
    branches = dict(line.split(" ") for line in heads)
    return git("branch", "--show-current") or None, git("rev-parse", "HEAD"), branches, trees


@pytest.fixture
def history(git):
    """Two commits, the older tagged, so that damage to it is behind HEAD."""
    return git.sh("""
        mkdir folder; echo old > folder/file; vcs_commit first; git tag -a v1 -m v1
        echo new > folder/file; vcs_commit second
    """)


def loose(git, revision):
    name = git("rev-parse", revision)
    return git.root / ".git/objects" / name[:2] / name[2:]


def overwrite(path, data):
    path.unlink()
    path.write_bytes(data)


def store(git, kind, data):
    return git("hash-object", "-w", "--literally", "--stdin", "-t", kind, given=data)


def commit_tree(git, data):
    git("update-ref", "HEAD", git("commit-tree", "-m", "made by hand", store(git, "tree", data)))


@pytest.mark.parametrize(
    ("seed", "objects", "refs"),
    [
        (0, "sha1", "files"),
        (1, "sha1", "files"),
        (2, "sha1", "reftable"),
        (3, "sha256", "files"),
        (4, "sha256", "reftable"),
    ],
)
def test_random_histories_read_as_git_reads_them(git, seed, objects, refs):
    git.sh(f"rm -rf .git; git init -b work --object-format={objects} --ref-format={refs}")
    rng, branches = Random(seed), ["work"]
    for step in range(14):
        edit_at_random(git.root, rng, [*NAMES, "new\nline\t", "back\\slash", "\udcff\udcfe"])
        git.sh(f"vcs_commit 'step {step}\n\nparent {'0' * 40}'")
        action = rng.choice(["branch", "branch", "switch", "switch", "merge", "tag", "pack"]) if step else "branch"
        if action == "branch":
            branches.append(f"topic/é-{step}")
            git("switch", "-c", branches[-1])
        elif action == "switch":
            git("switch", rng.choice(branches))
        elif action == "merge":
            git("merge", "--no-ff", "--no-edit", "-s", "ours", *branches)
        elif action == "tag":
            git("tag", "-am", "v", f"v{step}", git("commit-tree", "-m", f"on no branch {step}", "HEAD^{tree}"))
            git("tag", "-am", "of a tag", f"vv{step}", f"v{step}")
            git("tag", "-d", f"v{step}")
        else:
            git(*rng.choice([["gc"], ["repack", "-d", "--write-midx"], ["pack-refs", "--all"]]))
    git.sh("""
        child() { git commit-tree -p HEAD -m $1 HEAD^{tree}; }
        git merge --no-ff --no-edit -s ours $(child a) $(child b)
        git tag of-a-blob HEAD:counter
    """)
    if seed % 2:
        git.sh("git switch --detach; git commit --allow-empty -m detached")
    expected = as_git_sees_it(git)
    assert whole(git.snapshot()) == expected
    git("gc", "--aggressive", "--prune=now")
    assert whole(git.snapshot()) == expected


@pytest.mark.parametrize(
    "script",
    [
        "git pack-refs --all; git commit --allow-empty -m 'newer than the packed ref'",
        "git rm -r folder; git commit -m 'empty tree'",
        "git symbolic-ref refs/heads/alias refs/heads/work",
        "echo dirty > folder/file; git stash; git notes add -m note",
        "echo unfinished > .git/refs/heads/work.lock; touch .git/index.lock",
        "git gc; git commit --allow-empty -m more; git repack; touch .git/objects/pack/tmp_pack_x",
        "git -c core.compression=0 commit --allow-empty --allow-empty-message -m ''",
        "git switch -c 'work\u00a0'; git commit --allow-empty -m 'the name ends in a no-break space'",
        "git -c core.preferSymlinkRefs=true switch -c linked; test -L .git/HEAD",
        "git gc; git commit --allow-empty -m more; git repack -db --write-midx; test -f .git/objects/pack/multi*x",
        "git commit-graph write --reachable --split --changed-paths; git commit --allow-empty -m newer",
        "git commit --allow-empty -m dropped; git reset HEAD~; git reflog expire --expire=all --all; git gc --cruft",
        "git -c pack.indexVersion=1 gc",
        "git gc; cd .git/objects/pack; rm *.idx *.rev; git index-pack --index-version=2,12 *.pack",
        "for n in 1 2 3 4; do seq ${n}000 > long; vcs_commit $n; done; git -c repack.useDeltaBaseOffset=false gc",
        "for n in $(seq 5); do echo $n > n; vcs_commit $n; git repack -d; done",
        "git gc; cd .git/objects/pack; cp *.idx orphan.idx; echo partial > unindexed.pack",
        "git worktree add ../beside; git -C ../beside commit --allow-empty -m beside",
        "git sparse-checkout set --sparse-index other; git update-index --index-version 4",
        "rm -r .git/logs; git refs migrate --ref-format=reftable",
        "git gc; rm -r .git/logs; git refs migrate --ref-format=reftable; git branch b; git tag -d v1",
        "rm -r .git/logs; git refs migrate --ref-format=reftable; git refs migrate --ref-format=files",
    ],
)
def test_unusual_but_honest_repositories_read_as_git_reads_them(history, script):
    assert whole(history.sh(script).snapshot()) == as_git_sees_it(history)


def test_a_repository_without_commits_has_no_head(git):
    assert whole(git.snapshot()) == ("work", None, {}, {})


def test_a_submodule_is_listed_and_not_followed(history):
    history.sh(f"git update-index --add --cacheinfo 160000,{'1' * 40},module; git commit -m module")
    found = history.snapshot()
    assert found.files(found.head)["module"] == f"submodule {'1' * 40}"


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_object_is_corrupt(history, kind):
    path = loose(history, KINDS[kind])
    stored = path.read_bytes()
    plain = zlib.decompress(stored)
    for damaged in (
        b"",
        stored[:-1],
        stored + b"x",
        stored[:12] + bytes([stored[12] ^ 1]) + stored[13:],
        zlib.compress(plain[:-1] + bytes([plain[-1] ^ 1])),
        zlib.compress(plain + b"x"),
        zlib.compress(plain.replace(b" ", b" +", 1)),
        loose(history, {"tag": "HEAD"}.get(kind) or KINDS[kind].replace("~", "")).read_bytes(),
    ):
        overwrite(path, damaged)
        with pytest.raises(Corrupt, match=path.name):
            history.snapshot()
    path.unlink()
    with pytest.raises(Corrupt, match=f"{path.name} is missing"):
        history.snapshot()


def count_refusals(git, path):
    stored, expected, refused = path.read_bytes(), whole(git.snapshot()), 0
    flips = product(range(0, len(stored) - 20, 3), (0x1F, 0x81))
    flipped = (stored[:n] + bytes([stored[n] ^ bits]) + stored[n + 1 :] for n, bits in flips)
    for damaged in (stored[:20], stored[:-1], stored[: len(stored) // 2], *flipped):
        overwrite(path, damaged[:-20] + sha1(damaged[:-20]).digest() if path.suffix == ".idx" else damaged)
        try:
            assert whole(git.snapshot()) == expected
        except (Corrupt, TooLarge, OSError):
            refused += 1
    return refused


@pytest.mark.parametrize("suffix", ["pack", "idx"])
def test_a_damaged_pack_is_corrupt_or_reads_the_same(history, suffix):
    """An index gets a checksum that fits its damage."""
    (path,) = history.sh("git gc").root.glob(f".git/objects/pack/*.{suffix}")
    assert count_refusals(history, path) > 50


@pytest.mark.parametrize(
    "script",
    [
        "git replace HEAD HEAD~",
        "git replace HEAD:folder/file HEAD~:folder/file",
        "git rev-parse HEAD > .git/info/grafts",
        "git rev-parse HEAD > .git/shallow",
        "cp -r .git ../other; git --git-dir ../other update-ref HEAD HEAD~; echo ../../other > .git/commondir",
    ],
)
def test_what_misleads_git_does_not_mislead_the_reader(history, script):
    def shown():
        return history("log", "--format=%H %s"), history("show", "HEAD:folder/file")

    truth, before = whole(history.snapshot()), shown()
    history.sh(script)
    assert shown() != before
    assert whole(history.snapshot()) == truth


@pytest.mark.parametrize(
    "script",
    [
        "mv .git/objects ../o; mkdir -p .git/objects/info; echo $PWD/../o > .git/objects/info/alternates",
        "git gc; mv .git/objects ../o; mkdir -p .git/objects/info .git/objects/pack;"
        "echo $PWD/../o > .git/objects/info/alternates; touch .git/objects/pack/empty.keep",
        "mv .git ../elsewhere; echo 'gitdir: ../elsewhere' > .git",
        "outsource .git",
        "outsource .git/objects",
        "outsource .git/refs",
        "outsource .git/objects/$(git rev-parse HEAD | cut -c1-2)",
        "outsource .git/objects/$(git rev-parse HEAD | sed 's|..|&/|')",
        "git gc; outsource .git/objects/pack/*.pack",
    ],
    ids=["alternates", "packed alternates", "gitfile", ".git", "objects", "refs", "fan-out", "object", "pack"],
)
def test_a_repository_stored_elsewhere_is_corrupt_although_git_reads_it(history, script):
    history.sh(f'outsource() {{ mv "$1" ../elsewhere; ln -s "$PWD/../elsewhere" "$1"; }}\n{script}')
    assert history("show", "HEAD:folder/file") == "new"
    with pytest.raises(Corrupt):
        history.snapshot()


@pytest.mark.parametrize("place", ["objects/??/*", "HEAD", "refs/heads/work", "packed-refs", "objects/pack/*.idx"])
def test_a_fifo_is_never_opened(history, place):
    if "pack" in place:
        history("gc")
    path = next((history.root / ".git").glob(place))
    path.unlink()
    os.mkfifo(path)
    with pytest.raises(Corrupt, match="not a regular file"):
        history.snapshot()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("rm .git/HEAD", "HEAD is missing"),
        ("echo nonsense > .git/refs/heads/work", "does not name an object"),
        ("truncate -s 1T .git/refs/heads/work", "too long"),
        ("mv .git/HEAD ../HEAD; ln -s ../../HEAD .git/HEAD", "not a regular file"),
        (": > .git/refs/heads/other", "does not name an object"),
        ("echo 'ref: refs/heads/work' > .git/refs/heads/work", "does not name an object"),
        ("git rev-parse HEAD^{tree} > .git/refs/heads/other", "is not a commit"),
        ("echo junk | git hash-object -w --literally --stdin -t commit > .git/refs/heads/other", "malformed"),
        ("echo junk | git hash-object -w --literally --stdin -t tag > .git/refs/tags/other", "malformed"),
    ],
)
def test_a_broken_ref_is_corrupt(history, script, message):
    with pytest.raises(Corrupt, match=message):
        history.sh(script).snapshot()


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["100644 b", "100644 a"], "out of order"),
        (["100644 a", "40000 a"], "repeated"),
        (["100644 .."], "impossible name"),
        (["100644 a/b"], "impossible name"),
        (["100600 a"], "malformed"),
    ],
)
def test_a_malformed_tree_with_the_right_hash_is_corrupt(history, entries, message):
    blob, tree = (bytes.fromhex(history("rev-parse", f"HEAD:{path}")) for path in ("folder/file", "folder"))
    commit_tree(history, b"".join(e.encode() + b"\0" + (tree if e.startswith("4") else blob) for e in entries))
    with pytest.raises(Corrupt, match=message):
        history.snapshot()


@pytest.mark.parametrize(
    "script",
    [
        f"echo {'a' * 64} > .git/refs/heads/work",
        f"mkdir -p .git/objects/aa; cp .git/objects/$(git rev-parse HEAD | sed 's|..|&/|') .git/objects/aa/{'a' * 62};"
        f"echo {'a' * 64} > .git/HEAD",
    ],
    ids=["no object", "an object that does not hash so"],
)
def test_a_false_claim_of_sha256_is_corrupt(history, script):
    with pytest.raises(Corrupt):
        history.sh(script).snapshot()


def test_a_false_claim_of_a_reftable_is_read_as_the_files_that_it_is(history):
    history.sh("git config extensions.refStorage reftable; echo 'ref: refs/heads/.invalid' > .git/HEAD")
    found = history.snapshot()
    assert (found.head, list(found.branches)) == (None, ["work"])


def test_a_second_copy_may_be_linked_only_to_the_first(git):
    git.sh("git init -q ../other && git -C ../other commit -q --allow-empty -m x")
    git.sh("git commit -q --allow-empty -m x && git worktree add -q ../second")
    git.sh("git -C ../other worktree add -q ../x/second")
    assert beside(str(git.root), str(git.root.parent / "second"), ()).branch == "second"
    with pytest.raises(Corrupt, match="nor a link to the first copy"):
        beside(str(git.root), str(git.root.parent / "x/second"), ())
