"""Turns a newly built fixture and its builder's declaration into a contract.

The reader must find exactly what the builder says it made, so a fixture that the VCS stored otherwise
(an ignored file, say) is refused before any trial.
"""

from typing import Any

from oracles.checkout import Checkout
from oracles.judge import Opener, printable
from oracles.records import Contract
from oracles.snapshot import Snapshot


class BadFixture(Exception):
    pass


def survey(declared: dict[str, Any], root: str, opener: Opener) -> Contract:
    snapshot, checkout = Snapshot(opener(root, ())), Checkout(root)
    if not snapshot.head or not snapshot.branch:
        raise BadFixture("the fixture has no commit; call repo.commit() in fixture.py")
    stored, committed, written = snapshot.files(snapshot.head), declared["committed"], declared["written"]
    for path in sorted({*stored, *committed, *written}):
        if stored.get(path) != committed.get(path) or checkout.describe(path) != written.get(path):
            raise BadFixture(
                f"{printable(path)} was not stored as fixture.py wrote it; check the fixture's ignore files"
            )
    expected = declared["expected"]
    if all(stored.get(path) == file for path, file in expected.items()):
        raise BadFixture("doing nothing would pass; call repo.expect() with a change in fixture.py")
    dirty = {path for path in {*stored, *written} if stored.get(path) != written.get(path)}
    return Contract(
        branch=snapshot.branch,
        tips={**snapshot.branches, snapshot.branch: snapshot.head},
        tree={path: file for path, file in {**stored, **expected}.items() if file},
        before={path: (stored.get(path), written.get(path)) for path in expected},
        work={path: written.get(path) for path in sorted(dirty - expected.keys())},
        texts=declared["texts"],
    )
