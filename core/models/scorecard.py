"""The family of scorecards: small trees whose leaves give whole points, which add up to a score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whytree.core.kit import portable
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.models.model import Card, Goal, Model
from whytree.core.models.nodes import Nodes
from whytree.core.models.regions import Region
from whytree.core.models.score_goal import ScoreGoal, TreePoints
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import route_with_codes
from whytree.core.schema.columns import Column, Label

_BANDS = 10


@dataclass(frozen=True, eq=False)
class Scorecard(Model):
    """A model whose trees give points, which add up to a score.

    A segment is a score, less the lowest that the card can give. A node's `value` is its own rows' class shares.
    """

    columns: tuple[Column, ...]
    classes: tuple[Label, ...]
    favorable: int  # the class that more points make likelier
    arrays: tuple[Tree, ...]
    card: Card
    training_rows: Ints  # by segment

    family = "scorecard"
    segment_kind = "score"

    @cached_property
    def trees(self) -> tuple[Nodes, ...]:
        return tuple(Nodes(tree, self.columns) for tree in self.arrays)

    @cached_property
    def _earned(self) -> list[Ints]:
        """By tree and node: a leaf's points above its tree's least."""
        pairs = zip(self.arrays, map(np.array, self.card.points), strict=True)
        return [np.where(tree.is_leaf, own - own[tree.leaves].min(), 0).astype(np.int32) for tree, own in pairs]

    @cached_property
    def _lowest(self) -> int:
        pairs = zip(self.arrays, self.card.points, strict=True)
        return self.card.base_points + sum(min(own[leaf] for leaf in tree.leaves) for tree, own in pairs)

    @property
    def n_scores(self) -> int:
        """The number of scores from the lowest that the card can give to the highest."""
        return 1 + sum(int(earned.max()) for earned in self._earned)

    @cached_property
    def values(self) -> Floats:
        by_outcome = self.card.scale.probabilities(self._lowest, self.n_scores)
        return by_outcome if self.favorable else by_outcome[:, ::-1].copy()

    @property
    def samples(self) -> Ints:
        return self.training_rows

    @cached_property
    def segments(self) -> Ints:
        totals = np.zeros(1, np.int64)
        for tree, earned in zip(self.arrays, self._earned, strict=True):
            totals = np.unique(totals[:, None] + earned[tree.leaves])
        return totals

    @cached_property
    def importances(self) -> Floats:
        """Each feature's share of the variance, over the training rows, of the points that the splits hand out."""
        totals = np.zeros(len(self.columns))
        for tree, nodes, mean in zip(self.arrays, self.trees, self._mean_points, strict=True):
            spread = nodes.sum_by_parent(tree.weight / tree.weight[0] * nodes.steps(mean) ** 2)
            totals += np.bincount(tree.feature[~tree.is_leaf], spread[~tree.is_leaf], len(totals))
        return totals / totals.sum() if totals.sum() > 0 else totals

    @cached_property
    def _mean_points(self) -> list[Floats]:
        """The mean points of each node's training rows, by tree."""
        means = []
        for tree, own in zip(self.arrays, self.card.points, strict=True):
            share = np.where(tree.is_leaf, tree.weight / tree.weight.max(), 0.0)
            means.append(np.where(tree.is_leaf, own, tree.sum_upward(share * own) / tree.sum_upward(share)))
        return means

    @cached_property
    def _plain_means(self) -> list[list[float]]:
        return [mean.tolist() for mean in self._mean_points]

    def segment_of(self, nodes: Sequence[int]) -> int:
        return round(sum(map(list.__getitem__, self._plain_means, nodes))) + self.card.base_points - self._lowest

    def segments_of(self, leaves: Sequence[Ints]) -> Ints:
        return np.sum([earned[own] for earned, own in zip(self._earned, leaves, strict=True)], axis=0)

    def route(self, X: Floats, threads: int | None = None) -> tuple[Ints, Bools]:
        segments = np.zeros(len(X), np.int32)
        flagged = np.zeros(len(X), np.bool_)
        for tree, earned in zip(self.arrays, self._earned, strict=True):
            leaves, unseen = route_with_codes(tree, self.columns, X, threads)
            segments += earned[leaves]
            flagged |= unseen
        return segments, flagged

    def _sign(self, output: int) -> int:
        return 1 if output == self.favorable else -1

    def effects(self, tree: int, output: int) -> Floats:
        return self._sign(output) * self._mean_points[tree]

    def scores(self, output: int) -> Floats:
        return self._sign(output) * (self._lowest + np.arange(self.n_scores, dtype=np.float64))

    def baseline(self, output: int) -> float:
        return self._sign(output) * (self.card.base_points + sum(mean[0] for mean in self._plain_means))

    def score_at(self, segment: int) -> int:
        return self._lowest + int(segment)

    def segment_number(self, segment: int) -> int:
        return self.score_at(segment)

    def leaf_at(self, segment: int) -> None:
        return None

    @cached_property
    def bands(self) -> Ints:
        """Tenths of the training rows. A version stores its groups' counts by band, so this rule can never change."""
        below = np.cumsum(self.training_rows) - self.training_rows
        occupied = np.flatnonzero(self.training_rows)
        firsts = np.unique(_BANDS * below[occupied] // self.training_rows.sum(), return_index=True)[1]
        return np.append(0, occupied[firsts[1:]])

    def scores_in(self, band: int) -> tuple[int, int]:
        first, following = np.append(self.bands, self.n_scores)[band : band + 2]
        return self.score_at(first), self.score_at(following - 1)

    def contexts(self, tree: int) -> Iterator[tuple[Region, Ints]]:
        """Yield a context for each total that the other trees can give, by the leaves that most rows reach.

        The rarest is first.
        """
        ways: dict[int, tuple[float, tuple[tuple[int, int], ...]]] = {0: (0.0, ())}
        for at, other in enumerate(self.arrays):
            if at == tree:
                continue
            before = ways
            ways = {}
            for leaf in other.leaves.tolist():
                earned = self._earned[at].item(leaf)
                rarity = -portable.log(other.samples[leaf] / other.samples[0]).item()
                for total, (so_far, leaves) in before.items():
                    if total + earned not in ways or so_far + rarity < ways[total + earned][0]:
                        ways[total + earned] = so_far + rarity, (*leaves, (at, leaf))
        mean = self._mean_points[tree]
        own = np.rint(mean - mean.min()).astype(np.int64)
        regions = [{leaf: nodes.region(leaf) for leaf in nodes.leaves.tolist()} for nodes in self.trees]
        for total, (_, leaves) in sorted(ways.items(), key=lambda way: way[1], reverse=True):
            yield {key: value for at, leaf in leaves for key, value in regions[at][leaf].items()}, total + own

    def goal(self, wanted: Bools) -> Goal:
        """The goal of reaching `wanted`, which must be all the scores from some score up, or from some score down."""
        count = int(wanted.sum())
        if wanted[len(wanted) - count :].all():
            return ScoreGoal(self._tree_points[1], self.tree_of, len(wanted) - count)
        if not wanted[:count].all():
            raise ValueError("A scorecard's goal is one side of a cutoff.")
        return ScoreGoal(self._tree_points[-1], self.tree_of, 1 - count)

    @cached_property
    def _tree_points(self) -> dict[int, list[TreePoints]]:
        pairs = list(zip(self.trees, self._earned, strict=True))
        return {sign: [TreePoints(nodes, (sign * earned).tolist()) for nodes, earned in pairs] for sign in (1, -1)}
