"""Tracing a gap between two groups, exactly, to the splits that make it.

Along a row's path, the population's rate moves from the root's to the leaf's, one step at each split. A group's rate
is the mean of those journeys, so the gap between two groups is a sum over steps: how much more often one group
takes the step, times the step's size.
"""

from dataclasses import dataclass, replace

import numpy as np

from whytree.core.arrays import Floats, Ints
from whytree.core.model import Model

SPLITS_DESCRIBED = 10


@dataclass(frozen=True)
class BetterBranch:
    """Of a split's branches that raise the population's rate, the one that adds most to the gap."""

    node: int
    group_share: float  # of the whole group, that reaches it
    reference_share: float
    rate: float  # the favorable rate, or mean prediction, of all who reach it
    rate_before: float  # the same at the split


@dataclass(frozen=True)
class SplitGap:
    """One split's part of a gap. A last entry with no node holds whatever the listed splits leave."""

    node: int | None
    feature: str | None
    gap: float
    better_branch: BetterBranch | None = None  # for the largest parts only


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
        self._rounding = 1e-15 * np.abs(self._rate).max()

    def trace(self, group: Ints, reference: Ints, most: int) -> tuple[list[SplitGap], list[FeatureGap]]:
        """The parts of the gap between two sets of rows, largest first, naming at most `most` splits."""
        tree, names = self._model.tree, [column.name for column in self._model.columns]
        own, theirs = self._reach(group), self._reach(reference)
        parts = np.bincount(tree.parent[1:], (own - theirs)[1:] * self._step, tree.n_nodes)
        nodes = np.flatnonzero(np.abs(parts) > self._rounding)
        nodes = nodes[np.argsort(-np.abs(parts[nodes]), kind="stable")]
        by_split = [SplitGap(int(node), names[tree.feature[node]], float(parts[node])) for node in nodes[:most]]
        for rank, node in enumerate(nodes[: min(most, SPLITS_DESCRIBED)]):
            by_split[rank] = replace(by_split[rank], better_branch=self._better_branch(node, own, theirs))
        sums, counts = np.bincount(tree.feature[nodes], parts[nodes]), np.bincount(tree.feature[nodes])
        by_feature = [FeatureGap(names[at], float(sums[at]), int(counts[at])) for at in np.flatnonzero(counts)]
        within_leaves = 0.0 if tree.slope is None else self._residual(group) - self._residual(reference)
        if within_leaves:
            by_feature.append(FeatureGap(None, within_leaves, 0))
        if within_leaves or len(nodes) > most:
            by_split.append(SplitGap(None, None, float(parts[nodes[most:]].sum()) + within_leaves))
        return by_split, sorted(by_feature, key=lambda part: -abs(part.gap))

    def _reach(self, rows: Ints) -> Floats:
        """The share of `rows` that passes through each node."""
        tree = self._model.tree
        return tree.sum_upward(np.bincount(self._leaves[rows], minlength=tree.n_nodes)) / len(rows)

    def _better_branch(self, split: int, own: Floats, theirs: Floats) -> BetterBranch:
        children = np.array(self._model.tree.children(split))
        steps = self._step[children - 1]
        child = children[np.argmax(np.where(steps > 0, np.abs(own - theirs)[children] * steps, -1.0))]
        shares_and_rates = own[child], theirs[child], self._rate[child], self._rate[split]
        return BetterBranch(int(child), *map(float, shares_and_rates))

    def _residual(self, rows: Ints) -> float:
        return float((self._measure[rows] - self._rate[self._leaves[rows]]).mean())
