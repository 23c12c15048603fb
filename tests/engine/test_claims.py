"""A confirmatory campaign from its manifest to a claim, through the command and real containers."""

from tests.engine.pilots import Pilot, asking_agent
from tests.engine.test_pilots import replying
from tests.unit.analyses import MODEL, live_history
from tests.unit.helpers import make_plan, write_campaign

SOLVES = """
ask()
open("greeting.txt", "w").write(os.environ["TRIAL_PROMPT"].split("Put ")[1].split()[0] + "\\n")
open("run", "wb").write(b"\\0\\xff\\r\\n")
os.system("chmod +x run; : >empty; mkdir links; ln -s ../greeting.txt links/greeting")
os.system("git add greeting.txt run empty links && git commit -m Greet")
"""


def test_a_campaign_stops_spending_once_answered_and_can_then_be_claimed(tmp_path):
    pilot = make_plan(repetitions=20, **MODEL | {"agents": [MODEL["agents"][0] | {"model": "gpt-5.5"}]})
    write_campaign(tmp_path / "pilot", pilot, live_history(pilot))
    analysis = {"scope": "these_tasks", "margin": 0.5, "alpha": 0.05, "stopping": "early", "pilot": "pilot"}
    agents, settings = [asking_agent(SOLVES, name) for name in ("old", "new")], {"repetitions": 30, "parallel": 2}
    with replying(seen=(requests := [])) as url:
        yard = Pilot(tmp_path, url, agents, compare="agent", analysis=analysis | {"replicate_above": 1}, **settings)
        yard.launch()
    counts = yard.json("status")["counts"]
    assert 14 <= counts["success"] == len(requests) == 60 - counts["skipped"] <= 16
    assert {row["cause"] for row in yard.rows()} == {"verified", "stopped_early"} and not yard.leftovers()
    yard("resume")
    assert [each["name"] for each in yard.json("report")["eligibility"] if not each["met"]] == ["reproduced"]
    yard("regrade")
    assert yard.json("status")["claim_eligible"] and yard.json("status")["counts"] == counts
    assert "On these tasks, new is as reliable as old" in yard("report").stdout
