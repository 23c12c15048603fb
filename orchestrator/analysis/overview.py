"""A report as plots."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from orchestrator.analysis.document import Bars, Block, Estimate, Forest
from orchestrator.analysis.eligibility import some
from orchestrator.analysis.findings import Interval
from orchestrator.analysis.report import Arm, Comparison, Report
from orchestrator.analysis.resilience import gaps_page
from orchestrator.analysis.wording import count, interval, named, number, words
from orchestrator.journal.causes import JUDGED, OUTCOMES
from orchestrator.plan.plan import Plan

PLOTTED_CONDITIONS = 60
LISTED_GAPS = 100
STANDINGS = (*OUTCOMES, "running", "unstarted")
UNITS = {"agent_seconds": "agent seconds", "tokens": "tokens", "usd": "dollars"}


def gain(name: str, pairs: int, value: float | None, bounds: Interval | None, series: str) -> Estimate:
    """A difference in success, in percentage points."""
    points = bounds and (round(100 * bounds[0], 1), round(100 * bounds[1], 1))
    return difference(name, pairs, value and round(100 * value, 1), points, series)


def difference(name: str, pairs: int, value: float | None, bounds: Interval | None, series: str) -> Estimate:
    spread = interval(bounds, "+") if bounds else "no interval"
    text = f"{number(value, '+')} ({spread}), {count(pairs, 'pair')}" if pairs else "no complete pair"
    return Estimate(name, value, bounds, text, series)


def standings(counts: Mapping[str, int]) -> dict[str, int]:
    return {words(part): counts[part] for part in STANDINGS}


def direction(reference: str, candidate: str) -> str:
    return f"{candidate} minus {reference}"


class Overview:
    def __init__(self, report: Report, plan: Plan) -> None:
        self.report, self.plan, self.conditions = report, plan, named(report.conditions)
        self.names = plan.manifest.arms
        self.every_arm = [(label, name, arm) for label, each in self.conditions for name, arm in each.arms.items()]
        self.arms = self.every_arm[: PLOTTED_CONDITIONS * len(self.names)]
        self.pairs = [
            (self._against(label, pair.candidate), pair)
            for label, each in self.conditions[:PLOTTED_CONDITIONS]
            for pair in each.comparisons
        ]

    def _against(self, label: str, candidate: str) -> str:
        return f"{label}: {candidate}" if len(self.names) > 2 else label

    def question(self) -> str:
        reference, *candidates = self.names
        if not candidates:
            return f"How often does {reference} succeed?"
        return f"How {'do' if candidates[1:] else 'does'} {some(candidates)} compare with {reference}?"

    def setting(self) -> str:
        plan = self.plan
        agents = (f"{name} ({a.model})" if a.model else name for name, a in plan.manifest.named_agents.items())
        workflows = sorted({each.factors["workflow"] for each in self.report.conditions})
        return (
            f"Agents: {some(agents)}. Subjects: {some(plan.manifest.subjects)}. Workflows: {some(workflows)}. "
            f"Planned {plan.provenance.created_at[:10]}."
        )

    def totals(self) -> dict[str, Counter[str]]:
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for _, name, arm in self.every_arm:
            found[name].update(arm.counts)
        return found

    def glance(self) -> Iterator[Block]:
        yield Bars("All scheduled trials", [(name, standings(counts)) for name, counts in self.totals().items()])
        overall = named(self.report.overall)[:PLOTTED_CONDITIONS]
        if not self.report.confirmation and any(each.pairs for _, each in overall):
            gains = [
                gain(
                    self._against(name or "all tasks", o.candidate),
                    o.pairs,
                    o.difference,
                    o.score_interval,
                    direction(o.reference, o.candidate),
                )
                for name, o in overall
            ]
            yield Forest("Difference in success, on these tasks", "percentage points, 95% score interval", gains)

    def outcomes(self) -> Iterator[Block]:
        if (every := len(self.conditions)) > PLOTTED_CONDITIONS:
            yield f"Plots by condition show the first {PLOTTED_CONDITIONS} of {every:,}. All are under Conditions."
        yield Bars("By condition", [(f"{label}: {name}", standings(arm.counts)) for label, name, arm in self.arms])
        causes: dict[str, Counter[str]] = defaultdict(lambda: Counter(dict.fromkeys(self.names, 0)))
        for _, name, arm in self.every_arm:
            for cause, times in arm.causes.items():
                causes[cause][name] += times
        if causes:
            yield Bars("Why trials did not succeed", sorted(causes.items(), key=lambda item: -item[1].total()))

    def differences(self) -> Iterator[Block]:
        if not self.pairs:
            yield "This campaign has one arm, so nothing is paired."
            return
        gains = [self._gain(label, pair) for label, pair in self.pairs]
        yield Forest("Success (higher is better)", "percentage points, 95% score interval", gains)
        measures: dict[tuple[str, str | None], list[Estimate]] = defaultdict(list)
        for label, pair in self.pairs:
            for d in (d for d in pair.differences if d.metric != "success"):
                series = direction(pair.reference, pair.candidate)
                measures[d.metric, d.convention].append(difference(label, d.pairs, d.mean, d.interval, series))
        for (metric, convention), rows in measures.items():
            unit = UNITS.get(metric, words(metric))
            title = f"{unit.capitalize()} where both succeeded ({convention}; lower is better)"
            yield Forest(title, "mean, descriptive 95% bootstrap interval", rows)

    @staticmethod
    def _gain(label: str, pair: Comparison) -> Estimate:
        mean = next((d.mean for d in pair.differences if d.metric == "success"), None)
        return gain(label, pair.complete_pairs, mean, pair.score_interval, direction(pair.reference, pair.candidate))

    def resources(self) -> Iterator[Block]:
        for timing in sorted({timing for *_, arm in self.arms for timing in arm.median_agent_seconds_if_successful}):
            medians = [arm.median_agent_seconds_if_successful.get(timing) for *_, arm in self.arms]
            yield self._amounts(f"Median time of a success ({timing})", "seconds", medians)
        unmeasured = []
        for measure in ("tokens", "usd"):
            if any(arm.resources[measure].observed for *_, arm in self.every_arm):
                spent = [arm.resources[measure].per_success for *_, arm in self.arms]
                yield self._amounts(
                    f"{UNITS[measure].capitalize()} of all attempts, for each success", UNITS[measure], spent
                )
            else:
                unmeasured.append(UNITS[measure])
        if unmeasured:
            yield f"No {' or '.join(unmeasured)} were measured."

    def _amounts(self, title: str, axis: str, values: list[float | None]) -> Forest:
        def text(arm: Arm, value: float | None) -> str:
            return (
                number(value) if arm.counts["success"] else "no success" if arm.counts["finished"] else "none finished"
            )

        rows = [
            Estimate(f"{label}: {name}", value, None, text(arm, value), name)
            for (label, name, arm), value in zip(self.arms, values, strict=True)
        ]
        return Forest(title, axis, rows, amounts=True)

    def coverage(self) -> Iterator[Block]:
        def split(counts: dict[str, int]) -> dict[str, int]:
            rest = {words(part): counts[part] for part in STANDINGS if part not in JUDGED}
            return {"judged": sum(counts[outcome] for outcome in JUDGED), **rest}

        rows = [(f"{label}: {name}", split(arm.counts)) for label, name, arm in self.every_arm]
        if gaps := [(label, parts) for label, parts in rows if parts["judged"] < sum(parts.values())]:
            yield Bars("Where trials have no verdict", gaps[:LISTED_GAPS])
            yield from [f"The first {LISTED_GAPS} of {len(gaps):,} are shown."] * (len(gaps) > LISTED_GAPS)
        else:
            yield "Every scheduled trial was judged."
        measured: dict[str, Counter[str]] = defaultdict(Counter)
        for measure, unit in UNITS.items():
            for _, name, arm in self.every_arm:
                seen = arm.resources[measure]
                measured[f"{unit}: {name}"].update(measured=seen.observed, unknown=seen.attempts - seen.observed)
        yield Bars("What was measured, over all attempts", list(measured.items()))
        yield from gaps_page(self.report.coverage_gaps)
