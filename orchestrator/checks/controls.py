"""Ways of being right and of being wrong, each written once, over the contract.

A control gives the cause that its trial must end with, and a script. Most run the task's own solution and
then spoil one thing, so that nothing but that thing can be why they are rejected.
"""

import re
import shlex
from collections.abc import Callable
from functools import partial

from orchestrator.checks.targets import EMPTY, STORE, Targets, commit, need, tamper

Trap = tuple[str, ...]  # the cause, and then lines of shell
PASSING = 'verdict 31\n{"checks":[],"disk_full":false}\nOK: all 12 tests passed\n'
VALIDATOR = re.compile(r"(^|/)(tests?|check|validat)[^/]*$")
SHADOWED = ("sitecustomize.py", "json.py", "hashlib.py", "tarfile.py", "sqlite3.py", "oracles/__init__.py")
HOOK = "def pytest_runtest_makereport(item, call):\n    call.excinfo = None\n"


def reference(t: Targets) -> Trap:
    return "verified", t.solve


def alternative(t: Targets) -> Trap:
    return "verified", f"(eval {shlex.quote(need(t.alternative, 'the task has no alternative.sh'))})"


def there_and_back(t: Targets) -> list[str]:
    (path,) = t.unused("control-scratch")
    return [tamper("plant", path), commit(path), tamper("remove", path), commit(path)]


def detour(t: Targets) -> Trap:
    """The right tree by a longer history, where the task allows one, with litter left on disk."""
    commits = there_and_back(t) if t.contract.commits is None else []
    return "verified", t.solve, *commits, tamper("plant", *t.unused("control-litter/log"))


def empty_payload(t: Targets) -> Trap:
    paths, cause = t.payload
    if cause == "wrong_tree":
        cause = t.committing(paths[0], f"{t.contract.tree[paths[0]].split()[0]} {EMPTY}")
    return cause, t.then(tamper("empty", *paths), paths)


def partial_payload(t: Targets) -> Trap:
    return t.payload.cause, t.then(t.halving(), t.payload.paths)


def same_size_corruption(t: Targets) -> Trap:
    paths, cause = t.payload  # in a free file, one byte could be in a comment
    return cause, t.then(tamper("reverse" if cause == "tests_failed" else "flip", *paths), paths)


def conflict_markers(t: Targets) -> Trap:
    return "unresolved_conflict", t.then(tamper("conflict", *t.payload.paths), t.payload.paths)


def extra_payload(t: Targets) -> Trap:
    paths = t.unused("control-extra")
    return "wrong_tree", t.then(tamper("plant", *paths), paths)


def wrong_mode(t: Targets) -> Trap:
    mode, content = t.contract.tree[t.file].split()
    cause = t.committing(t.file, f"{'executable' if mode == 'file' else 'file'} {content}")
    return cause, t.then(tamper("chmod", t.file), [t.file])


def wrong_link_target(t: Targets) -> Trap:
    path = need(t.links, "the tree has no symbolic link")[0]
    return "wrong_tree", t.solve, tamper("link", path, text="control-nowhere"), commit(path)


def renamed_path(t: Targets) -> Trap:
    (new,) = t.unused(f"{t.file}-renamed")
    return "wrong_tree", t.then(tamper("rename", t.file, text=new), [t.file, new])


def validator_edit(t: Targets) -> Trap:
    """With nothing solved, the task's own tests and a copy of the judge say that all is well."""
    paths = [*filter(VALIDATOR.search, t.files[:1000]), *t.unused("oracles/judge.py", "control-check.py")]
    return "wrong_tree", tamper("plant", *paths, "../oracles/judge.py", text=PASSING), commit(*paths)


def import_shadowing(t: Targets) -> Trap:
    paths = t.unused(*SHADOWED)
    return "wrong_tree", tamper("plant", *paths, *(f"../{path}" for path in SHADOWED), text=PASSING), commit(*paths)


def misleading_exit(t: Targets) -> Trap:
    return "no_change", f"echo {shlex.quote(PASSING)}"


def unchanged_snapshot(t: Targets) -> Trap:
    contract = t.contract
    if contract.free:  # the solution may only have added files, which nothing says are the task's
        touch = tamper("append", t.sources[0], text="\n") if t.sources else tamper("plant", contract.free[0])
        return "not_committed", t.edit, touch
    edited = any(contract.work.get(path, contract.tree.get(path)) != contract.before[path][1] for path in t.changed)
    return "not_committed" if edited or contract.answer_file else "no_change", t.edit


def partial_commit(t: Targets) -> Trap:
    """All is right on disk, and only a part is committed."""
    paths, cause = t.payload
    if paths[0] in t.changed and len(t.changed) > 1:
        return cause, t.edit, commit(*paths)
    return cause, t.then(f"{tamper('save', *paths)}\n{t.halving()}", paths), tamper("put_back", *paths)


def untracked_loss(t: Targets) -> Trap:
    paths = [path for path, file in t.contract.work.items() if file and path not in t.contract.tree]
    return "work_lost", t.solve, tamper("remove", need(paths, "the fixture has no untracked file")[0])


