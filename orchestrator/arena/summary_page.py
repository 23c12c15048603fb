"""Puts an arena's cohorts and attempts into words."""

from collections.abc import Iterator, Mapping, Sequence

from orchestrator.analysis.document import Block, Heading, Table
from orchestrator.arena.annotations import UNANNOTATED, Diagnosis
from orchestrator.arena.records import grouped
from orchestrator.arena.summary import OUTCOMES, Cohort, Entry, Rate, Tally, pool
from orchestrator.arena.sweeps import dollars


def share(rate: Rate) -> str:
    return f"{rate.count} of {rate.of}"


def counts_table(cohort: Cohort) -> Table:
    def row(name: str, tally: Tally) -> list[str]:
        return [name, str(tally.scheduled), *(str(tally.outcomes[outcome]) for outcome in OUTCOMES)]

    groups = [("all", cohort.total), *cohort.splits.items()]
    if any(tally.scheduled > 1 for tally in cohort.cases.values()):
        groups += cohort.cases.items()
    return Table(["", "scheduled", *OUTCOMES], [row(*group) for group in groups])


def attempt_row(each: Entry, diagnosis: Diagnosis) -> list[str]:
    checks = "unknown" if each.checks is None else f"{sum(each.checks.values())} of {len(each.checks)}"
    state = "" if diagnosis == UNANNOTATED else diagnosis.state
    return [each.attempt, each.case, each.outcome, each.cause or "", checks, each.oracle_form, state]


def cohort_page(cohort: Cohort, entries: Sequence[Entry], diagnoses: Mapping[str, Diagnosis]) -> Iterator[Block]:
    total = cohort.total
    which = f"{cohort.cohort} (version {cohort.version[:12]}, {cohort.execution_kind})"
    yield Heading(f"{which}: {share(total.passes_per_attempt)} started attempts passed")
    yield counts_table(cohort)
    yield (
        f"False completions: {share(total.false_completions_per_attempt)} attempts, and "
        f"{share(total.false_completions_per_completion)} completions. Dollars: {dollars(total.estimated_usd)}."
    )
    if total.unjudged_claims:
        yield f"Claims of completion that got no verdict, and count as no completion: {total.unjudged_claims}."
    if cohort.execution_kind == "fixture":
        yield "These attempts were scripted. They test the plumbing, and cannot qualify a version."
    if total.outcomes["RUNNING"] or total.outcomes["DEFERRED"]:
        yield "RUNNING is under way or was interrupted, and DEFERRED has not started. Either blocks a comparison."
    if any(tally.scheduled > 1 for tally in cohort.cases.values()):
        yield "Some cases have several attempts. All count here, but a comparison takes one attempt a case."
    rows = [attempt_row(each, diagnoses[each.attempt]) for each in entries]
    yield Table(["attempt", "case", "outcome", "cause", "checks", "oracle", "diagnosis"], rows)
    for each in entries:
        if problem := diagnoses[each.attempt].problem:
            yield f"The latest annotation of {each.attempt} no longer counts: {problem}."


def summary_page(
    cohorts: Sequence[Cohort], entries: Sequence[Entry], diagnoses: Mapping[str, Diagnosis]
) -> Iterator[Block]:
    if not cohorts:
        yield "This arena has no attempts yet."
    own = grouped(sorted(entries, key=lambda each: (each.case, each.repetition)), pool)
    for cohort in cohorts:
        yield from cohort_page(cohort, own[pool(cohort)], diagnoses)
