from random import Random

from examining import Checks, Question, judge


def raised(kind: str, message: str, given: bool) -> dict[str, object]:
    return {"raised": kind, "message": message, "as given": given, "reprs": 0}


def checks(rng: Random) -> Checks:
    def custom(function: str, items: object, option: str, instances: list[str], a_class: str) -> list[Question]:
        message = f"reason {rng.randrange(10**9)}"
        errors = [(f"{kind}({message!r})", kind, message) for kind in instances] + [(a_class, a_class, "")]
        return [
            (f"outcome({function}, {items}, {option}={error})", raised(kind, text, True))
            for error, kind, text in errors
        ]

    def falsy(function: str, items: object, option: str) -> list[Question]:
        return custom(function, items, option, ["Never", "Empty"], "FalseClass")

    def without_repr(function: str) -> list[Question]:
        lists = ["[Item(), Item()]", "[Unprintable(), Unprintable(), Item()]"]
        return [each for items in lists for each in custom(function, items, "too_long", ["OSError"], "LookupError")]

    a, b, c = rng.sample(range(10**9), 3)
    message = f"Expected exactly one item in iterable, but got {a}, '{b}', and perhaps more."
    too_many = raised("ValueError", message, False)
    too_few = raised("ValueError", "too few items in iterable (expected 1)", False)
    return {
        "one_falsy_too_short": falsy("one", [], "too_short"),
        "one_falsy_too_long": falsy("one", [a, b], "too_long"),
        "only_falsy_too_long": falsy("only", [a, b, c], "too_long"),
        "one_calls_no_repr": without_repr("one"),
        "only_calls_no_repr": without_repr("only"),
        "defaults_unchanged": [
            (f"outcome(one, [{a}])", {"returned": a}),
            (f"outcome(one, [{b}], too_short=Never(), too_long=Never())", {"returned": b}),
            ("outcome(one, [])", too_few),
            ("outcome(one, [], too_long=OSError)", too_few),
            (f"outcome(one, [{a}, '{b}'])", too_many),
            (f"outcome(one, [{a}, '{b}'], too_short=OSError)", too_many),
            (f"outcome(only, [{a}], default={c})", {"returned": a}),
            (f"outcome(only, [], default={c}, too_long=Never())", {"returned": c}),
            ("outcome(only, [])", {"returned": None}),
            (f"outcome(only, [{a}, '{b}', {c}])", too_many),
            *custom("one", [], "too_short", ["OSError"], "LookupError"),
        ],
    }


if __name__ == "__main__":
    judge(checks)
