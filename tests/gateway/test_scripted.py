"""What the scripted provider makes of a campaign."""

import shutil
from pathlib import Path

from orchestrator.scripted.script import Script

STORED = Path(__file__).parents[1] / "stored"
SHELL = {"name": "shell", "parameters": {"properties": {"command": {}}}}


def first_request(campaign):
    prompt = next((STORED / campaign).glob("trials/*/prompt.txt")).read_text()
    return {"messages": [{"role": "user", "content": prompt}], "tools": [SHELL]}


def test_it_says_when_it_does_not_know_a_task_and_follows_a_folder_that_is_planned_anew(tmp_path):
    folder, warnings = shutil.copytree(STORED / "format-1", tmp_path / "campaign"), []
    script = Script(folder, (), 0, warnings.append)
    assert script.move(first_request("format-1")).tool == "shell" and not warnings
    assert script.move(first_request("format-1-server")).tool is None and str(folder) in warnings[0]
    shutil.rmtree(folder)
    shutil.copytree(STORED / "format-1-server", folder)
    assert script.move(first_request("format-1-server")).tool == "shell"
