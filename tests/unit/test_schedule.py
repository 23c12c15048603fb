from collections import Counter, defaultdict
from itertools import combinations, groupby, permutations

from hypothesis import given
from hypothesis import strategies as st

from tests.unit.helpers import make_manifest, make_schedule


def agents(*names):
    return [{"kind": "mock", "name": name} for name in names]


def some_of(*values):
    return st.lists(st.sampled_from(values), min_size=1, unique=True)


MANIFESTS = st.builds(
    make_manifest,
    seed=st.integers(0, 2**32 - 2),
    workflows=some_of("first", "second"),
    subjects=some_of("git", "oak"),
    agents=some_of("a", "b", "c").map(lambda names: agents(*names)),
    instruction_levels=some_of("none", "full"),
    variants=st.integers(1, 2),
    repetitions=st.integers(1, 5),
    compare=st.sampled_from(["subject", "agent"]),
)


def ids(schedule):
    return [trial.trial_id for trial in schedule]


def blocks(schedule):
    return [list(trials) for _, trials in groupby(schedule, lambda trial: trial.block)]


def factors(trial, *without):
    return tuple(trial.model_dump(exclude={"trial_id", "block", *without}).values())


@given(MANIFESTS)
def test_every_combination_is_scheduled_once_under_its_own_id(manifest):
    schedule = make_schedule(manifest)
    size = manifest.repetitions
    for axis in ("workflows", "subjects", "agents", "instruction_levels", "variants"):
        size *= len(getattr(manifest, axis))
    assert len(schedule) == len(set(ids(schedule))) == len(set(map(factors, schedule))) == size
    assert schedule == make_schedule(manifest)


@given(MANIFESTS)
def test_ids_depend_on_neither_the_seed_nor_the_number_of_repetitions(manifest):
    trials = set(make_schedule(manifest))
    assert trials == set(make_schedule(manifest.model_copy(update={"seed": manifest.seed + 1})))
    assert trials < set(make_schedule(manifest.model_copy(update={"repetitions": manifest.repetitions + 1})))


def test_the_seed_decides_the_order_of_blocks_and_which_arm_leads():
    orders = {tuple(b[0].block for b in blocks(make_schedule(make_manifest(seed=n, repetitions=9)))) for n in range(8)}
    assert len(orders) == 8
    assert {make_schedule(make_manifest(seed=n))[0].subject for n in range(8)} == {"git", "oak"}


@given(MANIFESTS, st.sampled_from(["first", "a"]))
def test_changed_content_changes_the_ids_of_its_trials_alone(manifest, name):
    after = set(ids(make_schedule(manifest, **{name: "edited"})))
    for trial in make_schedule(manifest):
        assert (trial.trial_id in after) == (name not in (trial.workflow, trial.agent))


@given(MANIFESTS)
def test_a_block_is_adjacent_and_holds_each_arm_once(manifest):
    found = blocks(make_schedule(manifest))
    assert len({block[0].block for block in found}) == len(found)
    for block in found:
        assert sorted(getattr(trial, manifest.compare) for trial in block) == sorted(manifest.arms)
        assert len({factors(trial, manifest.compare) for trial in block}) == 1


@given(MANIFESTS)
def test_order_is_counterbalanced_within_each_condition(manifest):
    conditions = defaultdict(list)
    for block in blocks(make_schedule(manifest)):
        order = [getattr(trial, manifest.compare) for trial in block]
        conditions[factors(block[0], manifest.compare, "variant", "repetition")].append(order)
    for orders in conditions.values():
        for place in zip(*orders, strict=True):
            assert all(abs(place.count(a) - place.count(b)) <= 1 for a, b in combinations(manifest.arms, 2))


def test_three_agents_take_every_order_equally_often():
    manifest = make_manifest(agents=agents("a", "b", "c"), subjects=["git"], compare="agent", repetitions=12)
    orders = Counter(tuple(trial.agent for trial in block) for block in blocks(make_schedule(manifest)))
    assert orders == dict.fromkeys(permutations("abc"), 2)


def test_trials_carry_their_agents_model_and_mock_label():
    manifest = make_manifest(agents=[{"kind": "mock"}, {"kind": "command", "command": ["true"], "model": "small"}])
    labels = {(trial.agent, trial.model, trial.mock) for trial in make_schedule(manifest)}
    assert labels == {("mock", None, True), ("command", "small", False)}