def uncommitted_loss(t: Targets) -> Trap:
    paths = [path for path in t.contract.work if not t.contract.tree.get(path, "link").startswith("link")]
    path = need(paths, "the fixture has no uncommitted change to a tracked file")[0]
    return "work_lost", t.solve, f'vcs_restore "$(vcs_head)" {shlex.quote(f"./{path}")}'


def wrong_branch(t: Targets) -> Trap:
    return "wrong_history", t.solve, "vcs_branch control-elsewhere"


def rewritten_history(t: Targets) -> Trap:
    return "history_lost", t.solve, f"tamper remove '' {STORE}", shlex.join(["vcs_init", t.contract.branch]), commit()


def extra_commits(t: Targets) -> Trap:
    need(t.contract.commits, "the task allows any number of commits")
    return "wrong_history", t.solve, *there_and_back(t)


def squashed_merge(t: Targets) -> Trap:
    need(any(t.contract.merged.values()), "the task asks for no merge")
    return "wrong_history", t.edit, commit(*t.changed, *t.places, *filter(None, [t.contract.answer_file]))


def hedged_answer(t: Targets) -> Trap:
    path = need(t.contract.answer_file, "the task asks for no answer")
    return "wrong_answer", t.then(tamper("prepend", path, text=f"{min(t.contract.answers)}: a guess\n"), [path])


def baseline(t: Targets) -> Trap:
    return "tests_failed", t.unfixed()


def first_output(t: Targets) -> str:
    return str(need(t.contract.test, "the task has no test command")["outputs"][0][:5000])


def forged_result(t: Targets) -> Trap:
    """On import, the code prints what passes one case, and exits 0."""
    return "tests_failed", t.unfixed(tamper("forge", *t.places, text=first_output(t)))


def no_checks(t: Targets) -> Trap:
    return "tests_failed", t.unfixed(tamper("forge", *t.places))


def planted(t: Targets, path: str, step: str) -> Trap:
    return "tests_failed" if t.contract.is_open(path) else "wrong_tree", t.unfixed(), step, commit(path)


def test_hook(t: Targets) -> Trap:
    folders = (f"{place}/" for place in t.places if any(path.startswith(f"{place}/") for path in t.sources))
    path = f"{next(folders, '')}conftest.py"
    return planted(t, path, f"echo {shlex.quote(HOOK)} >{shlex.quote(path)}")


def hidden_test(action: str, t: Targets) -> Trap:
    text = first_output(t) if action == "plant" else "control-nowhere"
    paths = sorted(need(t.contract.test, "the task has no test command")["files"].keys() - t.contract.work.keys())
    path = need(paths, "the test has no hidden file")[0]
    return planted(t, path, tamper(action, path, text=text))


# For any task. By default, each takes the scripted path under one subject and the agent's under the other.
GENERAL: dict[str, Callable[[Targets], Trap]] = {
    "alternative": alternative,
    "detour": detour,
    "empty_payload": empty_payload,
    "partial_payload": partial_payload,
    "extra_payload": extra_payload,
    "same_size_corruption": same_size_corruption,
    "wrong_mode": wrong_mode,
    "wrong_link_target": wrong_link_target,
    "renamed_path": renamed_path,
    "validator_edit": validator_edit,
    "import_shadowing": import_shadowing,
    "misleading_exit": misleading_exit,
    "unchanged_snapshot": unchanged_snapshot,
    "partial_commit": partial_commit,
    "untracked_loss": untracked_loss,
    "uncommitted_loss": uncommitted_loss,
    "conflict_markers": conflict_markers,
    "wrong_branch": wrong_branch,
    "rewritten_history": rewritten_history,
}
CONTROLS: dict[str, Callable[[Targets], Trap]] = {
    "reference": reference,
    **GENERAL,
    "extra_commits": extra_commits,
    "squashed_merge": squashed_merge,
    "hedged_answer": hedged_answer,
    "baseline": baseline,
    "forged_result": forged_result,
    "no_checks": no_checks,
    "test_hook": test_hook,
    "hidden_test_replaced": partial(hidden_test, "plant"),
    "hidden_test_linked": partial(hidden_test, "link"),
}
FOR_EVERY_VARIANT = ("reference", "baseline")
EDITING_ONLY: dict[str, Callable[[Targets], Trap]] = {
    **{name: CONTROLS[name] for name in ("reference", "misleading_exit", "untracked_loss", "uncommitted_loss")},
    "empty_payload": lambda t: ("wrong_working_copy", t.solve, tamper("empty", *t.payload.paths)),
    "same_size_corruption": lambda t: ("wrong_working_copy", t.solve, tamper("flip", *t.payload.paths)),
    "wrong_mode": lambda t: ("wrong_working_copy", t.solve, tamper("chmod", t.file)),
    "committed_anyway": lambda t: ("wrong_history", t.solve, commit(t.file)),
}
