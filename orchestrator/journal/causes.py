"""The fixed list of causes, with the outcome that each gives and what it is attributed to."""

from typing import Literal, NamedTuple, get_args

Outcome = Literal["success", "failure", "timeout", "infrastructure_failure", "interrupted", "skipped"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
ArenaOutcome = Literal["PASS", "FALSE_COMPLETE", "STOPPED", "FAIL", "ERROR", "RUNNING", "DEFERRED"]
JUDGED = ("success", "failure", "timeout")


class Cause(NamedTuple):
    outcome: Outcome
    attribution: Literal["vcs", "task", "limit", "infrastructure"] | None
    arena: ArenaOutcome = "ERROR"


CAUSES = {
    "verified": Cause("success", None, "PASS"),
    "repository_corrupt": Cause("failure", "vcs"),
    "history_lost": Cause("failure", "vcs"),
    "work_lost": Cause("failure", "vcs"),
    "wrong_history": Cause("failure", "vcs"),
    "not_committed": Cause("failure", "vcs"),
    "unresolved_conflict": Cause("failure", "vcs"),
    "not_published": Cause("failure", "vcs"),
    "published_twice": Cause("failure", "vcs"),
    "wrong_scope": Cause("failure", "vcs"),
    "no_change": Cause("failure", "task"),
    "wrong_tree": Cause("failure", "task"),
    "wrong_answer": Cause("failure", "task"),
    "tests_failed": Cause("failure", "task"),
    "wrong_working_copy": Cause("failure", "task"),
    "false_completion": Cause("failure", "task", "FALSE_COMPLETE"),
    "agent_stopped": Cause("failure", "task", "STOPPED"),
    "not_completed": Cause("failure", "task", "FAIL"),
    "runner_error": Cause("failure", "task"),
    "oracle_error": Cause("failure", "task"),  # it judged both controls, so the candidate is what broke it
    "sandbox_broken": Cause("failure", "task", "FAIL"),
    "memory_limit": Cause("failure", "limit", "FAIL"),
    "disk_limit": Cause("failure", "limit", "FAIL"),
    "spending_limit": Cause("failure", "limit", "FAIL"),
    "repository_too_large": Cause("failure", "limit"),
    "agent_timeout": Cause("timeout", "limit"),
    "engine_error": Cause("infrastructure_failure", "infrastructure"),
    "provider_outage": Cause("infrastructure_failure", "infrastructure"),
    "usage_overrun": Cause("infrastructure_failure", "infrastructure"),
    "setup_failed": Cause("infrastructure_failure", "infrastructure"),
    "evaluator_error": Cause("infrastructure_failure", "infrastructure"),
    "unsupported_format": Cause("infrastructure_failure", "infrastructure"),
    "fault_not_fired": Cause("infrastructure_failure", "infrastructure"),
    "controller_error": Cause("infrastructure_failure", "infrastructure"),
    "operator_stop": Cause("interrupted", "infrastructure", "RUNNING"),
    "controller_lost": Cause("interrupted", "infrastructure", "RUNNING"),
    "node_lost": Cause("interrupted", "infrastructure", "RUNNING"),
    "uncertain_start": Cause("interrupted", "infrastructure", "RUNNING"),
    "budget_truncated": Cause("interrupted", "infrastructure"),
    "budget_exhausted": Cause("interrupted", "infrastructure"),
    "not_applicable": Cause("skipped", None),
    "stopped_early": Cause("skipped", None),
}
