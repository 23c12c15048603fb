import pytest

from orchestrator.errors import Refusal
from orchestrator.sandbox import recipes
from orchestrator.sandbox.environments import environment


def test_lists_give_one_image_whatever_their_order():
    assert environment([], []) is recipes.base()
    one, other = environment(["cargo", "rustc"], ["a==1", "b>=2"]), environment(["rustc", "cargo"], ["b >= 2", "a==1"])
    assert one.tag == other.tag != environment(["cargo", "rustc"], ["a==1"]).tag


@pytest.mark.parametrize("entry", ["--no-index", "-r/etc/passwd", "gcc;true", "$(true)", "a@file:///a.whl", "../a", ""])
def test_an_entry_is_only_ever_a_name(entry):
    for packages, requirements in (([entry], []), ([], [entry])):
        with pytest.raises(Refusal, match="is not a"):
            environment(packages, requirements)


def test_a_wheels_script_runs_with_the_images_python(host):
    api, image = host.engine.api, host.images.for_trials(environment([], ["sqlparse==0.6.1"]))
    container = api.create_container(image, ["sqlformat", "--version"], user="1000", network_disabled=True)
    try:
        api.start(container)
        assert (api.wait(container)["StatusCode"], api.logs(container).strip()) == (0, b"0.6.1")
    finally:
        api.remove_container(container, force=True)
