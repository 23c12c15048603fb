"""Adds to a new fixture's contract what its server holds, and what that must come to hold."""

from dataclasses import replace
from types import ModuleType
from typing import Any

from oracles.partial import Partial
from oracles.records import Contract, Publication
from oracles.snapshot import Snapshot
from oracles.survey import BadFixture, survey


def survey_ends(declared: dict[str, Any], workspace: str, reader: ModuleType) -> Contract:
    asked, server = declared["remote"], Snapshot(reader.served(workspace, ()))
    root, branch, terms = f"{workspace}/{asked['checkout']}", asked["branch"], declared["terms"]
    if terms.pop("free") or terms.keys() - {"merged"}:
        raise BadFixture("a task with a server expects exact files and merges; remove its other terms from fixture.py")

    def opener(root: str, _: object) -> Partial:
        return Partial(reader.Repository(root, ()), server)

    merged, own = terms.pop("merged"), Snapshot(opener(root, ()))
    contract = survey(declared, root, opener, may_be_idle=True)
    if unknown := merged.keys() - contract.tips.keys():
        raise BadFixture(f"repo.expect_merged() names {min(unknown)}, which the working copy has no commit on")
    unpublished = sorted(name for name, tip in contract.tips.items() if tip not in server.commits)
    if asked["scope"] and (unpublished or contract.work):
        raise BadFixture("the agent starts with no working copy, so commit and push everything in fixture.py")
    if asked["other"] == "second" and branch not in server.branches:
        raise BadFixture(f"the server has no branch {branch} for a second copy; push it in fixture.py")

    before = server.files(server.branches.get(branch) or server.branches["main"])
    tree = {**(before if asked["other"] == "second" else contract.tree), **asked["later"]}
    tree = {path: file for path, file in tree.items() if file}
    if not (changed := sorted(path for path in {*before, *tree} if before.get(path) != tree.get(path))):
        raise BadFixture("doing nothing would pass; leave something to publish in fixture.py")
    base = tip = contract.tips[contract.branch]
    while base not in server.commits:
        base = own.commits[base].parents[0]
    shared, local = own.files(base), own.files(tip)
    publication = Publication(
        branch=branch,
        tips=server.branches,
        tree=tree,
        changed=changed,
        unpublished=unpublished,
        drafts={path: local.get(path) for path in sorted({*shared, *local}) if shared.get(path) != local.get(path)},
        scope=asked["scope"],
        folders=asked["folders"],
        other=asked["other"],
    )
    return replace(contract, merged=merged, remote=vars(publication))
