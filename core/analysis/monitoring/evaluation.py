"""How a version did on a population: overall, by period, and where it went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whytree.core.analysis.fairness.reviews import Recorded
from whytree.core.analysis.monitoring.by_grade import GradeCalibration, calibration_by_grade
from whytree.core.analysis.monitoring.calibration import CalibrationBand, calibration_bands
from whytree.core.analysis.monitoring.departures import Departure, find_departures
from whytree.core.analysis.monitoring.drift import (
    MODERATE,
    BinnedFeature,
    Drift,
    DriftBaseline,
    bin_features,
    drift_of,
    rows_by_band,
    stability_index,
)
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.monitoring.periods import Periods
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.calibration import StatedAmounts
from whytree.core.analysis.statistics.intervals import Count, Estimate, Interval, named
from whytree.core.analysis.statistics.performance import ClassTable, error_estimates
from whytree.core.analysis.statistics.shares import action_rates
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress, no_progress
from whytree.core.policy.actions import APPROVE
from whytree.core.schema.columns import Label, label_key

FEWEST_OUTCOMES = 20


@dataclass(frozen=True)
class ReviewFigures:
    """What people made of some recorded decisions. The three rates beside it are of the answers, before any review."""

    approved: int
    declined: int
    waiting: int  # referred, with no review yet
    final_approval_rate: float  # of all the decisions, by the review where there is one


@dataclass(frozen=True)
class Figures:
    """How a version did on some rows.

    Intervals are at 95%. A figure is null where it has no meaning for the task, or where `cause` says why.
    """

    count: int
    outcome_count: int
    cause: str | None = None
    auc: float | None = None
    auc_interval: Interval | None = None
    gini: float | None = None
    gini_interval: Interval | None = None
    ks: float | None = None
    ks_interval: Interval | None = None
    brier: float | None = None
    brier_interval: Interval | None = None
    log_loss: float | None = None
    log_loss_interval: Interval | None = None
    accuracy: float | None = None
    accuracy_interval: Interval | None = None
    rmse: float | None = None
    rmse_interval: Interval | None = None
    mae: float | None = None
    mae_interval: Interval | None = None
    r2: float | None = None
    r2_interval: Interval | None = None
    expected: float | None = None  # the mean of what is stated, over the rows with an outcome
    actual: float | None = None
    actual_interval: Interval | None = None
    favorable_rate: float | None = None  # the share of all the rows that the version approves
    favorable_rate_interval: Interval | None = None
    referral_rate: float | None = None
    referral_rate_interval: Interval | None = None
    decline_rate: float | None = None
    decline_rate_interval: Interval | None = None
    reviews: ReviewFigures | None = None  # only of recorded decisions
    psi: float | None = None  # of the leaves reached, or the scores
    chance_psi: float | None = None
    shifted: dict[str, float] = field(default_factory=dict)  # the index of each feature in use that has clearly moved


@dataclass(frozen=True, kw_only=True)
class PeriodFigures(Figures):
    """The figures of one month, quarter or year. They mean what those of a whole `Evaluation` do."""

    period: str


@dataclass(frozen=True)
class EvaluationFigures:
    """Everything that an evaluation measures, before any of it is put into words."""

    overall: Figures
    periods: list[PeriodFigures]
    calibration: list[CalibrationBand]
    grades: GradeCalibration
    departures: list[Departure]
    drift: Drift
    outcomes_known: tuple[Count, Count] | None  # among the approved, and among the others
    outcomes_selected: bool


def evaluate_population(
    observed: Observed, X: Floats, baseline: DriftBaseline, periods: Periods, progress: Progress = no_progress
) -> EvaluationFigures:
    """Measure a version on the rows `X`, overall and in each period, and look for where it went wrong."""
    model = observed.decider.model
    progress(0.0, "measuring drift")
    binned = bin_features(model, baseline, X)
    used = [binned[feature] for feature in model.used_features] if binned else []
    trained = baseline.by_band(model)
    by_period = []
    for at, (label, rows) in enumerate(zip(periods.labels, periods.members(), strict=True)):
        progress(0.3 + 0.3 * at / len(periods.labels), "measuring each period")
        by_period.append(PeriodFigures(period=label, **_figures(observed.take(rows), trained, used, rows)))
    progress(0.6, "looking for changes")
    known = observed.take(observed.known)
    return EvaluationFigures(
        overall=Figures(**_figures(observed, trained, used, slice(None))),
        periods=by_period,
        calibration=calibration_bands(known) if len(known.y) >= FEWEST_OUTCOMES else [],
        grades=calibration_by_grade(observed),
        departures=find_departures(observed, X, baseline, binned, periods),
        drift=drift_of(model, baseline, binned, observed.segments, observed.weight),
        outcomes_known=observed.outcomes_known,
        outcomes_selected=observed.outcomes_selected,
    )


def clearly_moved(psi: float | None, chance: float | None) -> bool:
    """Whether a PSI shows a real move.

    This is stricter than a drift report, since many features and periods are tried.
    """
    return psi is not None and chance is not None and psi >= max(MODERATE, 2 * chance)


def why_no_ranking(y: Floats, classes: Sequence[Label]) -> str | None:
    """Why the known outcomes `y` can give no AUC, or None if they can."""
    if len(y) == 0:
        return "No outcome is known."
    if len(y) < FEWEST_OUTCOMES:
        known = "1 outcome is" if len(y) == 1 else f"{len(y)} outcomes are"
        return f"Only {known} known, and a figure needs {FEWEST_OUTCOMES}."
    if y.min() == y.max():
        same = f"“{label_key(classes[int(y[0])])}”" if classes else "the same"
        return f"Every known outcome is {same}, so there is nothing to rank."
    return None


def _figures(observed: Observed, trained: Ints, used: Sequence[BinnedFeature], rows: Ints | slice) -> dict[str, Any]:
    """The fields of `Figures`.

    `observed` holds only `rows` of the population, and `trained` the training rows by band.
    """
    model = observed.decider.model
    count = len(observed.y)
    weight = observed.weight
    if count == 0 or (weight is not None and not weight.any()):
        return {"count": count, "outcome_count": 0, "cause": "There are no rows."}
    psi, chance, _ = stability_index(trained, rows_by_band(model, observed.segments, weight))
    shifted = _shifted(used, rows, weight)
    figures: dict[str, Any] = {"count": count, "psi": psi, "chance_psi": chance, "shifted": shifted}
    if observed.actions is not None:
        figures |= named(**action_rates(observed.actions, weight))
    if observed.recorded is not None:
        figures["reviews"] = _of_reviews(observed.recorded)
    known = observed if len(observed.known) == count else observed.take(observed.known)
    figures |= {"outcome_count": len(known.y), "cause": why_no_ranking(known.y, model.classes)}
    if len(known.y) < FEWEST_OUTCOMES:
        return figures
    return figures | (_of_classes(known) if model.classes else _of_numbers(known))


def _shifted(used: Sequence[BinnedFeature], rows: Ints | slice, weight: Floats | None) -> dict[str, float]:
    """The PSI of each feature that has clearly moved, highest first."""
    shifted = {}
    for feature in used:
        psi, chance, _ = stability_index(feature.expected, feature.counts(rows, weight))
        if psi is not None and clearly_moved(psi, chance):
            shifted[feature.column.name] = psi
    return dict(sorted(shifted.items(), key=lambda entry: -entry[1]))


def _of_reviews(recorded: Recorded) -> ReviewFigures:
    return ReviewFigures(
        approved=int((recorded.reviewed_favorable == 1).sum()),
        declined=int((recorded.reviewed_favorable == 0).sum()),
        waiting=recorded.waiting,
        final_approval_rate=float(np.mean(recorded.final == APPROVE)),
    )


def _of_classes(known: Observed) -> dict[str, Any]:
    y = known.y.astype(np.intp)
    estimates = ClassTable.of(known.segments, y, known.decider.model.values, known.weight).estimates()
    area, ends = estimates["auc"]
    gini = Estimate() if area is None or ends is None else Estimate(2 * area - 1, (2 * ends[0] - 1, 2 * ends[1] - 1))
    accuracy = intervals.proportion(Count.of(known.predictions == y, known.weight))
    actual = intervals.proportion(Count.of(known.happened, known.weight))
    expected = float(np.average(known.stated, weights=known.weight))
    return named(**estimates, gini=gini, accuracy=accuracy, actual=actual) | {"expected": expected}


def _of_numbers(known: Observed) -> dict[str, Any]:
    means = StatedAmounts(known.stated, known.y, known.weight)
    estimates = error_estimates(known.y, known.predictions, known.weight)
    return named(**estimates, actual=Estimate(means.actual, means.interval)) | {"expected": means.expected}
