import json
import time
import tomllib

import pytest

from orchestrator.campaign.sources import HARNESS, load_sources
from orchestrator.errors import Refusal
from orchestrator.tasks.documents import MAX_BYTES
from orchestrator.tasks.load import CATALOG, MAX_TEXT

BASE = {"workflows": '["./task"]', "subjects": '["git", "oak"]', "agents": '[{kind = "mock"}]'}
TASK = {
    "task/prompt.md": "Rename the key.\n\nThen commit.\n",
    "task/solution.sh": "touch a\nvcs_commit done\n",
    "task/fixture.py": "def build(repo, rng):\n    pass\n",
    "task/task.toml": "[limits]\npids = 64\n",
}


def toml(**keys):
    return "".join(f"{key} = {value}\n" for key, value in {**BASE, **keys}.items() if value is not None)


def mock(settings):
    return toml(agents=f'[{{kind = "mock", {settings}}}]')


def paid(settings):
    agents = '[{kind = "codex", provider = "p", model = "m"}]'
    return toml(agents=agents, providers=f'{{p = {{api = "openai", {settings}}}}}')


@pytest.fixture
def load(tmp_path):
    """Writes the manifest beside a task folder and any other files, and gives the digests of what it names."""

    def load(manifest=None, files=None, name="manifest.toml", campaign="results/campaign"):
        for path, content in {**TASK, name: manifest or toml(), **(files or {})}.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).unlink(missing_ok=True)
            if content is not None:
                (tmp_path / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        digests = load_sources(tmp_path / name, tmp_path / campaign).digests
        return {name: digest for name, digest in digests.items() if name != HARNESS}

    return load


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (toml(workflows=None), "workflows: is required"),
        (toml(subjects="[]"), "subjects: .*at least 1"),
        (toml(subjects='["svn"]'), r"subjects\[0\]: .*'git' or 'oak'.*svn"),
        (toml(subjects='["git", "GIT"]'), "subjects: git is listed twice"),
        (toml(repetitons=2), "repetitons: unknown key; did you mean repetitions"),
        (toml(memory_mb=64), "memory_mb: belongs in another table"),
        (toml(provider='{openai = {api = "openai"}}'), "provider: unknown key; did you mean providers"),
        (toml(agents='{kind = "mock"}'), "agents: is a list of tables"),
        (toml(repetitions=0), "repetitions: .*greater than or equal to 1"),
        (toml(repetitions=1.5), "repetitions: .*integer"),
        (toml(seed=-1), "seed: .*found -1"),
        (toml(variants=0), "there are no variants"),
        (toml(trial_timeout_seconds="nan"), "trial_timeout_seconds: .*found nan"),
        (toml(max_wall_seconds="inf"), "max_wall_seconds: .*found inf"),
        (toml(max_wall_seconds=10), "raise max_wall_seconds"),
        (toml(repetitions=51), "102 trials and max_trials is 100; raise max_trials"),
        (toml(compare='"model"'), "compare: .*'subject' or 'agent'"),
        (toml(limits="{memory_mb = 1}"), "limits.memory_mb: .*32"),
        (toml(oak='{version = "latest"}'), "oak.version: .*latest"),
        (toml(oak='{binary = "absent"}'), "absent does not exist"),
        (toml(workflows='["wide_config_refactr"]'), "did you mean wide_config_refactor"),
        (toml(workflows='["task", "./task"]'), "same folder name"),
        (toml(workflows='["~no-such-user/task"]'), "no-such-user"),
        (toml(agents='[{kind = "mok"}]'), "no agent kind mok; did you mean mock"),
        (toml(agents='[{kind = "command"}]'), "needs `command`"),
        (toml(agents='[{kind = "command", command = "ls -l"}]'), r"agents\[0\].command: .*list"),
        (toml(agents='[{kind = "mock", name = "a"}, {kind = "mock", name = "a"}]'), "same name"),
        (mock('command = ["ls"]'), "does not use `command`"),
        (mock('name = "../a"'), r"agents\[0\].name"),
        (mock('after = "a\\u0000"'), r"agents\[0\].after"),
        (mock('env = {"A=B" = "c"}'), r"agents\[0\].env.A=B"),
        (mock('image = "a", dockerfile = "b"'), "image or dockerfile, not both"),
        (mock('files = "absent"'), "absent does not exist"),
        (mock('files = "~no-such-user/agent"'), "no-such-user"),
        (mock('files = "manifest.toml"'), "is not a folder"),
        (mock('dockerfile = "task"'), "name the Dockerfile itself"),
        (paid('key_env = "K", base_url = "https://a.invalid/v1/chat/completions/"'), "take /chat/completions off"),
        ("seed = = 1", "not valid TOML: .*line 1"),
        (toml().encode("utf-16"), "not UTF-8"),
        (toml().encode("utf-16-le"), "NUL"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_manifest_is_refused_with_its_key_and_cause(load, manifest, message):
    with pytest.raises(Refusal, match=message):
        load(manifest)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('api_key = "sk-s3cret"', "export it, and name its variable in key_env"),
        ('key_env = "sk-s3cret"', "key_env is the name of a variable"),
        ('proxy_auth_env = "user:s3cret"', "proxy_auth_env is the name of a variable"),
        ('proxy = "https://user:s3cret@a.invalid"', "proxy must be .* no password"),
        ('proxy = "user:s3cret@a.invalid:8080"', "proxy must be an http"),
        ('proxy = "http://user:80/s3cret@a.invalid"', "proxy must be an http"),
        ('key_env = "K", base_url = "https://user:s3cret/@a.invalid"', "base_url must be an http"),
        ('key_env = "K", base_url = "sk-s3cret"', "base_url must be an http"),
        ('key_env = "K", base_url = "https://a.invalid?key=s3cret"', "base_url must be .* no query"),
    ],
)
def test_a_secret_in_a_providers_table_is_refused_and_not_repeated(load, settings, message):
    with pytest.raises(Refusal, match=message) as refusal:
        load(paid(settings))
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"seed": 1, "seed": 2}', "seed is given twice"), ("{,}", "not valid JSON: .*line 1"), ("[]", "dictionary")],
)
def test_bad_json_is_refused(load, text, message):
    with pytest.raises(Refusal, match=message):
        load(text, name="manifest.json")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"manifest.toml": None}, "manifest.toml is missing"),
        ({"task/fixture.py": None}, "fixture.py is missing"),
        ({"task/solution.sh": None}, "solution.sh is missing"),
        ({"task/prompt.md": " \n"}, "prompt.md is empty"),
        ({"task/prompt.md": "x" * (MAX_TEXT + 1)}, "prompt.md is larger than the limit"),
        ({"task/task.toml": "[limits]\npid = 64"}, "limits.pid: unknown key; did you mean pids"),
        ({"task/task.toml": 'dockerfile = "../env/Dockerfile"', "env/Dockerfile": ""}, "outside its folder"),
    ],
)
def test_a_bad_task_folder_is_refused(load, files, message):
    with pytest.raises(Refusal, match=message):
        load(files=files)


