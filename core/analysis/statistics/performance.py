"""How good predictions are, each figure with its 95% interval. The tables are those of `metrics`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whytree.core.analysis.statistics import intervals, metrics
from whytree.core.analysis.statistics.auc import auc_interval, rank_classes
from whytree.core.analysis.statistics.intervals import Count, Estimate, Moments, Z
from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.analysis.statistics.shares import action_rates
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.policy.policy import Decider


@dataclass(frozen=True, eq=False)
class ClassTable:
    """Some rows, summed by group and true class.

    All of a group's rows are given the same probabilities, its `value`.
    """

    mass: Floats
    squares: Floats  # the sum of the rows' squared weights
    value: Floats

    @classmethod
    def of(cls, groups: Ints, y: Ints, value: Floats, weight: Floats | None = None) -> "ClassTable":
        mass = metrics.class_table(groups, y, weight, *value.shape)
        squares = mass if weight is None else metrics.class_table(groups, y, (weight / weight.max()) ** 2, *value.shape)
        return cls(mass, squares, value)

    @cached_property
    def rows(self) -> Floats:
        """By class, the plain rows that its weighted rows are worth."""
        squares = self.squares.sum(axis=0)
        return self.mass.sum(axis=0) ** 2 / np.where(squares > 0, squares, 1)

    @cached_property
    def _ranking(self) -> tuple[float | None, Floats]:
        """The AUC, and by group and class how far a row of weight 1 moves it: DeLong's placements."""
        influence = np.zeros(self.mass.shape)
        rankings = rank_classes(self.mass, self.value)
        if not rankings:
            return None, influence
        everyone = self.mass.sum(axis=1)
        for positive, (area, beaten, beating) in rankings.items():
            own = self.mass[:, positive]
            as_other = (beating - area) / (everyone - own).sum()
            influence += as_other[:, None]
            influence[:, positive] += (beaten - area) / own.sum() - as_other
        return float(np.mean([each.auc for each in rankings.values()])), influence / len(rankings)

    def _variance(self, squared_influence: np.ndarray) -> float:
        """A figure's variance, from the squared influence that each class's rows have in all."""
        return float(squared_influence @ (self.rows / np.maximum(self.rows - 1, 1)))

    def auc(self) -> Estimate:
        area, influence = self._ranking
        if area is None:
            return Estimate()
        variance = self._variance((self.squares * influence**2).sum(axis=0))
        return Estimate(area, auc_interval(area, variance, float(self.rows[self.rows > 0].min())))

    def ks(self) -> Estimate:
        """The KS statistic, with Newcombe's interval for the gap at the cutoff where it is widest."""
        if self.mass.shape[1] != 2 or not self.rows.all():
            return Estimate()
        rank = np.unique(self.value[:, 1], return_inverse=True)[1]
        sums = [np.cumsum(np.bincount(rank, side)) for side in self.mass.T]
        below = np.array([each / each[-1] for each in sums])
        at = np.abs(below[0] - below[1]).argmax()
        counts = map(Count, (below[:, at] * self.rows).tolist(), self.rows.tolist())
        lower, higher = sorted(counts, key=lambda count: count.rate)
        gap, interval = intervals.difference(higher, lower)
        return Estimate(gap, interval and (max(interval[0], 0.0), interval[1]))

    def brier(self) -> Estimate:
        return self._mean(metrics.brier_losses(self.value))

    def log_loss(self) -> Estimate:
        return self._mean(metrics.log_losses(self.value))

    def _mean(self, losses: Floats) -> Estimate:
        return intervals.positive_mean(Moments.of_cells(losses, self.mass, self.squares))

    def estimates(self) -> dict[str, Estimate]:
        return {"auc": self.auc(), "ks": self.ks(), "brier": self.brier(), "log_loss": self.log_loss()}


