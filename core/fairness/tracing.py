"""Tracing a gap between two groups, exactly, to the splits that make it.

Along a row's path, the population's rate moves from the root's to the leaf's, one step at each split. A group's rate
is the mean of those journeys, so the gap between two groups is a sum over steps: how much more often one group
takes the step, times the step's size.
"""

from dataclasses import dataclass

import numpy as np

from whytree.core.arrays import Floats, Ints
from whytree.core.model import Model


@dataclass(frozen=True)
class SplitGap:
    """One split's part of a gap. A last entry with no node holds whatever the listed splits leave."""

    node: int | None
    feature: str | None
    gap: float


@dataclass(frozen=True)
class FeatureGap:
    """The parts of all the splits on one feature. With no feature, what linear leaves add."""

    feature: str | None
    gap: float
    splits: int


class GapTracer:
    def __init__(self, model: Model, leaves: Ints, measure: Floats) -> None:
        """`leaves` and `measure` are by row: where it ends, and its decision as 0 or 1 or its predicted number."""
        self._model, self._leaves, self._measure = model, leaves, measure
        tree = model.tree
        rows = tree.sum_upward(np.bincount(leaves, minlength=tree.n_nodes))
        self._rate = tree.sum_upward(np.bincount(leaves, measure, tree.n_nodes)) / np.maximum(rows, 1)
        self._step = self._rate[1:] - self._rate[tree.parent[1:]]

    def reach(self, rows: Ints) -> Floats:
        """The share of `rows` that passes through each node."""
        tree = self._model.tree
        return tree.sum_upward(np.bincount(self._leaves[rows], minlength=tree.n_nodes)) / len(rows)

    def trace(self, group: Ints, reference: Ints, most: int) -> tuple[list[SplitGap], list[FeatureGap]]:
        """The parts of the gap between two sets of rows, largest first, naming at most `most` splits."""
        tree, names = self._model.tree, [column.name for column in self._model.columns]
        lead = self.reach(group) - self.reach(reference)
        parts = np.bincount(tree.parent[1:], lead[1:] * self._step, tree.n_nodes)
        nodes = np.flatnonzero(parts)
        nodes = nodes[np.argsort(-np.abs(parts[nodes]), kind="stable")]
        by_split = [SplitGap(int(node), names[tree.feature[node]], float(parts[node])) for node in nodes[:most]]
        sums, counts = np.bincount(tree.feature[nodes], parts[nodes]), np.bincount(tree.feature[nodes])
        by_feature = [FeatureGap(names[at], float(sums[at]), int(counts[at])) for at in np.flatnonzero(counts)]
        within_leaves = 0.0 if tree.slope is None else self._residual(group) - self._residual(reference)
        if within_leaves:
            by_feature.append(FeatureGap(None, within_leaves, 0))
        if within_leaves or len(nodes) > most:
            by_split.append(SplitGap(None, None, float(parts[nodes[most:]].sum()) + within_leaves))
        return by_split, sorted(by_feature, key=lambda part: -abs(part.gap))

    def _residual(self, rows: Ints) -> float:
        return float((self._measure[rows] - self._rate[self._leaves[rows]]).mean())
