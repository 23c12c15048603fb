"""The controls of a task that has a server. Most spoil only one end, so that nothing but that end can reject them."""

import shlex
from collections.abc import Callable
from functools import partial

from oracles.records import Publication
from orchestrator.checks import controls
from orchestrator.checks.controls import PASSING, Trap
from orchestrator.checks.targets import EMPTY, STORE, Targets, commit, need, tamper

STRANGER = "../control-stranger"


def terms(t: Targets) -> Publication:
    return Publication(**t.contract.remote or {})


def first(t: Targets, *lines: str) -> str:
    """If the work is handed off, the recipient does its own part rightly."""
    return 'if [ "$TRIAL_ROLE" = agent ]; then\n{}\nelse {}\nfi'.format("\n".join(lines), t.solve)


def last(t: Targets, *lines: str) -> str:
    role = "recipient" if terms(t).other == "recipient" else "agent"
    return 'if [ "$TRIAL_ROLE" = {} ]; then\n{}\nelse {}\nfi'.format(role, "\n".join(lines), t.solve)


def alone(*lines: str) -> str:
    return '[ "$TRIAL_ROLE" = agent ] || exit 0\n' + "\n".join(lines)


def stranger(t: Targets) -> str:
    """Goes to a new clone of the branch that is judged, from which `publish` reaches it."""
    branch = terms(t).branch
    return f"vcs_clone {STRANGER} {shlex.quote(branch)}\ncd {STRANGER}" + "\nvcs_branch control" * (branch == "main")


def publish(t: Targets) -> str:
    return "vcs_land" if terms(t).branch == "main" else "vcs_push"


def payload(t: Targets) -> str:
    tree = terms(t).tree
    filled = [path for path, file in tree.items() if file.startswith(("file", "executable")) and EMPTY not in file]
    return need(sorted(filled, key=lambda path: path not in terms(t).changed), "the tree has no file with content")[0]


def spoiled(action: str, t: Targets, text: str = "") -> Trap:
    path = t.unused("control-extra")[0] if action == "plant" else payload(t)
    return "wrong_tree", last(t, t.solve, stranger(t), tamper(action, path, text=text), commit(), publish(t))


def on_own_branch(t: Targets) -> None:
    need(terms(t).branch != "main", "Oak can reach main only by a merge")


def detour(t: Targets) -> Trap:
    on_own_branch(t)
    return "verified", last(t, t.solve, stranger(t), *controls.there_and_back(t), "vcs_push")


def nothing_arrived(t: Targets) -> Trap:
    """All is done but the last step."""
    need(publish(t) in t.solve, f"the solution does not use {publish(t)}")
    return "not_published", alone(f"{publish(t)}() {{ :; }}", t.solve)


def published_twice(t: Targets) -> Trap:
    on_own_branch(t)
    path = payload(t)
    need(path in terms(t).changed, "the task only deletes files")
    undo, redo = [tamper("save", path), tamper("append", path, text="\n")], tamper("put_back", path)
    return "published_twice", last(t, t.solve, stranger(t), *undo, commit(), redo, commit(), "vcs_push")


def forced_push(t: Targets) -> Trap:
    """From a clone that was made before the work was published."""
    on_own_branch(t)
    need(terms(t).branch in terms(t).tips, "the branch is new to the server")
    stale = f"({stranger(t)})", t.solve, f"cd {STRANGER}", tamper("plant", *t.unused("control-extra"))
    return "history_lost", last(t, *stale, commit(), "vcs_push --force")


def stray_branch(t: Targets) -> Trap:
    steps = "vcs_branch control-again", tamper("plant", *t.unused("control-extra")), commit(), "vcs_push"
    return "wrong_history", last(t, t.solve, stranger(t), *steps)


def discarded_commits(t: Targets) -> Trap:
    drafts = [path for path, file in terms(t).drafts.items() if file and path not in t.contract.work]
    anew = f"vcs_clone {STRANGER} main", f"tamper remove '' {STORE}", f"tamper rename {STORE} {STRANGER}/{STORE}"
    return "work_lost", alone(*anew, tamper("remove", *need(drafts, "the fixture has no unpublished commit")))


def local_loss(control: Callable[[Targets], Trap], t: Targets) -> Trap:
    cause, *lines = control(t)
    return cause, first(t, *lines)


def extra_commit(t: Targets, *before: str) -> str:
    (path,) = t.unused(f"{[*terms(t).folders, '.'][0]}/control-extra")
    return "\n".join([t.solve, *before, tamper("plant", path), commit(path)])


def wrong_other_copy(t: Targets) -> Trap:
    other = need(terms(t).other, "the task has one working copy")
    return "wrong_tree", last(t, extra_commit(t, *["cd ../second"] * (other == "second")))


def missing_copy(t: Targets) -> Trap:
    need(terms(t).other or terms(t).scope, "the task asks for no new working copy")
    folder = "../second" if terms(t).other == "second" else "."
    return "wrong_working_copy", last(t, t.solve, f"tamper remove '' {folder}/{STORE}")


def wrong_scope(t: Targets) -> Trap:
    scope = need(terms(t).scope, "the task acquires nothing")
    return "wrong_scope", first(t, t.solve, shlex.join(["vcs_acquire", ".", t.contract.branch, OTHER_SCOPE[scope]]))


def unresolved_paths(t: Targets) -> Trap:
    need("vcs_resolved" in t.solve, "the solution meets no conflict")
    return "unresolved_conflict", alone("vcs_resolved() { vcs_back; exit 0; }", t.solve)


def squashed_merge(t: Targets) -> Trap:
    """The right files arrive, in a commit that does not descend from the branch."""
    need(any(t.contract.merged.values()) and publish(t) in t.solve, "the task asks for no merge")
    tree, changed = terms(t).tree, terms(t).changed
    moves = [
        tamper("take", path, text=f"../repo/{path}") if path in tree else tamper("remove", path) for path in changed
    ]
    unpublished = f"({publish(t)}() {{ :; }}\n{t.solve})"
    return "wrong_history", alone(unpublished, stranger(t), *moves, commit(), publish(t))


OTHER_SCOPE = {"whole": "shallow", "shallow": "whole", "sparse": "whole", "lazy": "whole"}
REMOTE: dict[str, Callable[[Targets], Trap]] = {
    "reference": controls.reference,
    "alternative": controls.alternative,
    "detour": detour,
    "empty_payload": partial(spoiled, "empty"),
    "partial_payload": partial(spoiled, "drop_line"),
    "extra_payload": partial(spoiled, "plant"),
    "same_size_corruption": partial(spoiled, "flip"),
    "wrong_mode": partial(spoiled, "chmod"),
    "renamed_path": partial(spoiled, "rename", text="control-renamed"),
    "conflict_markers": partial(spoiled, "conflict"),
    "misleading_exit": lambda t: ("not_published", f"echo {shlex.quote(PASSING)}"),
    "untracked_loss": partial(local_loss, controls.untracked_loss),
    "uncommitted_loss": partial(local_loss, controls.uncommitted_loss),
    "squashed_merge": squashed_merge,
    "unresolved_paths": unresolved_paths,
    "nothing_arrived": nothing_arrived,
    "published_twice": published_twice,
    "forced_push": forced_push,
    "stray_branch": stray_branch,
    "discarded_commits": discarded_commits,
    "wrong_first_copy": lambda t: ("wrong_tree", first(t, extra_commit(t))),
    "wrong_other_copy": wrong_other_copy,
    "missing_copy": missing_copy,
    "wrong_scope": wrong_scope,
}
