from random import Random

from examining import Checks, Question, judge


def checks(rng: Random) -> Checks:
    def update(count: int, wrappers: list[str], members: list[object]) -> Question:
        start, *others = [rng.choices(members, k=rng.randint(3, 6)) for _ in range(count + 1)]
        given = [rng.choice(wrappers).format(other) for other in others]
        merged = list(dict.fromkeys(member for part in (start, *others) for member in part))
        expected = {"members": repr(merged), "indexes": list(range(len(merged)))}
        return f"updated({', '.join([repr(start), *given])})", expected

    numbers: list[object] = [*rng.sample(range(10**6), 12)]
    nested: list[object] = [(), *((n, (n, "x")) for n in numbers[:6]), *(f"word {n}" for n in numbers[:3])]
    lists, tuples, iterators = ["{}"], ["tuple({})"], ["iter({})", "(member for member in {})"]
    any_kind = lists + tuples + iterators
    return {
        "several_lists": [*(update(count, lists, numbers) for count in (2, 3, 5)), empty_arguments(numbers)],
        "several_tuples": [update(count, tuples, numbers) for count in (2, 3, 5)],
        "several_iterators": [update(count, iterators, numbers) for count in (2, 3, 5)],
        "members_stay_whole": [update(count, [kind], nested) for count in (2, 4) for kind in any_kind],
        "zero_or_one_argument": [update(count, [kind], numbers + nested) for count in (0, 1) for kind in any_kind],
    }


def empty_arguments(members: list[object]) -> Question:
    return f"updated([], [], {members}, [])", {"members": repr(members), "indexes": list(range(len(members)))}


if __name__ == "__main__":
    judge(checks)
