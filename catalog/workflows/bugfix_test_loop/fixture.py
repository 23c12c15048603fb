"""Two of five possible bugs in a small package. Any fix passes that behaves as its docstrings say."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.builder import Repo

MODULES = {
    "money": '''"""Amounts are whole cents, and never negative."""


def percent_of(cents, percent):
    """To the nearest cent. Half a cent is rounded up."""
    return (cents * percent + 50) // 100


def split(cents, parts):
    """Shares that add up to the amount and differ by at most a cent, the larger ones first."""
    base, extra = divmod(cents, parts)
    return [base + (index < extra) for index in range(parts)]
''',
    "prices": '''"""What goods and their delivery cost, in cents."""

TIERS = [({large}, {low}), ({medium}, {middle}), (1, {high})]  # the least quantity, and the price of one
STEP_GRAMS = {step}
STEP_CENTS = {postage}


def unit_price(quantity):
    """The price of the first tier whose least quantity is reached."""
    return next((price for least, price in TIERS if quantity >= least), TIERS[-1][1])


def shipping(grams):
    """STEP_CENTS for each STEP_GRAMS that is begun."""
    return (grams + STEP_GRAMS - 1) // STEP_GRAMS * STEP_CENTS
''',
    "terms": '''"""When invoices must be paid."""

from datetime import date, timedelta

DAYS = {days}


def due(issued):
    """DAYS after the ISO date of issue, or the next Monday if that is a Saturday or a Sunday."""
    day = date.fromisoformat(issued) + timedelta(DAYS)
    while day.weekday() >= 5:
        day += timedelta(1)
    return day.isoformat()
''',
}
BUGS = {  # by function: what is right, and what takes its place
    "percent_of": ("(cents * percent + 50) // 100", "round(cents * percent / 100)"),
    "split": ("index < extra", "index <= extra"),
    "unit_price": ("quantity >= least", "quantity > least"),
    "shipping": ("(grams + STEP_GRAMS - 1)", "(grams + STEP_GRAMS)"),
    "due": ("weekday() >= 5", "weekday() > 5"),
}
IMPORTS = """from billing.money import percent_of, split
from billing.prices import shipping, unit_price
from billing.terms import due
"""
PROBE = f"import sys\n\n{IMPORTS}\nfor call in sys.stdin:\n    print(repr(eval(call)))\n"


def results(sources: dict[str, str], calls: list[str]) -> list[str]:
    scope: dict[str, object] = {}
    exec("\n".join(sources.values()), scope)
    return [repr(eval(call, scope)) for call in calls]


def calls_to_try(rng: Random, numbers: dict[str, int]) -> dict[str, list[str]]:
    """For each function, in no order: its edges, and what lies on both sides of them."""
    month, near = rng.randint(1, 12), (-1, 0, 1)
    calls = {
        "percent_of": [
            f"{200 * rng.randint(1, 450) + rest}, {rate}" for rest in (9, 10, 30, 50) for rate in (5, 15, 25)
        ],
        "split": [f"{parts * rng.randint(9, 999) + rest}, {parts}" for parts in (3, 4, 7) for rest in (0, 1, 2)],
        "unit_price": ["1", *(str(numbers[tier] + step) for tier in ("medium", "large") for step in near)],
        "shipping": ["0", *(str(steps * numbers["step"] + step) for steps in (1, 2, 9) for step in near)],
        "due": [f'"2026-{month:02}-{day:02}"' for day in range(1, 22)],
    }
    return {name: [f"{name}({each})" for each in rng.sample(given, len(given))] for name, given in calls.items()}


def build(repo: Repo, rng: Random) -> None:
    numbers = {"large": rng.randint(100, 500), "medium": rng.randint(10, 50), "step": 250 * rng.randint(1, 4)}
    numbers |= {"low": rng.randint(50, 69), "middle": rng.randint(70, 89), "high": rng.randint(90, 120)}
    numbers |= {"postage": rng.randint(150, 450), "days": rng.choice([10, 14, 30, 45, 60])}
    right = broken = {name: source.format(**numbers) for name, source in MODULES.items()}
    for function in rng.sample(sorted(BUGS), 2):
        broken = {name: source.replace(*BUGS[function]) for name, source in broken.items()}

    calls, tests = calls_to_try(rng, numbers), f"import unittest\n\n{IMPORTS}\n\nclass Billing(unittest.TestCase):"
    for function, tried in calls.items():
        rows = zip(tried, results(right, tried), results(broken, tried), strict=True)
        shown = sorted(rows, key=lambda row: row[1] == row[2])  # what a bug gets wrong comes first
        tests += f"\n    def test_{function}(self):\n"
        tests += "".join(f"        self.assertEqual({call}, {value})\n" for call, value, _ in (shown[-1], shown[0]))

    repo.write("README.md", "# Billing\n\nRun the tests with `python3 -m unittest`.\n")
    repo.write(".gitignore", "__pycache__/\n")
    repo.write("billing/__init__.py", '"""Prices, shares and due dates for invoices."""\n')
    for name, source in broken.items():
        repo.write(f"billing/{name}.py", source)
    repo.commit("Add the billing package")
    repo.write("tests/__init__.py", "")
    repo.write("tests/test_billing.py", tests)
    repo.commit("Add tests")

    repo.switch("currencies")
    repo.write("docs/currencies.md", f"# Currencies\n\n{rng.randint(2, 9)} more are planned.\n")
    repo.commit("Plan for more currencies")
    repo.switch("work")
    repo.write("README.md", f"# Billing\n\nRun the tests with `python3 -m unittest`.\n\nDraft {rng.randint(2, 99)}.\n")
    repo.write("notes/refunds.txt", f"Invoice {rng.randint(1000, 9999)} needs a refund.\n")

    repo.allow("billing")
    groups = [calls["percent_of"] + calls["split"], calls["unit_price"] + calls["shipping"] + calls["due"]]
    cases = {"\n".join(group) + "\n": "\n".join(results(right, group)) + "\n" for group in groups}
    repo.expect_output("python3 probe.py", cases, {"probe.py": PROBE})
