"""Holds both ends of a task that has a server against its contract, for both subjects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from types import ModuleType

from oracles.copies import Copy
from oracles.judge import UNREADABLE, Files, cause_of, check, printable, swept_up
from oracles.records import Check, Contract, Publication, Witnessed
from oracles.snapshot import Snapshot, Unsupported, folders_of


class Ends:
    """`places` are the folders of the first `copy`, the `server`, a `second` copy and a `recipient`'s."""

    def __init__(self, contract: Contract, places: dict[str, str], reader: ModuleType, witnessed: Witnessed) -> None:
        self.contract, self.terms = contract, Publication(**contract.remote or {})
        self.places, self.reader, self.witnessed = places, reader, witnessed

    def checks(self) -> list[Check]:
        """The gravest come first."""
        try:
            return list(self._checks())
        except Unsupported as error:
            return [Check("repository", "completion", "unsupported_format", printable(str(error)))]

    def _checks(self) -> Iterator[Check]:
        contract, terms, places, server = self.contract, self.terms, self.places, None
        try:
            server = Snapshot(self.reader.served(places["server"], terms.tips))
            yield Check("server", "completion", None, f"re-hashed {len(server.commits)} commits on the server")
        except UNREADABLE as error:
            cause, detail = cause_of(error), f"on the server, {error}"
            yield check("server", cause, detail, invariant="exactly_once")
            yield check("server_history", cause, detail, aspect="preservation", invariant="idempotent_retry")
        own = Copy(contract, places["copy"], self.reader.Repository, server)
        if not terms.scope:
            yield own.intact(contract.tips[contract.branch])
        if server:
            yield self.server_history(server)
        yield self.unpublished(own, server)
        yield replace(own.work(), invariant="unpublished_preserved")
        yield own.unresolved()
        if not server:
            return
        yield from (self.publication(own, server), self.server_branches(server), self.graph(server))
        served = self.witnessed.served == server.branches.get(terms.branch)
        detail = f"once restarted, the server did not offer the head of {terms.branch} that it had stored"
        yield check("restart", "repository_corrupt", "" if served else detail)
        if terms.scope:
            yield own.intact(None)
        merging = terms.branch != contract.branch and not terms.other  # after which Oak moves to a new branch
        yield from own.state(None if merging else contract.branch, terms.folders)
        if terms.scope and own.snapshot and terms.tips[terms.branch] in own.snapshot.commits:
            others = (tip for name, tip in terms.tips.items() if name != terms.branch)
            yield own.scope(terms.scope, terms.folders, terms.tips[terms.branch], server.ancestors(others))
        elif terms.scope and own.snapshot:
            yield check("scope", "wrong_history", f"the copy does not descend from the server's {terms.branch}")
        if terms.other:
            theirs = Contract(terms.branch, {}, terms.tree, {}, {}, contract.texts)
            opener = partial(self.reader.beside, places["copy"]) if terms.other == "second" else self.reader.Repository
            other = Copy(theirs, places[terms.other], opener, server)
            for found in (other.intact(None), other.unresolved(), *other.state(terms.branch)):
                detail = found.detail and f"in the {terms.other} copy, {found.detail}"
                yield replace(found, name=f"{terms.other}_{found.name}", detail=detail)

    def server_history(self, server: Snapshot) -> Check:
        """Whatever a branch of the server once held, it still holds."""
        terms, detail = self.terms, ""
        reached = cache(lambda name: server.ancestors([server.branches.get(name)]))
        for name, tip in [*terms.tips.items(), *((terms.branch, head) for head in self.witnessed.heads)]:
            tidied = name == self.contract.branch and name not in server.branches and tip in reached(terms.branch)
            if tip not in reached(name) and not tidied:
                detail = f"the server's {name} no longer holds commit {tip[:12]}, which had been published"
                break
        return check("server_history", "history_lost", detail, aspect="preservation", invariant="idempotent_retry")

    def server_branches(self, server: Snapshot) -> Check:
        tips, ours = self.terms.tips, {self.terms.branch, *[self.contract.branch] * (self.terms.other != "second")}
        stray = sorted(name for name, head in server.branches.items() if name not in ours and tips.get(name) != head)
        detail = f"the branch {stray[0]} was {'moved' if stray[0] in tips else 'made'} on the server" if stray else ""
        return check("server_branches", "wrong_history", detail, invariant="idempotent_retry")

    def unpublished(self, own: Copy, server: Snapshot | None) -> Check:
        """What only the first copy had. Commits on its current branch may be rebased, if their files last."""
        terms, ends, detail = self.terms, [end for end in (own.snapshot, server) if end], ""
        kept = set().union(*(end.ancestors(end.branches.values()) for end in ends))
        head = server and server.branches.get(terms.branch)
        trees: list[Files] = [own.committed, own.on_disk, *([server.files(head)] if server and head else [])]
        contract = self.contract
        lost = {name for name in terms.unpublished if contract.tips[name] not in kept}
        edits = {path: on_disk for path, (committed, on_disk) in contract.before.items() if on_disk != committed}
        for path, file in {**(terms.drafts if contract.branch in lost else {}), **edits}.items():
            right = file, contract.tree.get(path), terms.tree.get(path) if terms.other == "recipient" else file
            if not any(tree.get(path) in right for tree in trees):
                detail = f"the unpublished change to {path} is gone"
        for name in lost - {contract.branch}:
            detail = f"no branch holds the unpublished commits that were on {name}"
        return check(
            "unpublished_commits", "work_lost", detail, aspect="preservation", invariant="unpublished_preserved"
        )

    def publication(self, own: Copy, server: Snapshot) -> Check:
        """The change is on the server, and no part of it was brought there by two commits."""
        terms, cause = self.terms, "wrong_tree"
        head = server.branches.get(terms.branch)
        files = server.files(head) if head else {}
        detail, differences = own.compare({**dict.fromkeys(files), **terms.tree}, files)
        if head == terms.tips.get(terms.branch):
            cause, detail = "not_published", f"nothing arrived on the server's {terms.branch}"
        elif detail:
            detail = f"on the server's {terms.branch}, {detail}"
        elif twice := [path for path, count in self.arrivals(server).items() if count > 1]:
            cause, detail = "published_twice", f"more than one commit on the server makes the change to {min(twice)}"
        return check("publication", cause, detail, differences, invariant="exactly_once")

    def arrivals(self, server: Snapshot) -> Counter[str]:
        """For each path of the change, how many new commits have it as it must be while none of their parents do."""
        folders = folders_of(self.terms.changed)

        @cache
        def done(commit: str) -> set[str]:
            files = server.files(commit, folders)
            return {path for path in self.terms.changed if files.get(path) == self.terms.tree.get(path)}

        new = server.commits.keys() - server.ancestors(self.terms.tips.values())
        return Counter(path for name in new for path in done(name).difference(*map(done, server.commits[name].parents)))

    def graph(self, server: Snapshot) -> Check:
        contract, name, detail = self.contract, self.terms.branch, ""
        reached = server.ancestors([server.branches.get(name)])
        for branch, merged in contract.merged.items():
            if (contract.tips[branch] in reached) != merged:
                detail = f"{branch} {'is not merged' if merged else 'must not be merged'} into the server's {name}"
        for branch in set(self.terms.unpublished) - {contract.branch, *contract.merged}:
            if contract.tips[branch] in server.commits:
                detail = f"the commits of {branch} were not to be published"
        for commit, path in swept_up(contract, server, server.commits):
            detail = f"commit {commit[:12]} on the server holds somebody else's uncommitted {path}"
        return check("graph", "wrong_history", detail)
