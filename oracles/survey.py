"""Turns a newly built fixture and its builder's declaration into a contract.

The reader must find exactly what the builder says it made, so a fixture that the VCS stored otherwise
(an ignored file, say) is refused before any trial.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from oracles.checkout import Checkout
from oracles.judge import Opener, printable
from oracles.records import Contract
from oracles.snapshot import Snapshot


class BadFixture(Exception):
    pass


def survey(declared: dict[str, Any], root: str, opener: Opener, may_be_idle: bool = False) -> Contract:
    snapshot, checkout = Snapshot(opener(root, ())), Checkout(root)
    if not snapshot.head or not snapshot.branch:
        raise BadFixture("the fixture has no commit; call repo.commit() in fixture.py")
    stored, committed, written = snapshot.files(snapshot.head), declared["committed"], declared["written"]
    for path in sorted({*stored, *committed, *written}):
        if stored.get(path) != committed.get(path) or checkout.describe(path) != written.get(path):
            remedy = "check the fixture's ignore files, and change files only through repo's methods"
            raise BadFixture(f"{printable(path)} was not stored as fixture.py wrote it; {remedy}")
    expected, terms = declared["expected"], declared.get("terms", {})
    named = [*terms.get("free", ()), *filter(None, [terms.get("answer_file")])]
    if not named and not may_be_idle and all(stored.get(path) == file for path, file in expected.items()):
        raise BadFixture("doing nothing would pass; call repo.expect() with a change in fixture.py")
    dirty = {path for path in {*stored, *written} if stored.get(path) != written.get(path)}
    work = dirty - {*expected, *named} | set(declared.get("kept", ()))
    contract = Contract(
        branch=snapshot.branch,
        tips={**snapshot.branches, snapshot.branch: snapshot.head},
        tree={path: file for path, file in {**stored, **expected}.items() if file},
        before={},
        work={path: written.get(path) for path in sorted(work)},
        texts=declared["texts"],
        **terms,
    )
    for path in (*expected, *named, *filter(contract.is_open, stored)):
        contract.before[path] = stored.get(path), written.get(path)
    if problem := next(contradictions(contract, expected), None):
        raise BadFixture(printable(problem))
    return contract


def contradictions(contract: Contract, expected: Iterable[str]) -> Iterator[str]:
    for path in filter(contract.is_open, expected):
        yield f"{path} is both expected exactly and left to the agent; choose one in fixture.py"
    for name in contract.merged.keys() - (contract.tips.keys() - {contract.branch}):
        yield f"repo.expect_merged() names {name}, which is not another branch with a commit"
    if contract.free and not contract.test:
        yield "nothing judges the paths of repo.allow(); call repo.expect_output() too"
    if test := contract.test:
        if not contract.free:
            yield "the test has nothing to judge; name the paths that the agent may change with repo.allow()"
        if len(set(test["outputs"])) < 2:
            yield "a program that always prints the same would pass the test; give it cases with different outputs"
        within_reach = test["command"].encode() + "\n".join(test["files"].values()).encode("latin-1")
        if all(output.strip().encode() in within_reach for output in test["outputs"]):
            yield "the test's command or files hold its expected outputs, where the code under test can read them"
