"""Puts verdicts, and the conditions for claiming them, into words."""

from collections.abc import Iterator

from orchestrator.analysis.document import Block, Estimate, Forest, Heading, Table
from orchestrator.analysis.findings import Confirmation, Finding, Question, Requirement
from orchestrator.analysis.wording import aside, interval, label, named, number, words

SCOPES = {  # by the unit
    "pair": "on these tasks",
    "variant": "on variants of these workflows",
    "workflow": "on tasks like these",
    "family": "on tasks like these",
}
ESTIMANDS = {  # its name, and what it measures
    "success": ("verified success", "difference in rate"),
    "preserved": ("preserved work", "difference in rate"),
    "restricted_seconds": ("restricted completion time", "difference in seconds"),
    "seconds_ratio": ("agent time", "ratio where both succeeded"),
    "tokens_ratio": ("tokens", "ratio where both succeeded"),
    "usd_ratio": ("cost", "ratio where both succeeded"),
}
METHODS = {"fixed": "Gaffke's test", "early": "a betting test, which stays valid under early stopping"}
POLICIES = {"holm": "Holm's", "benjamini_hochberg": "Benjamini and Hochberg's"}


def sign(finding: Finding) -> str:
    return "" if finding.estimand.endswith("ratio") else "+"


def gain(finding: Finding) -> str:
    if finding.estimand.endswith("ratio"):
        return f"{number(100 * (1 - finding.threshold))}% in {ESTIMANDS[finding.estimand][0]} where both succeed"
    return f"{number(abs(finding.threshold))} s of {ESTIMANDS[finding.estimand][0]}"


def answers(confirmation: Confirmation) -> list[str]:
    scope = SCOPES[confirmation.unit].capitalize()
    return [answer(question, scope + aside(name)) for name, question in named(confirmation.questions)]


def answer(question: Question, where: str) -> str:
    ours, theirs, gates = question.candidate, question.reference, question.findings[:2]
    where += f", without the pairs that the plan excludes ({question.excluded_pairs:,})" * bool(question.excluded_pairs)

    def margins(findings: list[Finding]) -> str:
        return " and ".join(f"{number(-100 * f.threshold)} points in {ESTIMANDS[f.estimand][0]}" for f in findings)

    if lost := [gate for gate in gates if gate.verdict == "refuted"]:
        return f"{where}, {ours} is less reliable than {theirs}, by more than {margins(lost)}."
    if undecided := [gate for gate in gates if gate.verdict in ("pending", "inconclusive")]:
        shown = "not shown" if undecided[0].verdict == "inconclusive" else "not yet shown"
        return f"{where}, it is {shown} that {ours} falls short of {theirs} by less than {margins(undecided)}."
    words = {"confirmed": "It saves more than {}.", "refuted": "It does not save {}."}
    savings = (words.get(f.verdict, "It is not shown to save {}.").format(gain(f)) for f in question.findings[2:])
    return " ".join([f"{where}, {ours} is as reliable as {theirs}, to within {margins(gates)}.", *savings])


def question_page(question: Question, confirmation: Confirmation) -> Iterator[Block]:
    columns = [
        {
            "verdict": f.verdict + " (borderline)" * f.borderline,
            "needs": f"{'above' if f.gate else 'below'} {number(f.threshold, sign(f))}",
            "estimate": number(f.estimate, sign(f)),
            "interval": interval(f.interval, sign(f)),
            "worst to best case": interval(f.worst_case, sign(f)),
            "p, adjusted": f"{f.p:.2g}, {f.adjusted_p:.2g}",
            "pairs, missing": f"{f.pairs}, {f.missing_pairs}",
        }
        for f in question.findings
    ]
    unit = {"family": "families"}.get(confirmation.unit, f"{confirmation.unit}s")
    yield (
        f"{question.candidate} against {question.reference} {SCOPES[confirmation.unit]}, with "
        f"{label(question.factors)}: {question.units} of {question.planned_units} {unit} have ended."
        + " It stopped early, so the estimates may overstate." * question.stopped_early
        + f" Pairs excluded by the plan's rule: {question.excluded_pairs}." * bool(question.excluded_pairs)
    )
    names = [words(finding.estimand) for finding in question.findings]
    yield Table(["", *names], [[name, *(each[name] for each in columns)] for name in columns[0]])
    for name, finding in zip(names, question.findings, strict=True):
        if finding.flips:
            yield (
                f"For {name} to pass, {finding.flips} of its {finding.missing_pairs} missing pairs would have to go "
                "from the worst case to the best."
            )


def gates_plot(confirmation: Confirmation) -> Forest:
    gates = [(name, q, f) for name, q in named(confirmation.questions) for f in q.findings if f.gate]
    rows = [
        Estimate(
            f"{ESTIMANDS[f.estimand][0]}, {q.candidate} minus {q.reference}{aside(name)}",
            f.estimate,
            f.worst_case,
            f"{number(f.estimate, '+')} ({interval(f.worst_case, '+')})",
        )
        for name, q, f in gates
    ]
    return Forest("The gates", "difference in rate, worst to best case", rows, (0, *{f.threshold for *_, f in gates}))


def confirmation_page(confirmation: Confirmation | None) -> Iterator[Block]:
    if not confirmation:
        return
    yield Heading("Confirmatory analysis")
    yield gates_plot(confirmation)
    for question in confirmation.questions:
        yield from question_page(question, confirmation)
    yield (
        f"Verdicts come from {METHODS[confirmation.stopping]}, with every missing result counted against the verdict. "
        f"One-sided alpha is {confirmation.alpha:g} in all, and intervals are {100 * confirmation.confidence:.4g}%. "
        f"Both gates must pass, or else what passes is blocked. Efficiency then has "
        f"{POLICIES[confirmation.multiplicity]} adjustment. Nothing here extends to other models, instructions or "
        "environments."
    )


def eligibility_page(requirements: list[Requirement]) -> Iterator[Block]:
    if unmet := [each for each in requirements if not each.met]:
        yield Heading("What stands between this and a claim")
        yield " ".join(each.text for each in unmet)
    else:
        yield Heading("Why this can support a claim")
        yield " ".join(each.text for each in requirements)
