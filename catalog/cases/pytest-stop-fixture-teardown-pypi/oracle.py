from random import Random

from examining import Checks, Question, judge

MAXFAIL, STEPWISE = "--maxfail=1", "--stepwise"
ONE_ERROR, NO_ERROR, SEVERAL_ERRORS = [True], [False], [True, False, True, True]


def checks(rng: Random) -> Checks:
    def run(option: str, fails: str, clear: str = "", **scopes: list[bool]) -> Question:
        """A fixture for each scope, widest first, with finalizers that fail or do not."""
        numbers = iter(rng.sample(range(10**9), 20))
        fixtures = {f"of_{scope}": (scope, [(next(numbers), bad) for bad in ends]) for scope, ends in scopes.items()}
        finalizers = [finalizer for _, each in fixtures.values() for finalizer in each]
        faults = sorted(number for number, bad in finalizers if bad)
        stops = bool(fails) and option in (MAXFAIL, STEPWISE)
        tests = ["test_first"] if stops else ["test_first", "test_second"]
        reports = []
        for test in tests:
            failing, errors = fails if test == "test_first" else "", faults if test == tests[-1] else []
            for phase in ["setup"] if failing == "setup" else ["setup", "call"]:
                reports.append([test, phase, "failed" if phase == failing else "passed", []])
            reports.append([test, "teardown", "failed" if errors else "passed", errors])
        return f"run({option.split()}, {fails!r}, {fixtures}, {clear!r})", {
            "status": 2 if stops and option == STEPWISE else int(bool(fails or faults)),
            "reports": reports,
            "calls": [*fixtures, *(number for number, _ in reversed(finalizers))],
            "kept": [True for _ in tests if clear],
            "warned": [True] if clear and stops else [],
        }

    return {
        "maxfail_module_teardown": [run(MAXFAIL, "call", module=ONE_ERROR)],
        "maxfail_session_teardown": [run(MAXFAIL, "call", session=ONE_ERROR)],
        "stepwise_module_teardown": [run(STEPWISE, "call", module=ONE_ERROR)],
        "stepwise_session_teardown": [run(STEPWISE, "call", session=ONE_ERROR)],
        "teardown_after_setup_failure": [run(MAXFAIL, "setup", session=NO_ERROR, module=ONE_ERROR)],
        "errors_of_several_fixtures": [run(MAXFAIL, "call", session=ONE_ERROR, module=ONE_ERROR)],
        "maxfail_errors_of_one_fixture": [
            run(MAXFAIL, "call", module=SEVERAL_ERRORS),
            run("--maxfail=5", "", module=SEVERAL_ERRORS),
        ],
        "stepwise_errors_of_one_fixture": [run(STEPWISE, "call", session=SEVERAL_ERRORS)],
        "setup_failure_errors_of_one_fixture": [run(STEPWISE, "setup", module=SEVERAL_ERRORS)],
        "shouldfail_stays_set": [run(MAXFAIL, fails, "shouldfail", module=NO_ERROR) for fails in ("call", "")],
        "shouldstop_stays_set": [run(STEPWISE, fails, "shouldstop", module=NO_ERROR) for fails in ("call", "")],
        "fixtures_are_still_shared": [
            run("", "", session=NO_ERROR, module=NO_ERROR),
            run("--maxfail=2", "call", session=NO_ERROR, module=NO_ERROR),
        ],
    }


if __name__ == "__main__":
    judge(checks)
