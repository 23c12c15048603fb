"""Holds both ends of a task that has a server against its contract, for both subjects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from types import ModuleType

from oracles.copies import Copy
from oracles.judge import Files, printable
from oracles.records import Check, Contract, Publication, Witnessed
from oracles.snapshot import Corrupt, Snapshot, TooLarge, Unsupported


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
        except (Corrupt, TooLarge, OSError) as error:
            cause = "repository_too_large" if isinstance(error, TooLarge) else "repository_corrupt"
            detail = printable(f"on the server, {error}")
            yield Check("server", "completion", cause, detail, invariant="exactly_once")
            yield Check("server_history", "preservation", cause, detail, invariant="idempotent_retry")
        own = Copy("", contract, places["copy"], self.reader.Repository, server)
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
        yield own.check("restart", "repository_corrupt", "" if served else detail)
        if terms.scope:
            yield own.intact(None)
        merging = terms.branch != contract.branch and not terms.other  # after which Oak moves to a new branch
        yield from own.state(None if merging else contract.branch, terms.folders)
        if terms.scope and own.snapshot and terms.tips[terms.branch] in own.snapshot.commits:
            others = (tip for name, tip in terms.tips.items() if name != terms.branch and tip in server.commits)
            yield own.scope(terms.scope, terms.folders, terms.tips[terms.branch], server.ancestors(others))
        elif terms.scope and own.snapshot:
            yield own.check("scope", "wrong_history", f"the copy does not descend from the server's {terms.branch}")
        if terms.other:
            theirs = Contract(terms.branch, {}, terms.tree, {}, {}, contract.texts)
            opener = partial(self.reader.beside, places["copy"]) if terms.other == "second" else self.reader.Repository
            other = Copy(f"{terms.other}_", theirs, places[terms.other], opener, server)
            for check in (other.intact(None), other.unresolved(), *other.state(terms.branch)):
                yield replace(check, detail=check.detail and f"in the {terms.other} copy, {check.detail}")

    def server_history(self, server: Snapshot) -> Check:
        """Whatever a branch of the server once held, it still holds."""
        terms, detail = self.terms, ""
        reached = cache(lambda name: server.ancestors(filter(None, [server.branches.get(name)])))
        for name, tip in [*terms.tips.items(), *((terms.branch, head) for head in self.witnessed.heads)]:
            tidied = name == self.contract.branch and name not in server.branches and tip in reached(terms.branch)
            if tip not in reached(name) and not tidied:
                detail = f"the server's {name} no longer holds commit {tip[:12]}, which had been published"
                break
        cause = "history_lost" if detail else None
        return Check("server_history", "preservation", cause, printable(detail), invariant="idempotent_retry")

    def server_branches(self, server: Snapshot) -> Check:
        tips, ours = self.terms.tips, {self.terms.branch, *[self.contract.branch] * (self.terms.other != "second")}
        stray = sorted(name for name, head in server.branches.items() if name not in ours and tips.get(name) != head)
        detail = f"the branch {stray[0]} was {'moved' if stray[0] in tips else 'made'} on the server" if stray else ""
        cause = "wrong_history" if detail else None
        return Check("server_branches", "completion", cause, printable(detail), invariant="idempotent_retry")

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
        cause = "work_lost" if detail else None
        return Check("unpublished_commits", "preservation", cause, printable(detail), invariant="unpublished_preserved")

    def publication(self, own: Copy, server: Snapshot) -> Check:
        """The change is on the server, and no part of it was brought there by two commits."""
        terms, cause = self.terms, None
        head = server.branches.get(terms.branch)
        files = server.files(head) if head else {}
        detail, differences = own.compare({**dict.fromkeys(files), **terms.tree}, files)
        if head == terms.tips.get(terms.branch):
            cause, detail = "not_published", f"nothing arrived on the server's {terms.branch}"
        elif detail:
            cause, detail = "wrong_tree", f"on the server's {terms.branch}, {detail}"
        elif twice := [path for path, count in self.arrivals(server).items() if count > 1]:
            cause, detail = "published_twice", f"more than one commit on the server makes the change to {min(twice)}"
        return Check("publication", "completion", cause, printable(detail), differences, "exactly_once")

    def arrivals(self, server: Snapshot) -> Counter[str]:
        """For each path of the change, how many new commits have it as it must be while none of their parents do."""

        @cache
        def done(commit: str) -> set[str]:
            files = server.files(commit)
            return {path for path in self.terms.changed if files.get(path) == self.terms.tree.get(path)}

        new = server.commits.keys() - server.ancestors(tip for tip in self.terms.tips.values() if tip in server.commits)
        return Counter(path for name in new for path in done(name).difference(*map(done, server.commits[name].parents)))

    def graph(self, server: Snapshot) -> Check:
        contract, name, detail = self.contract, self.terms.branch, ""
        reached = server.ancestors(filter(None, [server.branches.get(name)]))
        for branch, merged in contract.merged.items():
            if (contract.tips[branch] in reached) != merged:
                detail = f"{branch} {'is not merged' if merged else 'must not be merged'} into the server's {name}"
        for branch in set(self.terms.unpublished) - {contract.branch, *contract.merged}:
            if contract.tips[branch] in server.commits:
                detail = f"the commits of {branch} were not to be published"
        theirs = {(path, file) for path, file in contract.work.items() if file and file != contract.tree.get(path)}
        for commit in sorted(server.commits) if theirs else ():
            for path, _ in sorted(theirs & server.files(commit).items()):
                detail = f"commit {commit[:12]} on the server holds somebody else's uncommitted {path}"
        return Check("graph", "completion", "wrong_history" if detail else None, printable(detail))
