"""Saved images come back with their ids, and the cache key follows their inputs."""

import secrets
import tarfile
from io import BytesIO

import pytest

from orchestrator.campaign.image_cache import Survey, cache_key, save_images, with_parents
from orchestrator.campaign.sources import load_sources
from orchestrator.errors import Refusal
from orchestrator.sandbox import image_archive, recipes, transfer


def test_images_come_back_with_their_ids(host, tmp_path):
    engine, path = host.engine, tmp_path / "cache/images.tar"
    tagged, other = (
        recipes.Recipe("saved", recipes.IMAGES / "copy.Dockerfile", {"files/a": secrets.token_bytes()}) for _ in "ab"
    )
    by_id = host.images.for_trials(other)
    ids = {tagged.tag: host.images.for_trials(tagged), by_id: by_id}

    def save():
        with image_archive.drafting(path) as draft:
            transfer.save(engine, ids, draft)

    save()
    for name in ids:
        engine.api.remove_image(name)

    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(Refusal, match="not a whole archive"):
        image_archive.load(engine, path)
    with pytest.raises(Refusal, match="could not save"):
        save()
    assert [(each, each.stat().st_size) for each in path.parent.iterdir()] == [(path, len(whole) // 2)]

    path.write_bytes(whole)
    assert image_archive.load(engine, path) == [tagged.tag]
    assert {tag: engine.image(tag)["Id"] for tag in ids} == ids
    for tag in ids:
        engine.api.remove_image(tag)


@pytest.mark.parametrize(("tag", "problem"), [("theirs:1", "not Trialyard's"), ("trialyard/a:1", "could not load")])
def test_a_foreign_or_damaged_archive_is_refused(host, tmp_path, tag, problem):
    manifest, member = (
        b'[{"Config": "missing.json", "RepoTags": ["%s"]}]' % tag.encode(),
        tarfile.TarInfo("manifest.json"),
    )
    member.size = len(manifest)
    with tarfile.open(tmp_path / "images.tar", "w") as archive:
        archive.addfile(member, BytesIO(manifest))
    with pytest.raises(Refusal, match=problem):
        image_archive.load(host.engine, tmp_path / "images.tar")


def test_the_key_follows_the_images_and_neither_it_nor_a_refused_save_builds(host, tmp_path):
    def sources(seed, content):
        (tmp_path / "agent").mkdir(exist_ok=True)
        (tmp_path / "agent/main").write_text(content)
        (tmp_path / "m.toml").write_text(
            f'seed = {seed}\nworkflows = ["wide_config_refactor"]\nsubjects = ["oak"]\n'
            '[[agents]]\nkind = "command"\ncommand = ["true"]\nfiles = "agent"'
        )
        return load_sources(tmp_path / "m.toml", None)

    first, reseeded, changed = (cache_key(sources(*each), host) for each in [(1, "a"), (2, "a"), (1, "b")])
    assert first == reseeded != changed
    tags = {tag.split(":")[0]: tag for tag in with_parents(Survey(sources(1, "b"), host).recipes.values())}
    assert {"trialyard/evaluator", "trialyard/subject-oak", "trialyard/oak-binary"} <= set(tags)
    (tmp_path / "file").touch()
    with pytest.raises(Refusal, match=r"cannot write in .*file"):
        save_images(sources(1, "b"), host, tmp_path / "file/images.tar")
    assert not host.engine.image(tags["trialyard/agent"])
