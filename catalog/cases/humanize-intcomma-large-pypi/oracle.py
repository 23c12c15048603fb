from random import Random

from examining import Checks, Question, judge


def checks(rng: Random) -> Checks:
    def integers(form: str, sign: int, lengths: tuple[int, ...]) -> list[Question]:
        numbers = [sign * rng.randrange(10 ** (length - 1), 10**length) for length in lengths]
        return [(f"intcomma({form.format(number)})", f"{number:,}") for number in numbers]

    huge, small = (310, 311, 312, rng.randrange(400, 1000), 4000), (1, 3, 4, 7, 19, 300)
    whole, fraction = rng.randrange(10**6, 10**9), rng.choice([0.25, 0.5, 0.75])
    return {
        "huge_positive": integers("{}", 1, huge),
        "huge_negative": integers("{}", -1, huge),
        "integer_subclasses": integers("Count({})", 1, (5, 310, 700)) + integers("Count({})", -1, (5, 311)),
        "everyday_inputs": [
            *(question for form in ("{}", "'{}'") for sign in (1, -1) for question in integers(form, sign, small)),
            ("intcomma(0)", "0"),
            (f"intcomma({whole + fraction})", f"{whole + fraction:,}"),
            (f"intcomma('{whole + fraction:,}')", f"{whole + fraction:,}"),
            (f"intcomma(Decimal('{whole}.10'))", f"{whole:,}.10"),
            (f"intcomma({whole}, 2)", f"{whole:,}.00"),
            (f"intcomma({whole}.126, ndigits=2)", f"{whole:,}.13"),
            (f"intcomma('lot {whole}')", f"lot {whole}"),
            ("intcomma(None)", "None"),
        ],
        "not_finite": [
            (f"intcomma({form.format(given)})", shown)
            for form in ("float('{}')", "Decimal('{}')", "'{}'")
            for given, shown in (("inf", "+Inf"), ("-inf", "-Inf"), ("nan", "NaN"))
        ],
    }


if __name__ == "__main__":
    judge(checks)
