"""Tracing a gap between two groups, exactly, to the splits that make it.

Along a row's path, the population's rate moves from the root's to the leaf's, one step at each split. A group's rate
is the mean of those journeys, so the gap between two groups is a sum over steps: how much more often one group
takes the step, times the step's size.
"""

from dataclasses import dataclass, replace

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.models.model import Model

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
    def __init__(self, model: Model, X: Floats, measure: Floats) -> None:
        """`measure` is by row: its decision as 0 or 1, or its predicted number."""
        (self._tree,) = model.trees
        self._model, self._leaves, self.measure = model, self._tree.apply(X), measure
        rows = self._tree.sum_upward(np.bincount(self._leaves, minlength=len(self._tree)))
        self._rate = self._tree.sum_upward(np.bincount(self._leaves, measure, len(self._tree))) / np.maximum(rows, 1)
        self._step = self._tree.steps(self._rate)
        self._rounding = 1e-15 * np.abs(self._rate).max()

    def trace(self, group: Ints, reference: Ints, most: int) -> tuple[list[SplitGap], list[FeatureGap]]:
        """The parts of the gap between two sets of rows, largest first, naming at most `most` splits."""
        tree, names = self._tree, [column.name for column in self._model.columns]
        own, theirs = self._reach(group), self._reach(reference)
        parts = tree.sum_by_parent((own - theirs) * self._step)
        nodes = np.flatnonzero(np.abs(parts) > self._rounding)
        nodes = nodes[np.argsort(-np.abs(parts[nodes]), kind="stable")]
        features = np.array(tree.tested)[nodes]
        by_split = [SplitGap(int(node), names[tree.tested[node]], float(parts[node])) for node in nodes[:most]]
        for rank, node in enumerate(nodes[: min(most, SPLITS_DESCRIBED)]):
            by_split[rank] = replace(by_split[rank], better_branch=self._better_branch(node, own, theirs))
        sums, counts = np.bincount(features, parts[nodes]), np.bincount(features)
        by_feature = [FeatureGap(names[at], float(sums[at]), int(counts[at])) for at in np.flatnonzero(counts)]
        within_leaves = self._residual(group) - self._residual(reference) if self._model.has_equations else 0.0
        if within_leaves:
            by_feature.append(FeatureGap(None, within_leaves, 0))
        if within_leaves or len(nodes) > most:
            by_split.append(SplitGap(None, None, float(parts[nodes[most:]].sum()) + within_leaves))
        return by_split, sorted(by_feature, key=lambda part: -abs(part.gap))

    def _reach(self, rows: Ints) -> Floats:
        """The share of `rows` that passes through each node."""
        return self._tree.sum_upward(np.bincount(self._leaves[rows], minlength=len(self._tree))) / len(rows)

    def _better_branch(self, split: int, own: Floats, theirs: Floats) -> BetterBranch:
        children = np.array(self._tree[split].children)
        steps = self._step[children]
        child = children[np.argmax(np.where(steps > 0, np.abs(own - theirs)[children] * steps, -1.0))]
        shares_and_rates = own[child], theirs[child], self._rate[child], self._rate[split]
        return BetterBranch(int(child), *map(float, shares_and_rates))

    def _residual(self, rows: Ints) -> float:
        return float((self.measure[rows] - self._rate[self._leaves[rows]]).mean())
