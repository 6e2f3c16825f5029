"""What a reader must know of an evaluation's rows before trusting its figures."""

from collections.abc import Iterator

from whytree.core.analysis.monitoring.evaluation import EvaluationFigures, PeriodFigures
from whytree.core.analysis.statistics.outcomes import are_selected
from whytree.core.kit.feedback import Notice
from whytree.service.evaluations.schemas import ByPeriod
from whytree.service.registry.version import Version

_FEWEST_LOANS = 50  # in a period whose share of outcomes is to be judged


def warnings_of(figures: EvaluationFigures, version: Version, by: ByPeriod | None) -> Iterator[Notice]:
    """The warnings about an evaluation's outcomes and dates."""
    overall = figures.overall
    content = version.content
    if overall.outcome_count == 0:
        message = f"No row has a known {content.target}, so only the decisions and the drift could be measured."
        if overall.reviews is None:
            message += " If a data set has its outcomes under another name, give that as the outcome column."
        yield Notice("no_outcomes", message)
    elif overall.cause:
        yield Notice("too_few_outcomes", overall.cause)
    if overall.outcome_count:
        yield from _missing_outcomes(figures, is_weighted=content.weight is not None)
    if overall.outcome_count and not overall.cause and not content.report.metrics.train.rows:
        message = (
            "The version was imported with no data set, so there is no earlier figure to set these against. Whether it"
            " predicts as well as it once did was not checked."
        )
        yield Notice("no_reference", message)
    if by and (undated := overall.count - sum(period.count for period in figures.periods)):
        yield Notice("undated_rows", f"Rows with no {by.column} are in no period, only in the totals: {undated:,}.")


def _loans_made(period: PeriodFigures) -> float:
    """The rows that could have an outcome. A stricter policy makes fewer loans, and that is no sign of young ones."""
    return period.count * (period.reviews.final_approval_rate if period.reviews else period.favorable_rate or 0.0)


def _missing_outcomes(figures: EvaluationFigures, *, is_weighted: bool) -> Iterator[Notice]:
    overall = figures.overall
    if figures.outcomes_known and are_selected(figures.outcomes_known):
        approved, refused = figures.outcomes_known
        message = (
            f"The outcome is known for {approved.hits:,} of the {approved.rows:,} who were approved, and "
            f"for {refused.hits:,} of the {refused.rows:,} who were not. The figures describe only those with one, and "
            "cannot show how the others would have done. AUC, Gini and KS are lower among the approved than among all "
            "applicants, so they are not set against the test rows'."
        )
        yield Notice("selected_outcomes", message)
    elif unknown := overall.count - overall.outcome_count:
        lack = "is not known, or has a weight of 0" if is_weighted else "is not known"
        message = (
            f"The outcome of {unknown:,} of the {overall.count:,} rows {lack}. The figures rest on the others, "
            "and mislead if those were picked, as by an earlier model's approval."
        )
        yield Notice("partial_outcomes", message)
    loans = [(each, _loans_made(each) if figures.outcomes_selected else each.count) for each in figures.periods]
    shares = [(each.period, min(each.outcome_count / made, 1.0)) for each, made in loans if made >= _FEWEST_LOANS]
    best = max((share for _, share in shares), default=0.0)
    young = [period for period, share in shares if 0 < share < best / 2]
    if young and shares[-1][1] < best / 2:
        when = young[0] if young[0] == shares[-1][0] else f"{young[0]} and later"
        message = (
            f"Far fewer rows have an outcome in {when} than before. "
            "Defaults are often known sooner than repayments, so loans that have not aged can look worse than they are."
        )
        yield Notice("young_outcomes", message)