@pytest.mark.parametrize(
    ("manifest", "name", "message"),
    [
        pytest.param(toml(repetitions=10**15), "m.toml", "split it", id="repetitions"),
        pytest.param(toml(variants=10**15, max_trials=10_000), "m.toml", "split it", id="variants"),
        pytest.param(toml(max_trials=10_001), "m.toml", "max_trials: .*10000", id="max_trials"),
        pytest.param(toml() + "#" * MAX_BYTES, "m.toml", "larger than the limit", id="file size"),
        pytest.param(toml(seed="9" * 100_000), "m.toml", "not valid", id="digits"),
        pytest.param("a = " + "[" * 100_000, "m.toml", "not valid TOML", id="nested TOML"),
        pytest.param("[" * 100_000, "m.json", "not valid JSON", id="nested JSON"),
        pytest.param(
            toml(agents=f'[{{kind = "command", command = {["x" * 30_000] * 5}}}]'), "m.toml", "bulk", id="agent"
        ),
    ],
)
def test_limits_refuse_quickly(load, manifest, name, message):
    began = time.process_time()
    with pytest.raises(Refusal, match=message):
        load(manifest, name=name)
    assert time.process_time() - began < 2


@pytest.mark.parametrize(
    ("manifest", "name"),
    [
        pytest.param("\ufeff" + toml(), "manifest.toml", id="BOM"),
        pytest.param(toml().replace("\n", "\r\n"), "manifest.toml", id="CRLF"),
        pytest.param(toml().replace("\n", "\n\n# a comment\n"), "other.toml", id="blank lines"),
        pytest.param("\n".join(reversed(toml().splitlines())), "manifest.toml", id="key order"),
        pytest.param(toml(subjects='["Git", " OAK"]', agents='[{kind = "Mock"}]'), "manifest.toml", id="letter case"),
        pytest.param(toml(workflows='["task/"]'), "manifest.toml", id="path spelling"),
        pytest.param(toml(trial_timeout_seconds=120, variants=1, limits="{cpus = 2}"), "manifest.toml", id="defaults"),
        pytest.param("\ufeff" + json.dumps(tomllib.loads(toml())), "manifest.JSON", id="JSON"),
    ],
)
def test_spelling_does_not_change_a_manifests_digests(load, manifest, name):
    assert load(manifest, name=name) == load()


