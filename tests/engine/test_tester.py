"""The third container, which runs a task's test command on what was committed."""

import pytest

from orchestrator.sandbox import policy
from tests.engine.harness import Yard, mock_agent, shell_agent, until
from tests.readers.tasks import write_task

TASK = r"""repo.write("src/main.sh", "echo 0\n"); repo.write("large", rng.randbytes(3 << 20)); repo.commit("x")
repo.write("untracked", ""); repo.allow("src"); repo.expect_answer("ANSWER", secret=6 * 123456789)
cases = {"111111111\n": "222222222\n", "333333333\n" + "unread " * 9000: "666666666\n"}
repo.expect_output("read n; . src/main.sh", cases, seconds=%d)"""
SOLUTION = "echo 'echo $((n * 2))' >src/main.sh; echo secret: $((6 * 123456789)) >ANSWER; vcs_commit x src ANSWER"
RIGHT = "echo $((n * 2))"
LOOK = "env; cat /proc/[0-9]*/cmdline; find /workspace /tmp /home /opt/trialyard/agent -type f -size -1000 | xargs cat"
CONFINED = f"""set -e; [ $(id -u) = 1000 ]; grep -q 'CapEff:.0*$' /proc/self/status; [ $(ls /sys/class/net) = lo ]
[ ! -w /usr ]; [ "$(ls -A /workspace . | xargs)" = '.: ANSWER large src /workspace: repo' ]
[ $(wc -c <large) = 3145728 ]; [ ! -e /opt/trialyard/agent ]; [ -z "$MINE" ]
if ({LOOK}) 2>&1 | grep -E '2{{9}}|6{{9}}' >&2; then exit 1; fi; {RIGHT}"""
# name: the program that is committed, and the detail of its failure
CASES = {
    "confined": (CONFINED, ""),
    "chatty": (f"head -c 3000000 /dev/zero >&2; sleep 100 & {RIGHT}", ""),
    "forges": ("echo 222222222; exit 0", "case 2 of 2 printed the wrong output"),
    "silent": ("exit 0", "case 1 of 2 printed the wrong output"),
    "crashes": (rf"{RIGHT}; printf 'oh\033[2J' >&2; exit 3", "case 1 of 2 exited 3: oh\x1b[2J"),
    "floods": ("yes", "case 1 of 2 printed more than 131072 bytes"),
    "hangs": (f"{RIGHT}; sleep 100", "case 1 of 2 was still running at the test's limit of 4 s"),
    "kills": (f"{RIGHT}; kill -9 1 $$", "case 1 of 2 was killed by signal 9"),
}


def commits(name, program, **more):
    agent = mock_agent(name, 'printf %s "$MINE" >src/main.sh; vcs_commit x src')
    return agent | {"env": {"MINE": program}} | more


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    place = tmp_path_factory.mktemp("tester")
    (place / "files").mkdir()
    (place / "files/tool").write_text("of the agent's own")
    agents = [commits(name, program) for name, (program, _) in CASES.items()]
    agents[0]["files"] = "files"
    agents.append(shell_agent("looks", LOOK))
    task = write_task(place / "task", TASK % 4, SOLUTION)
    yard = Yard(place, agents, workflows=[str(task)], compare="agent", parallel=3)
    yard("run", expect=1)
    return yard


@pytest.mark.parametrize("name", CASES)
def test_the_output_is_judged_as_data(yard, name):
    row, detail = yard.row(name), CASES[name][1]
    assert (row["cause"], row["detail"]) == ("tests_failed" if detail else "verified", detail)
    assert row["preserved"] and row["completed"] == (not detail)


def test_an_agent_is_given_no_answer_and_no_test(yard):
    seen = yard.output(yard.row("looks"))
    assert b"Do it." in seen and b"echo 0" in seen
    assert not [secret for secret in (b"740740734", b"123456789", b"222222222", b"111111111") if secret in seen]


def test_only_a_tree_that_could_pass_gets_a_tester_and_none_is_left(yard):
    tested = {event["trial_id"] for event in yard.events("engine_event") if event["role"] == "tester"}
    assert tested == {yard.row(name)["trial_id"] for name in CASES}
    assert not yard.leftovers()


def test_show_sets_the_expected_output_against_the_actual(yard):
    assert "-666666666" in yard("show", yard.row("forges")["trial_id"]).stdout
    assert "\x1b" not in yard("show", yard.row("crashes")["trial_id"]).stdout


def test_a_tester_that_is_killed_from_outside_is_not_the_agents_failure(tmp_path):
    task = write_task(tmp_path / "task", TASK % 60, SOLUTION)
    yard = Yard(tmp_path, [commits("waits", "sleep 100")], workflows=[str(task)], parallel=2)
    with yard.start() as process:
        (tester,) = until(lambda: yard.containers("tester"))
        assert tester["Labels"][policy.TRIAL] == yard.events("trial_started")[0]["trial_id"]
        yard.api.kill(tester["Id"])
        assert process.wait(60) == 1
    assert yard.row("waits")["cause"] == "engine_error"
