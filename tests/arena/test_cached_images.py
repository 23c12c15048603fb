"""An arena's images go into the file that CI caches."""

import io
import json
from hashlib import sha256

from orchestrator.campaign.image_cache import gather
from orchestrator.cli.images import arena_sources
from orchestrator.sandbox import recipes
from tests.engine.harness import trialyard


def set_image(desk, name, image):
    """As if the case had been admitted with it."""
    case, catalog = desk.folder / "cases" / name / "case.json", desk.folder / "catalog.json"
    case.write_text(json.dumps(json.loads(case.read_text()) | {"image": image}))
    listed = json.loads(catalog.read_text())
    listed["cases"][name] = sha256(case.read_bytes()).hexdigest()
    catalog.write_text(json.dumps(listed))


def test_a_cases_image_is_saved_by_our_tag_or_else_by_its_id(desk, host):
    ours = host.images.ensure(recipes.base())
    dockerfile = io.BytesIO(f"FROM {ours}\nLABEL theirs=1".encode())  # the Engine's cache gives it one id in every run
    list(host.engine.api.build(fileobj=dockerfile, tag="trialyard-test-theirs", rm=True))
    set_image(desk, "plain", theirs := host.engine.image("trialyard-test-theirs")["Id"])
    names = gather(arena_sources(None, desk.folder), host)
    assert {name for name in names if not name.startswith("trialyard/")} == {theirs}
    assert ours in names and recipes.subject(theirs, recipes.git()).tag in names


def test_the_key_needs_no_image_and_saving_does(desk, tmp_path):
    before = trialyard("images", "key", "--arena", desk.folder).stdout
    set_image(desk, "plain", f"sha256:{'0' * 64}")
    assert trialyard("images", "key", "--arena", desk.folder).stdout != before
    refused = trialyard("images", "save", tmp_path / "images.tar", "--arena", desk.folder, expect=2)
    assert "the image of plain is not on this Engine" in refused.stderr
