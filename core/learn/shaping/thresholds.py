"""Round thresholds, which a person can read and repeat."""

import math
from dataclasses import replace
from decimal import Decimal
from functools import cache

from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.tree import Tree


def roundest(low: float, high: float) -> float:
    """The roundest number from `low` up to, but not including, `high`; of several, the nearest to the middle."""
    if low <= 0 < high:
        return 0.0
    middle = Decimal(low / 2 + high / 2)
    for exponent in range(middle.adjusted() + 1, middle.adjusted() - 17, -1):
        for step in _steps(exponent):
            below = math.floor(middle / step) * step
            if fitting := [number for number in (below, below + step) if low <= float(number) < high]:
                return float(min(fitting, key=lambda number: abs(number - middle)))
    return low


@cache
def _steps(exponent: int) -> tuple[Decimal, Decimal]:
    return Decimal(10) ** exponent, Decimal(10) ** exponent / 2


def round_thresholds(tree: Tree, data: TrainingData) -> Tree:
    """Make each threshold of a number as round as it can be while every row of `data` goes the same way.

    Nodes that share a threshold go on sharing it, and a feature's thresholds keep their order, so that no two leaves
    become neighbours that were not.
    """
    leaves = tree.apply(data.X)
    threshold = tree.threshold.copy()
    for feature, column in enumerate(data.columns):
        cuts = [-math.inf, *(tree.thresholds(feature) if column.type == "numeric" else ()), math.inf]
        for at in range(1, len(cuts) - 1):
            nodes = (tree.feature == feature) & (tree.threshold == cuts[at])
            values = data.X[tree.under(nodes)[leaves], feature]
            low = max(values[values <= cuts[at]].max(), math.nextafter(cuts[at - 1], math.inf))
            high = min(values[values > cuts[at]].min(), cuts[at + 1])
            threshold[nodes] = cuts[at] = roundest(float(low), float(high))
    return replace(tree, threshold=threshold)