def auc_change(
    y: Ints, before: tuple[Ints, Floats], after: tuple[Ints, Floats], weight: Floats | None = None
) -> tuple[Estimate, Estimate, Estimate]:
    """The AUC of two models on the same rows, and the second less the first, with DeLong's paired interval.

    Each model is given as the rows' groups, and each group's probabilities.
    """
    first = ClassTable.of(before[0], y, before[1], weight)
    second = ClassTable.of(after[0], y, after[1], weight)
    old, old_influence = first._ranking
    new, new_influence = second._ranking
    if old is None or new is None:
        return Estimate(), Estimate(), Estimate()
    moved = new_influence[after[0], y] - old_influence[before[0], y]
    if weight is not None:
        moved *= weight / weight.max()
    reach = Z * math.sqrt(first._variance(np.bincount(y, moved**2, len(first.rows))))
    return first.auc(), second.auc(), Estimate(new - old, (new - old - reach, new - old + reach))


def _scaled(estimate: Estimate, scale: float, power: float = 1.0) -> Estimate:
    """An estimate of `_errors`, raised to `power` and put back on the target's scale.

    Empty if a float cannot hold it.
    """
    if estimate.value is None:
        return Estimate()
    value, *ends = (number**power * scale * 2 for number in (estimate.value, *(estimate.interval or ())))
    if not all(map(math.isfinite, (value, *ends))):
        return Estimate()
    return Estimate(value, (ends[0], ends[1]) if ends else None)


def _errors(y: Floats, *predicted: Floats | float) -> tuple[float, list[Floats]]:
    """Half the largest absolute error, and each as a share of the largest, so that no square overflows."""
    halves = [np.abs(y / 2 - each / 2) for each in predicted]
    scale = max(float(half.max()) for half in halves) or 1.0
    return scale, [half / scale for half in halves]


def error_estimates(y: Floats, predicted: Floats, weight: Floats | None = None) -> dict[str, Estimate]:
    """A regression's `rmse`, `mae` and `r2`, with their intervals."""
    shares = np.ones(len(y)) if weight is None else weight / weight.max()
    scale, (errors, spreads) = _errors(y, predicted, float(y @ (shares / shares.sum())))
    squared = Moments.of(errors**2, weight)
    varied = Moments.of(spreads**2, weight)
    r2 = Estimate()
    if y.min() < y.max() and varied.mean > 1e-300:
        # The share that is left unexplained is a ratio of two means. These are its terms to the first order.
        left = squared.mean / varied.mean
        terms = left + (errors**2 - left * spreads**2) / varied.mean
        interval = intervals.positive_mean(Moments.of(terms, weight)).interval if left < 1e100 else None
        r2 = Estimate(1 - left, interval and (1 - interval[1], 1 - interval[0]))
    return {
        "rmse": _scaled(intervals.positive_mean(squared), scale, 0.5),
        "mae": _scaled(intervals.positive_mean(Moments.of(errors, weight)), scale),
        "r2": r2,
    }


def rmse_change(
    y: Floats, before: Floats, after: Floats, weight: Floats | None = None
) -> tuple[Estimate, Estimate, Estimate]:
    """The RMSE of two models on the same rows, and the second less the first, from the numbers that each predicts."""
    scale, errors = _errors(y, before, after)
    old, new = (_scaled(intervals.positive_mean(Moments.of(each**2, weight)), scale, 0.5) for each in errors)
    # A difference of two roots is the difference of their squares over their sum.
    roots = sum(math.sqrt(float(np.average(each**2, weights=weight))) for each in errors) or 1.0
    change = intervals.mean_of(Moments.of((errors[1] ** 2 - errors[0] ** 2) / roots, weight))
    return old, new, _scaled(change, scale)


def evaluate_with_intervals(decider: Decider, X: Floats, y: np.ndarray, weight: Floats | None = None) -> Metrics:
    """A model's figures and their intervals, for rows that it never saw. On its training rows an interval would
    mislead.
    """
    found = metrics.evaluate(decider, X, y, weight)
    if not found.rows:
        return found
    predicted = decider.predict(X)
    if decider.classes:
        estimates = ClassTable.of(decider.model.apply(X), y, decider.model.values, weight).estimates()
        estimates["accuracy"] = intervals.proportion(Count.of(predicted == y, weight))
        if decider.favorable is not None:
            estimates |= action_rates(decider.actions(X), weight)
    else:
        estimates = error_estimates(y, predicted, weight)
    ends: dict[str, Any] = {f"{name}_interval": estimate.interval for name, estimate in estimates.items()}
    return replace(found, **ends)
