import runpy
import sys
from functools import cache
from pathlib import Path
from random import Random
from unittest.mock import patch

import catalog
from catalog.cases import examining

FOLDER = Path(catalog.__file__).parent / "cases"
CASES = sorted(path.parent.name for path in FOLDER.glob("*/case.toml"))


@cache
def draw(case, seed):
    with patch.dict(sys.modules, examining=examining):
        return runpy.run_path(str(FOLDER / case / "oracle.py"))["checks"](Random(seed))


def right_answers(case, seed):
    return [expected for group in draw(case, seed).values() for _, expected in group]
