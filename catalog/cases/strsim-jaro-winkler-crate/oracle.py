"""Expected similarities come from the definitions, in exact fractions."""

from collections.abc import Callable
from fractions import Fraction
from random import Random

from examining import Checks, Question, judge

LETTERS = "abcdefghijklmnopqrstuvwxyzäßж香"
THRESHOLD = Fraction(7, 10)
Pair = tuple[str, str]


def jaro(a: str, b: str) -> Fraction:
    reach = max(max(len(a), len(b)) // 2 - 1, 0)
    matches: dict[int, str] = {}
    for i, letter in enumerate(a):
        if free := [j for j in range(len(b)) if b[j] == letter and abs(i - j) <= reach and j not in matches]:
            matches[free[0]] = letter
    if not (m := len(matches)):
        return Fraction(a == b)
    t = sum(letter != b[j] for letter, j in zip(matches.values(), sorted(matches), strict=True)) // 2
    return (Fraction(m, len(a)) + Fraction(m, len(b)) + Fraction(m - t, m)) / 3


def jaro_winkler(a: str, b: str) -> Fraction:
    prefix = max(length for length in range(min(4, len(a), len(b)) + 1) if a[:length] == b[:length])
    return j + prefix * (1 - j) / 10 if (j := jaro(a, b)) > THRESHOLD else j


def ask(name: str, pairs: list[Pair]) -> list[Question]:
    """A similarity of exactly 0.7 is left out, as rounding decides on which side it falls."""
    model = jaro_winkler if name.endswith("winkler") else jaro
    return [(f"{name}\t{a}\t{b}", float(model(a, b))) for a, b in pairs if jaro(a, b) != THRESHOLD]


def checks(rng: Random) -> Checks:
    def word(length: int) -> str:
        return "".join(rng.sample(LETTERS, length))

    def many(make: Callable[[], Pair]) -> list[Pair]:
        return [make() for _ in range(40)]

    def shuffled() -> Pair:
        letters = rng.choices(word(8), k=rng.randint(6, 14))
        return "".join(letters), "".join(rng.sample(letters, len(letters) - rng.randint(0, 2)))

    def common_prefix(length: int, rest: int) -> Pair:
        letters = word(length + 2 * rest)
        return letters[: length + rest], letters[:length] + letters[length + rest :]

    def long_prefix() -> Pair:
        return common_prefix(rng.randint(3, 14), rng.randint(1, 2))

    def around_the_threshold() -> Pair:
        return common_prefix(rng.randint(1, 4), rng.randint(1, 6))

    a, b, c, d, e = word(5)
    edges = [("", ""), (a, ""), ("", a), (a, a), (a, b), (a, a + b), (a + b, b + a), (a + b + c, a + b + c)]
    return {
        "jaro_transpositions": ask("jaro", many(shuffled)),
        "winkler_prefix_limit": ask("jaro_winkler", many(long_prefix)),
        "winkler_threshold": ask("jaro_winkler", many(around_the_threshold)),
        "generic_sequences": [
            *ask("generic_jaro", many(shuffled)),
            *ask("generic_jaro_winkler", many(shuffled) + many(long_prefix) + many(around_the_threshold)),
        ],
        "short_and_empty_inputs": ask("jaro", edges) + ask("jaro_winkler", edges),
        "other_metrics_unchanged": [
            (f"hamming\t{a}{b}{c}\t{a}{d}{e}", 2),
            (f"levenshtein\t{a}{b}{c}\t{b}{a}{c}{d}", 3),
            (f"osa_distance\t{a}{b}{c}\t{b}{a}{c}{d}", 2),
            (f"osa_distance\t{c}{a}\t{a}{b}{c}", 3),
            (f"damerau_levenshtein\t{c}{a}\t{a}{b}{c}", 2),
            ("sorensen_dice\tstone\tstore", 0.5),
        ],
    }


if __name__ == "__main__":
    judge(checks)
