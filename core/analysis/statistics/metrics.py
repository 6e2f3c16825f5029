"""How good a model's predictions are. A figure that the rows leave undefined is None.

Classes are scored from two (groups, classes) tables, where a group is the rows of one segment: `mass`, the weight of
each true class, and `value`, the probabilities that the group is given. So scoring costs segments, not rows.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from whytree.core.analysis.statistics.auc import rank_classes
from whytree.core.analysis.statistics.calibration import StatedRates, equal_bins, rows_by_bin
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.analysis.statistics.shares import action_rates
from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.policy.policy import Decider

_SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)
_MOST_ROC_POINTS = 200
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class RocPoint:
    """The rates when probabilities of at least `cutoff` are called positive. The first point calls none."""

    cutoff: float | None
    false_positive_rate: float
    true_positive_rate: float


@dataclass(frozen=True)
class CalibrationBin:
    """The rows of one tenth of the probability scale: their mean probability, and the share that were positive."""

    predicted: float
    observed: float
    rows: int


@dataclass(frozen=True)
class Metrics:
    """Positive means the favorable class, or the second of two if none is favorable.

    `confusion_matrix[true][predicted]` counts rows, in the order of the model's classes. Other figures are weighted.
    Only test rows have intervals, which are at 95%.
    """

    rows: int
    accuracy: float | None = None
    auc: float | None = None
    ks: float | None = None
    log_loss: float | None = None
    brier: float | None = None
    confusion_matrix: list[list[int]] | None = None
    favorable_rate: float | None = None  # the share approved
    referral_rate: float | None = None  # null in formats 1 and 2, whose `favorable_rate` has some of the referred
    decline_rate: float | None = None
    roc: list[RocPoint] | None = None
    calibration: list[CalibrationBin] | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    accuracy_interval: Interval | None = None
    auc_interval: Interval | None = None
    ks_interval: Interval | None = None
    log_loss_interval: Interval | None = None
    brier_interval: Interval | None = None
    favorable_rate_interval: Interval | None = None
    referral_rate_interval: Interval | None = None
    decline_rate_interval: Interval | None = None
    rmse_interval: Interval | None = None
    mae_interval: Interval | None = None
    r2_interval: Interval | None = None


def evaluate(decider: Decider, X: Floats, y: np.ndarray, weight: Floats | None = None) -> Metrics:
    """A model's figures on some rows whose outcomes are known.

    `y` holds positions in the model's classes, or numbers. A row of weight 0 counts as absent.
    """
    if weight is not None and not weight.all():
        present = weight > 0
        return evaluate(decider, X[present], y[present], weight[present])
    if len(y) == 0:
        return Metrics(rows=0)
    if decider.classes:
        return _class_metrics(decider, X, y, weight)
    predicted = decider.predict(X)
    return Metrics(len(y), rmse=rmse(y, predicted, weight), mae=mae(y, predicted, weight), r2=r2(y, predicted, weight))


def _class_metrics(decider: Decider, X: Floats, y: Ints, weight: Floats | None) -> Metrics:
    n_classes = len(decider.classes)
    groups = decider.model.apply(X)
    value = decider.model.values
    decision = decider.decisions
    if decider.rules:  # those of a segment whom a rule declines are a group of their own
        groups = groups + len(decision) * decider.declined(X)
        value = np.vstack([value, value])
        decision = np.append(decision, np.full(len(decision), decider.unfavorable))
    counts = class_table(groups, y, None, len(decision), n_classes)
    reached = counts.any(axis=1)
    mass = class_table(groups, y, weight, len(decision), n_classes)[reached]
    counts = counts[reached]
    value = value[reached]
    decision = decision[reached]
    confusion = np.zeros((n_classes, n_classes), np.int64)
    np.add.at(confusion.T, decision, counts.astype(np.int64))
    positive = 1 if decider.favorable is None else decider.favorable
    rates: dict[str, Any] = {}
    if decider.favorable is not None:
        rates = {name: estimate.value for name, estimate in action_rates(decider.actions(X), weight).items()}
    return Metrics(
        rows=len(y),
        accuracy=accuracy(mass, value, decision),
        auc=table_auc(mass, value),
        ks=ks(mass, value),
        log_loss=log_loss(mass, value),
        brier=brier(mass, value),
        confusion_matrix=confusion.tolist(),
        **rates,
        roc=_roc(mass, value, positive) if n_classes == 2 else None,
        calibration=_calibration(mass, value, counts, positive) if n_classes == 2 else None,
    )


def class_table(groups: Ints, y: Ints, weight: Floats | None, n_groups: int, n_classes: int) -> Floats:
    """The weight of each class in each group."""
    if weight is not None:
        weight = weight / (weight.max(initial=0.0) or 1.0)  # only ratios matter, and sums must not overflow
    cells = np.bincount(groups.astype(np.int64) * n_classes + y, weight, n_groups * n_classes)
    return cells.reshape(n_groups, n_classes).astype(np.float64)


def accuracy(mass: Floats, value: Floats, decision: Ints | None = None) -> float:
    """The share who get their true class. With no `decision`, each group gets its likeliest."""
    decision = value.argmax(axis=1) if decision is None else decision
    return min(1.0, float(mass[np.arange(len(mass)), decision].sum() / mass.sum()))


def balanced_accuracy(mass: Floats, value: Floats) -> float:
    """The mean recall of the classes that occur."""
    right = (mass * (value.argmax(axis=1)[:, None] == np.arange(mass.shape[1]))).sum(axis=0)
    totals = mass.sum(axis=0)
    return float(np.mean(right[totals > 0] / totals[totals > 0]))


def log_losses(value: Floats) -> Floats:
    """The log loss of a row, in nats, by group and true class.

    A probability of 0 counts as 2.2e-16, to keep it finite.
    """
    return np.abs(portable.log(np.maximum(value, _SMALLEST_PROBABILITY)))


def log_loss(mass: Floats, value: Floats) -> float:
    """The mean log loss."""
    return float((mass * log_losses(value)).sum() / mass.sum())


def brier_losses(value: Floats) -> Floats:
    """By group and true class, the squared error: summed over classes, or of one class if there are two."""
    return np.maximum((value**2).sum(axis=1, keepdims=True) - 2 * value + 1, 0.0) / (2 if value.shape[1] == 2 else 1)


def brier(mass: Floats, value: Floats) -> float:
    """The mean squared error of the probabilities."""
    return float((mass * brier_losses(value)).sum() / mass.sum())


def _class_curve(mass: Floats, value: Floats, positive: int) -> tuple[Floats, Floats, Floats] | None:
    """Each distinct score from the highest down, and the false and true positive rates, which start at 0."""
    positives = mass[:, positive]
    negatives = mass.sum(axis=1) - positives
    if not (positives.any() and negatives.any()):
        return None
    cutoffs, tied = np.unique(-value[:, positive], return_inverse=True)
    false = np.append(0.0, np.cumsum(np.bincount(tied, negatives)))
    true = np.append(0.0, np.cumsum(np.bincount(tied, positives)))
    return -cutoffs, false / false[-1], true / true[-1]


def table_auc(mass: Floats, value: Floats) -> float | None:
    """The AUC. With more than two classes, it is the mean AUC of each class that occurs against the rest."""
    areas = [ranking.auc for ranking in rank_classes(mass, value).values()]
    return float(np.mean(areas)) if areas else None


def ks(mass: Floats, value: Floats) -> float | None:
    """The widest gap between the two classes' distributions of scores."""
    curve = _class_curve(mass, value, 1) if mass.shape[1] == 2 else None
    return None if curve is None else float(np.abs(curve[2] - curve[1]).max())


