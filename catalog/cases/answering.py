"""The probe's side of examining.py, for Python projects. Each question is an expression."""

import json
import sys
from typing import Any

from examining import MARK


def answer(names: dict[str, Any]) -> None:
    answers = []
    for question in json.load(sys.stdin):
        try:
            answers.append(eval(question, names))
        except Exception as error:
            answers.append({"error": f"{type(error).__name__}: {error}"[:300]})
    sys.stdout.write(f"\n{MARK}{json.dumps(answers, default=repr)}\n")
