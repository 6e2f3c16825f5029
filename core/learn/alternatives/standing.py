"""Where a model stands on some rows: its gap and what it costs."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from whytree.core.analysis.fairness.figures import Verdict, verdict_of
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.intervals import Count, Interval
from whytree.core.analysis.statistics.metrics import evaluate
from whytree.core.kit import portable
from whytree.core.learn.alternatives.inputs import GroupedData, Recipe, SearchLimits
from whytree.core.policy.actions import APPROVE
from whytree.core.policy.policy import Decider

Outcome: TypeAlias = Literal[
    "chosen", "outdone", "no_narrower", "missed_target", "too_costly", "infeasible", "lost_in_refit"
]


# One group's approval rate, and its ratio to the reference group's.
@dataclass(frozen=True)
class GroupRate:
    group: str
    count: int
    favorable_rate: float | None
    impact_ratio: float | None
    impact_ratio_interval: Interval | None


# A model's gap between groups, and its accuracy, on some rows.
@dataclass(frozen=True)
class Standing:
    """Groups' figures count each row once, as an audit does. The others are weighted, as a version's metrics are."""

    group: str  # of those compared, the farthest from the reference; `impact_ratio` is its ratio
    impact_ratio: float | None
    impact_ratio_interval: Interval | None
    parity: float | None  # the lowest group's favorable rate over the highest's
    parity_interval: Interval | None
    verdict: Verdict  # on `parity`, so that a gap that has changed sides is still a gap
    favorable_rate: float | None
    accuracy: float | None
    auc: float | None
    groups: list[GroupRate]


@dataclass(frozen=True)
class Trial:
    """One recipe that was tried, and how its tree did on the validation rows."""

    recipe: Recipe
    leaves: int | None
    validation: Standing | None  # None if the tree could not keep the limits even on the rows that it learned from
    outcome: Outcome
    chosen: bool = False


def standing_of(decider: Decider, population: GroupedData, limits: SearchLimits) -> Standing:
    """Measure a model's gap and accuracy on `population`, which may have more features than the model."""
    data = _readable_by(decider, population).data
    positions = population.positions_in(limits.groups)
    favored = decider.actions(data.X) == APPROVE
    hits = np.bincount(positions[favored], minlength=len(limits.groups) + 1)[:-1].tolist()
    rows = np.bincount(positions, minlength=len(limits.groups) + 1)[:-1].tolist()
    counts = dict(zip(limits.groups, map(Count, hits, rows), strict=True))
    reference = counts[limits.reference]
    groups = [
        _group_rate(group, count, intervals.ratio(count, reference))
        for group, count in counts.items()
        if group != limits.reference
    ]
    farthest = max(groups, key=_distance)
    groups.append(_group_rate(limits.reference, reference, _itself(reference)))
    present = sorted((count for count in counts.values() if count.rows), key=lambda count: count.rate)
    parity = intervals.ratio(present[0], present[-1]) if len(present) > 1 else intervals.Estimate()
    metrics = evaluate(decider, data.X, data.y, data.weight)
    return Standing(
        farthest.group,
        farthest.impact_ratio,
        farthest.impact_ratio_interval,
        parity.value,
        parity.interval,
        verdict_of(parity.interval, limits.threshold),
        metrics.favorable_rate,
        metrics.accuracy,
        metrics.auc,
        groups,
    )


def accuracy_change(decider: Decider, baseline: Decider, population: GroupedData) -> tuple[float, Interval]:
    """The model's accuracy less the baseline's. The interval is of a paired difference, as both decide every row."""
    data = population.data
    ours, theirs = (each.predict(_readable_by(each, population).data.X) == data.y for each in (decider, baseline))
    weight = np.ones(data.n_rows) if data.weight is None else data.weight / data.weight.max()
    share = weight / weight.sum()
    gained = ours.astype(np.float64) - theirs
    change = portable.dot(share, gained)
    reach = intervals.Z * float(np.sqrt(portable.dot(share**2, (gained - change) ** 2)))
    return change, (change - reach, change + reach)


def _group_rate(group: str, count: Count, ratio: intervals.Estimate) -> GroupRate:
    return GroupRate(group, int(count.rows), intervals.proportion(count).value, ratio.value, ratio.interval)


def _readable_by(decider: Decider, population: GroupedData) -> GroupedData:
    return population.only([column.name for column in decider.columns])


def _itself(reference: Count) -> intervals.Estimate:
    return intervals.Estimate(1.0, (1.0, 1.0)) if reference.hits else intervals.Estimate()


def _distance(group: GroupRate) -> float:
    """How far a group's rate is from the reference's, on either side, from 0 to 1; or -1 if that is unknown."""
    ratio = group.impact_ratio
    if ratio is None:
        return -1.0
    return 1 - (ratio if ratio <= 1 else 1 / ratio)