def _roc(mass: Floats, value: Floats, positive: int) -> list[RocPoint] | None:
    curve = _class_curve(mass, value, positive)
    if curve is None:
        return None
    scores, false, true = curve
    cutoffs = [None, *scores.tolist()]
    shown = np.arange(len(false))
    if len(shown) > _MOST_ROC_POINTS:  # evenly along the curve
        shown = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _MOST_ROC_POINTS)))
    return [RocPoint(cutoffs[point], float(false[point]), float(true[point])) for point in shown]


def _calibration(mass: Floats, value: Floats, counts: Floats, positive: int) -> list[CalibrationBin]:
    """Each of a group's two classes stands in as one row, with that class's weight."""
    score = value[:, positive]
    is_positive = np.arange(2) == positive
    found = []
    for groups in rows_by_bin(equal_bins(score, _CALIBRATION_BINS)).values():
        if mass[groups].any():
            rates = StatedRates(score[groups].repeat(2), np.tile(is_positive, len(groups)), mass[groups].ravel())
            found.append(CalibrationBin(rates.expected, rates.actual, int(counts[groups].sum())))
    return found


def _mean_error(y: Floats, predicted: Floats | float, weight: Floats | None, power: int) -> float | None:
    """The `power` mean of the absolute errors, scaled so that neither huge nor tiny targets are lost."""
    halves = np.abs(y / 2 - predicted / 2)
    scale = float(halves.max()) or 1.0
    mean = float(np.average((halves / scale) ** power, weights=None if weight is None else weight / weight.max()))
    error = (math.sqrt(mean) if power == 2 else mean) * scale * 2
    return error if math.isfinite(error) else None


def rmse(y: Floats, predicted: Floats, weight: Floats | None = None) -> float | None:
    """The root mean squared error."""
    return _mean_error(y, predicted, weight, 2)


def mae(y: Floats, predicted: Floats, weight: Floats | None = None) -> float | None:
    """The mean absolute error."""
    return _mean_error(y, predicted, weight, 1)


def r2(y: Floats, predicted: Floats, weight: Floats | None = None) -> float | None:
    """The share of the target's variance that is explained. None if the target is constant."""
    if y.min() == y.max():
        return None
    shares = np.full(len(y), 1.0) if weight is None else weight / weight.max()
    spread = _mean_error(y, portable.dot(y, shares / shares.sum()), weight, 2)
    error = rmse(y, predicted, weight)
    if not spread or error is None:
        return None
    explained = 1 - (error / spread) * (error / spread)
    return explained if math.isfinite(explained) else None