def test_a_catalog_name_is_found_in_any_letter_case(load):
    assert load(toml(workflows='["Wide_Config_Refactor"]')) == load(toml(workflows='["wide_config_refactor"]'))


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({path: "\ufeff" + text for path, text in TASK.items()}, id="BOM"),
        pytest.param({path: text.replace("\n", "\r\n") for path, text in TASK.items()}, id="CRLF"),
        pytest.param({path: f"\n{text}\n\n" for path, text in TASK.items() if ".py" not in path}, id="blank lines"),
        pytest.param({"task/.env": "A=1", "task/__pycache__/a.pyc": "", "task/data/.DS_Store": ""}, id="clutter"),
    ],
)
def test_spelling_does_not_change_a_tasks_digest(load, files):
    assert load() == load(files=files)


@pytest.mark.parametrize(
    ("keys", "files", "changed"),
    [
        ({"seed": 1}, {}, "the manifest"),
        ({"subjects": '["oak", "git"]'}, {}, "the manifest"),
        ({"oak": '{version = "0.108.1"}'}, {}, "the manifest"),
        ({}, {"task/prompt.md": "Do another thing."}, "task task"),
        ({}, {"task/solution.sh": "true"}, "task task"),
        ({}, {"task/fixture.py": "build = print"}, "task task"),
        ({}, {"task/task.toml": "[limits]\npids = 65"}, "task task"),
        ({}, {"task/data/asset.bin": b"\xff"}, "task task"),
        ({}, {"agent/run.sh": "false"}, "agent mock"),
        ({"agents": '[{kind = "mock", files = "agent", env = {A = "1"}}]'}, {}, "agent mock"),
    ],
)
def test_a_change_of_meaning_changes_the_digest_that_names_it(load, keys, files, changed):
    agents, script = {"agents": '[{kind = "mock", files = "agent"}]'}, {"agent/run.sh": "true"}
    before, after = load(toml(**agents), script), load(toml(**agents | keys), script | files)
    assert [name for name in before if before[name] != after[name]] == [changed]


@pytest.mark.parametrize(
    ("manifest", "files"),
    [
        pytest.param(mock('files = "."'), {}, id="files above the task"),
        pytest.param(mock('files = "task"'), {}, id="files are the task"),
        pytest.param(mock('files = "shortcut"'), {}, id="files link to the task"),
        pytest.param(mock('files = "results"'), {"results/run.sh": ""}, id="files above the campaign"),
        pytest.param(mock(f'files = "{CATALOG}"'), {}, id="files are the catalog"),
        pytest.param(mock(f'files = "{CATALOG}/workflows"'), {}, id="files are the catalog's tasks"),
        pytest.param(mock('dockerfile = "Dockerfile"'), {"Dockerfile": ""}, id="agent's Dockerfile above the task"),
        pytest.param(toml(), {"task/task.toml": 'dockerfile = "Dockerfile"', "task/Dockerfile": ""}, id="task's own"),
    ],
)
def test_answers_never_go_into_an_agents_image(load, tmp_path, manifest, files):
    (tmp_path / "shortcut").symlink_to("task")
    with pytest.raises(Refusal, match="would go into an agent's image"):
        load(manifest, files)


def test_a_dockerfile_in_a_subfolder_of_the_task_is_accepted_and_hashed(load):
    settings = {"task/task.toml": 'dockerfile = "image/Dockerfile"'}
    first, second = (load(files={**settings, "task/image/Dockerfile": f"FROM {base}"}) for base in "ab")
    assert first["task task"] != second["task task"]


def test_a_campaign_inside_a_task_is_refused(load):
    with pytest.raises(Refusal, match="inside the task"):
        load(campaign="task/results")
