"""Tasks and agents that bring their own image or files."""

import json
import shutil

import pytest

from orchestrator.sandbox import recipes
from tests.engine.harness import SMALL, Yard, mock_agent, shell_agent

ON_BASE = "ARG BASE\nFROM $BASE\n"
# Nothing but four programs: no Python, no shell, no /etc, and libraries in no usual place.
BARE = f"""{ON_BASE}RUN mkdir -p /out/bin /out/odd && cp /bin/chmod /bin/ln /bin/ls /bin/mkdir /out/bin \\
 && cp -L $(ldd /bin/ls | grep -o '/[^ ]*') /out/odd && cp --parents -L $(ldd /bin/ls | grep -o '/[^ ]*/ld-[^ ]*') /out
FROM scratch
COPY --from=0 /out /
ENV LD_LIBRARY_PATH=/odd PYTHONHOME=/nowhere
"""
AS_ROOT = f"""{ON_BASE}COPY helper.py /usr/lib/python3/dist-packages/
RUN mkdir -p /root/.tools && printf '#!/bin/sh\\necho tool\\n' >/root/.tools/tool && chmod 755 /root/.tools/tool \\
 && chmod 700 /root && cp /bin/true /usr/bin/git
ENV PATH=/root/.tools:$PATH
USER nobody
ENTRYPOINT ["false"]
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def task(place, dockerfile, **files):
    shutil.copytree(SMALL, place / "task")
    write(place / "task", {"task.toml": 'dockerfile = "image/Dockerfile"', "image/Dockerfile": dockerfile, **files})
    return ["task"]


def test_an_image_without_python(tmp_path):
    agent = mock_agent("mock", "ls /bin; command -v python3 sh")
    yard = Yard(tmp_path, [agent], workflows=task(tmp_path, BARE), subjects=["git", "oak"])
    yard("run")
    assert [yard.output(row).split()[-4:] for row in yard.rows()] == [[b"chmod", b"ln", b"ls", b"mkdir"]] * 2


def test_dependencies_installed_as_root(tmp_path):
    agent = mock_agent("mock", "echo; python3 -c 'import helper'; tool; id -u; command -v git")
    workflows = task(tmp_path, AS_ROOT, **{"image/helper.py": "print('helper')"})
    yard = Yard(tmp_path, [agent], workflows=workflows, subjects=["oak"])
    yard("run")
    assert yard.output(yard.rows()[0]).split()[-3:] == [b"helper", b"tool", b"1000"]


def test_an_agents_own_files_and_dockerfile(tmp_path):
    files = {"bot/lib/main.py": "print('files')", "bot/.env": "KEY=made-up", "kit/marker": "dockerfile\n"}
    write(tmp_path, {**files, "kit/Dockerfile": f"{ON_BASE}COPY marker /marker"})
    script = "cd /opt/trialyard/agent; python3 lib/main.py; cat /marker; ls -A"
    yard = Yard(tmp_path, [shell_agent("own", script, files="bot", dockerfile="kit/Dockerfile")], repetitions=2)
    yard("run", "--limit", 1, expect=3)
    assert yard.output(yard.rows()[0]).split() == [b"files", b"dockerfile", b"lib"]
    write(tmp_path, {"bot/lib/main.py": "print('changed')"})
    assert "agent own" in yard("resume", expect=2).stderr


def test_named_images_and_a_supplied_oak(tmp_path, host, oak_binary):
    shutil.copytree(SMALL, tmp_path / "task")
    write(tmp_path, {"task/task.toml": f'image = "{host.images.ensure(recipes.base())}"\n[limits]\nworkspace_mb = 16'})
    agent = mock_agent("mock", "df -m --output=size .")
    yard = Yard(tmp_path, [agent], workflows=["task"], subjects=["oak"], oak={"binary": str(oak_binary)})
    yard("run")
    assert yard.output(yard.rows()[0]).split()[-1] == b"16"
    assert json.loads((yard.folder / "plan.json").read_text())["manifest"]["oak"]["binary"] == str(oak_binary)


@pytest.mark.parametrize(
    ("dockerfile", "cause"), [("VOLUME /data", "Dockerfile declares VOLUME /data"), ("RUN echo sorry; false", "sorry")]
)
def test_an_image_that_will_not_do(tmp_path, dockerfile, cause):
    yard = Yard(tmp_path, plan=False, workflows=task(tmp_path, ON_BASE + dockerfile))
    assert cause in yard("plan", "--manifest", yard.manifest, expect=2).stderr


def test_an_agents_image_cannot_replace_a_tasks(tmp_path, host):
    agent = {"kind": "mock", "image": host.images.ensure(recipes.base())}
    yard = Yard(tmp_path, [agent], plan=False, workflows=task(tmp_path, BARE))
    assert "would replace it" in yard("plan", "--manifest", yard.manifest, expect=2).stderr
