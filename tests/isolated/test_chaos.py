from tests.chaos import HARMS, chaos


def test_a_campaign_outlives_each_kind_of_harm():
    with chaos(seed=1, short=True) as storm:
        storm.run(len(HARMS))
    assert storm.faults.keys() == set(HARMS)
