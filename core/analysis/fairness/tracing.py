"""Tracing a gap between two groups, exactly, to the splits that make it.

Along a row's path, the population's rate moves from the root's to the leaf's, one step at each split. A group's rate
is the mean of those journeys, so the gap between two groups is a sum over steps: how much more often one group
takes the step, times the step's size.

In a scorecard, a leaf's rate is the population's if everyone were given its points in place of their own from that
tree. The trees do not act on a decision quite separately, and what they do only together is shared among the splits in
proportion to the size of their parts. So a split that the groups take alike still has none.
"""

from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.fairness.groups import Membership
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.models.model import Model
from whytree.core.models.nodes import Nodes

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
    """One split's part of a gap. A last entry with no node holds whatever the listed splits leave.

    The part is a sum over the split's children: the share of the group that reaches the child less the share of the
    reference that does, times the child's favorable rate less the node's. Both rates are of the whole population.
    """

    node: int | None
    feature: str | None
    gap: float
    better_branch: BetterBranch | None = None  # for the largest parts only
    tree: int | None = None  # in a scorecard, the one that `node` is in


@dataclass(frozen=True)
class FeatureGap:
    """The parts of all the splits on one feature. With no feature, what linear leaves add, or no split shows."""

    feature: str | None
    gap: float
    splits: int


class _Steps:
    """One tree's rates, over a population."""

    def __init__(self, tree: Nodes, leaves: Ints, measure: Floats) -> None:
        self.tree = tree
        self.leaves = leaves.astype(np.min_scalar_type(len(tree)))
        rows = tree.sum_upward(np.bincount(leaves, minlength=len(tree)))
        self.rate = tree.sum_upward(np.bincount(leaves, measure, len(tree))) / np.maximum(rows, 1)
        self.step = tree.steps(self.rate)

    def reach(self, group: Membership) -> Floats:
        """The share of the group that passes through each node."""
        reached = self.tree.sum_upward(np.bincount(self.leaves[group.rows], group.weight, len(self.tree)))
        return reached / reached[0]

    def better_branch(self, split: int, own: Floats, theirs: Floats) -> BetterBranch:
        children = np.array(self.tree[split].children)
        steps = self.step[children]
        child = children[np.argmax(np.where(steps > 0, np.abs(own - theirs)[children] * steps, -1.0))]
        shares_and_rates = own[child], theirs[child], self.rate[child], self.rate[split]
        return BetterBranch(int(child), *map(float, shares_and_rates))


def _rate_of_points(points: Ints, leaves: Ints, segments: Ints, measure: Floats) -> Floats:
    """By row, the population's rate if everyone had that row's points from one tree. `points` is by node."""
    rows = np.bincount(segments)
    occupied = np.flatnonzero(rows)
    rates = np.bincount(segments, measure)[occupied] / rows[occupied]
    rest = segments - points[leaves]
    shares = np.bincount(rest - rest.min()) / len(rest)
    others = rest.min() + np.arange(len(shares))
    return np.array([shares @ np.interp(others + own, occupied, rates) for own in points])[leaves]


class GapTracer:
    """Divides the gap between any two groups of one population among the model's splits."""

    def __init__(self, model: Model, X: Floats, measure: Floats, segments: Ints | None = None) -> None:
        """`measure` is by row: its decision as 0 or 1, or its predicted number. Give `segments` if they are known."""
        self.measure = measure
        self._model = model
        self._trees: list[_Steps] = []
        segments = model.apply(X) if segments is None else segments
        for at, tree in enumerate(model.trees):
            leaves = tree.apply(X)
            own = _rate_of_points(np.array(model.card.points[at]), leaves, segments, measure) if model.card else measure
            self._trees.append(_Steps(tree, leaves, own))
        self._rounding = 1e-15 * max(np.abs(each.rate).max() for each in self._trees)
        # The trees' nodes, end to end.
        self._starts = np.cumsum([0, *map(len, model.trees)])
        self._tested = np.concatenate([tree.tested for tree in model.trees])

    def trace(self, group: Membership, reference: Membership, most: int) -> tuple[list[SplitGap], list[FeatureGap]]:
        """The parts of the gap between two sets of rows, largest first, naming at most `most` splits."""
        model = self._model
        names = [column.name for column in model.columns]
        reached = [(each.reach(group), each.reach(reference)) for each in self._trees]
        by_tree = zip(self._trees, reached, strict=True)
        parts = np.concatenate([each.tree.sum_by_parent((own - theirs) * each.step) for each, (own, theirs) in by_tree])
        nodes = np.flatnonzero(np.abs(parts) > self._rounding)
        rest = 0.0
        if model.has_equations or model.card:
            rest = float(group.mean(self.measure) - reference.mean(self.measure) - parts[nodes].sum())
        if model.card and len(nodes):
            parts[nodes] += rest * np.abs(parts[nodes]) / np.abs(parts[nodes]).sum()
            rest = 0.0
        nodes = nodes[np.argsort(-np.abs(parts[nodes]), kind="stable")]
        features = self._tested[nodes]
        by_split = []
        owners = np.searchsorted(self._starts, nodes[:most], "right") - 1
        for rank, (at, tree) in enumerate(zip(nodes.tolist(), owners.tolist(), strict=False)):
            node = at - self._starts.item(tree)
            branch = self._trees[tree].better_branch(node, *reached[tree]) if rank < SPLITS_DESCRIBED else None
            by_split.append(SplitGap(node, names[features[rank]], parts.item(at), branch, tree if model.card else None))
        sums = np.bincount(features, parts[nodes])
        counts = np.bincount(features)
        by_feature = [FeatureGap(names[at], float(sums[at]), int(counts[at])) for at in np.flatnonzero(counts)]
        if rest:
            by_feature.append(FeatureGap(None, rest, 0))
        if rest or len(nodes) > most:
            by_split.append(SplitGap(None, None, float(parts[nodes[most:]].sum()) + rest))
        return by_split, sorted(by_feature, key=lambda part: -abs(part.gap))
