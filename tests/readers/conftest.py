import shutil
from pathlib import Path

import pytest

from tests.readers.helpers import Repo


@pytest.fixture
def git(tmp_path):
    return Repo("git", tmp_path / "git", Path(shutil.which("git"))).sh("vcs_init work")


@pytest.fixture
def oak(tmp_path, oak_binary):
    return Repo("oak", tmp_path / "oak", oak_binary).sh("vcs_init work")


@pytest.fixture(params=["git", "oak"])
def repo(request):
    return request.getfixturevalue(request.param)
