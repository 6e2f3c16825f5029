"""Calibration by grade: whether each grade's loans go bad as often as stated, and whether grades keep their order."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np

from whytree.core.analysis.monitoring.departures import FALSE_ALARMS, FEWEST_ROWS, LEAST_ODDS_RATIO
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.statistics.grades import GradeFigures, grade_table
from whytree.core.analysis.statistics.intervals import Count, difference, fisher, holm

_SURELY = 2.33  # standard errors, which chance passes on one side once in a hundred times


@dataclass(frozen=True)
class GradeLoans:
    """One grade's approvals that have an outcome."""

    figures: GradeFigures
    bad: Count
    stated: float
    stated_range: tuple[float, float]  # the least and the most risk that is stated for any of them
    learned_from: int  # the training rows that the stated rate rests on, or 0 if that is not known


@dataclass(frozen=True)
class GradeFault:
    """A grade that goes bad more often than stated or, with `riskier`, more often than a grade that is stated worse."""

    loans: GradeLoans
    riskier: GradeLoans | None
    p_value: float  # allowing for every grade and pair of grades that was tried
    usual_excess: float | None = None  # that of the test rows, if this fault may be no more than that


@dataclass(frozen=True)
class GradeCalibration:
    """The table of grades, and what it shows beyond chance."""

    table: list[GradeFigures] = field(default_factory=list)
    faults: list[GradeFault] = field(default_factory=list)


def calibration_by_grade(observed: Observed) -> GradeCalibration:
    """Set each grade's bad rate against the stated one and the other grades'. Only approvals count."""
    graded = observed.graded
    if graded is None:
        return GradeCalibration()
    bad = 1 - observed.happened
    risk = 1 - observed.stated
    table = grade_table(graded, risk, bad, observed.weight)
    tested = []
    for position, figures in zip(graded.lines, table, strict=True):
        if figures.grade is None or figures.stated_bad_rate is None or figures.outcome_count < FEWEST_ROWS:
            continue
        own = graded.approved & (graded.positions == position)
        known = own & ~np.isnan(bad)
        count = Count.of(bad[known], None if observed.weight is None else observed.weight[known])
        learned_from = observed.decider.model.samples[np.unique(observed.segments[own])].sum()
        count = count._replace(influence=None)  # it shares no row with those that it is set against
        span = float(risk[known].min()), float(risk[known].max())
        tested.append(GradeLoans(figures, count, figures.stated_bad_rate, span, int(learned_from)))
    return GradeCalibration(table, _faults(tested))


def against_test_rows(found: GradeCalibration, tested: Observed) -> GradeCalibration:
    """Mark each excess over the stated rate that the model may always have had, as an overfitted tree does."""
    risk = 1 - tested.stated
    faults = []
    for fault in found.faults:
        least, most = fault.loans.stated_range
        alike = (risk >= least) & (risk <= most) & (True if tested.approved is None else tested.approved)
        weight = None if tested.weight is None else tested.weight[alike]
        then = Count.of(1 - tested.happened[alike], weight)
        is_usual = False
        if fault.riskier is None and (rise := difference(fault.loans.bad, then, _SURELY).interval):
            stated_then = float(np.average(risk[alike], weights=weight))
            is_usual = then.rate > stated_then and rise[0] <= fault.loans.stated - stated_then
        faults.append(replace(fault, usual_excess=then.rate - stated_then) if is_usual else fault)
    return replace(found, faults=faults)


def _faults(tested: Sequence[GradeLoans]) -> list[GradeFault]:
    """The faults that are large enough to matter, and beyond chance once all the tests are allowed for."""
    trials: list[tuple[GradeLoans, GradeLoans | None]] = [(loans, None) for loans in tested]
    trials += [(safer, riskier) for safer, riskier in permutations(tested, 2) if safer.stated < riskier.stated]
    p_values = [
        _chance_of_excess(loans) if riskier is None else _chance_of_reversal(loans, riskier)
        for loans, riskier in trials
    ]
    return [
        GradeFault(loans, riskier, p_value)
        for (loans, riskier), p_value in zip(trials, holm(p_values), strict=True)
        if p_value < FALSE_ALARMS
    ]


def _matters(rate: float, other: float) -> bool:
    """Whether the odds of `rate` are notably higher than those of `other`."""
    return rate * (1 - other) > LEAST_ODDS_RATIO * other * (1 - rate)


def _chance_of_excess(loans: GradeLoans) -> float:
    """The chance of so many bad loans, if the stated rate is off only by the luck of its training rows."""
    from scipy import stats  # slow to import

    if not _matters(loans.bad.rate, loans.stated):
        return 1.0
    rows = max(round(loans.bad.rows), 1)
    fewer = round(loans.bad.rate * rows) - 1
    if not loans.learned_from:
        return float(stats.binom.sf(fewer, rows, loans.stated))
    trained_bad = loans.stated * loans.learned_from
    return float(stats.betabinom.sf(fewer, rows, trained_bad + 0.5, loans.learned_from - trained_bad + 0.5))


def _chance_of_reversal(safer: GradeLoans, riskier: GradeLoans) -> float:
    """The chance of so large a gap between two grades that are in truth alike."""
    p_value = fisher(safer.bad, riskier.bad) if _matters(safer.bad.rate, riskier.bad.rate) else None
    return 1.0 if p_value is None else p_value
