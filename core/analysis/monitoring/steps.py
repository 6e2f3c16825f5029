"""Whether a figure has stepped up or down: from the version's own rows, or from one period on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from whytree.core.analysis.monitoring.evaluation import Figures, PeriodFigures
from whytree.core.analysis.statistics.intervals import Estimate, two_sided
from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.analysis.statistics.shares import ACTION_RATES

Watched: TypeAlias = Literal["auc", "rmse", "favorable_rate", "referral_rate"]

FALSE_ALARMS = 0.005  # for each figure, in each of its two tests
# The least change that matters. For RMSE it is a share of the figure.
LEAST_STEP: dict[Watched, float] = {"auc": 0.02, "rmse": 0.1, "favorable_rate": 0.03, "referral_rate": 0.03}


# A step from the training rows must be this many times the usual, since any model does better on those.
_LEAST_STEP_FROM_TRAINING = 2.5


class OwnFigures(NamedTuple):
    """A version's own figures: those of its test rows or, if it has none, of the rows that it learned from."""

    metrics: Metrics
    was_learned: bool = False


@dataclass(frozen=True)
class FigureStep:
    """A lasting change in one figure, from the version's own rows or from one period on."""

    figure: Watched
    since: str | None  # None where `before` is of the version's own rows
    before: float
    after: float
    p_value: float  # adjusted for every period that was tried


def find_step(
    name: Watched, overall: Figures, periods: Sequence[PeriodFigures], own: OwnFigures | None
) -> FigureStep | None:
    """The step in one figure, if there is one. `own` is left out where it cannot be compared with these rows."""
    if step := _between_periods(name, periods):
        return step
    if own is None:
        return None
    step = _from_test(name, overall, own.metrics)
    if step and own.was_learned and name not in ACTION_RATES:
        least = _LEAST_STEP_FROM_TRAINING * LEAST_STEP[name] * (step.before if name == "rmse" else 1)
        return step if abs(step.after - step.before) > least else None
    return step


def _estimate(name: Watched, figures: Any) -> Estimate:
    return Estimate(getattr(figures, name), getattr(figures, f"{name}_interval"))


def _rows(name: Watched, figures: Figures) -> int:
    return figures.count if name in ACTION_RATES else figures.outcome_count


def _step(
    name: Watched, since: str | None, before: float, after: float, variance: float, tests: int
) -> FigureStep | None:
    """The step from `before` to `after`, if it matters and is more than chance would give in so many `tests`."""
    if abs(after - before) <= LEAST_STEP[name] * (before if name == "rmse" else 1) or not variance > 0:
        return None
    p_value = tests * two_sided((after - before) / math.sqrt(variance))
    return FigureStep(name, since, before, after, p_value) if p_value < FALSE_ALARMS else None


def _from_test(name: Watched, overall: Figures, tested: Metrics) -> FigureStep | None:
    now = _estimate(name, overall)
    then = _estimate(name, tested)
    if now.value is None or then.value is None:
        return None
    # Training rows, and the test rows of 1.0.0, have no intervals. They are taken to be as noisy as these.
    noise = then.variance if then.interval else now.variance * _rows(name, overall) / tested.rows
    return _step(name, None, then.value, now.value, now.variance + noise, 1)


def _between_periods(name: Watched, periods: Sequence[PeriodFigures]) -> FigureStep | None:
    """The surest division into earlier and later periods, each weighted by its rows."""
    periods = [period for period in periods if _estimate(name, period).interval]
    values = np.array([getattr(period, name) for period in periods])
    rows = np.array([_rows(name, period) for period in periods], np.float64)
    noise = np.array([_estimate(name, period).variance for period in periods]) * rows**2
    steps = []
    for at in range(1, len(periods)):
        sides = slice(at), slice(at, None)
        before, after = (float(values[side] @ (rows[side] / rows[side].sum())) for side in sides)
        # A small sample that does badly also looks precise, so each side is given the noise of all, if that is more.
        own = sum(noise[side].sum() / rows[side].sum() ** 2 for side in sides)
        pooled = noise.sum() / rows.sum() * sum(1 / rows[side].sum() for side in sides)
        variance = float(max(own, pooled))
        if step := _step(name, periods[at].period, before, after, variance, len(periods) - 1):
            steps.append((abs(after - before) / math.sqrt(variance), step))
    return max(steps, key=lambda each: each[0])[1] if steps else None
