"""Exact answers about which rows reach a score. Trees share no feature, so each can be asked alone."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import call

from whytree.core.models.combinations import ways_in_order
from whytree.core.models.effort import UNLIMITED, Effort
from whytree.core.models.knapsack import Option, Step
from whytree.core.models.model import Goal, OpenLeaves, RowChange
from whytree.core.models.nodes import Move, Nodes
from whytree.core.models.regions import set_bits

_ALL_LEAVES = -1
_WORK_A_LEAF = 5  # that a search tries to reach


class TreePoints:
    """One tree, with what each of its nodes earns toward a goal."""

    def __init__(self, nodes: Nodes, earned: list[int]) -> None:
        self.nodes = nodes
        self.earned = earned
        self.most = lru_cache(1024)(self._find_most)
        self.above = lru_cache(1024)(self._find_above)

    def _leaves(self, bits: int) -> list[int]:
        every = self.nodes.leaf_sets.leaves
        return [every[position] for position in set_bits(bits & ((1 << len(every)) - 1))]

    def _find_most(self, bits: int) -> int:
        return max(self.earned[leaf] for leaf in self._leaves(bits))

    def _find_above(self, bits: int, earned: int) -> list[int]:
        """The leaves that earn more, the best first."""
        better = [leaf for leaf in self._leaves(bits) if self.earned[leaf] > earned]
        return sorted(better, key=lambda leaf: -self.earned[leaf])


class ScoreGoal(Goal):
    """The goal of earning at least `needed` points. Toward low scores, all that is earned is negative."""

    def __init__(self, trees: list[TreePoints], tree_of: Mapping[int, int], needed: int) -> None:
        self._tree_points = trees
        self._most_of_tree = [points.most for points in trees]
        self._tree_of = tree_of
        self._needed = needed

    def _open(self, open_to: OpenLeaves, held: Iterable[int]) -> list[int]:
        """By tree, the leaves that the held values leave open."""
        leaves = [_ALL_LEAVES] * len(self._tree_points)
        for feature in held:
            if feature in open_to:
                leaves[self._tree_of[feature]] &= open_to[feature]
        return leaves

    def _most(self, leaves: list[int]) -> list[int]:
        return list(map(call, self._most_of_tree, leaves))

    def is_reachable(self, open_to: OpenLeaves, held: Iterable[int]) -> bool:
        return sum(self._most(self._open(open_to, held))) >= self._needed

    def blockers(self, open_to: OpenLeaves, candidates: Sequence[int], held: Iterable[int] = ()) -> list[int]:
        open_to_kept = self._open(open_to, held)
        open_to_rest = list(open_to_kept)
        open_to_later = []
        for feature in reversed(candidates):
            open_to_later.append(open_to_rest[self._tree_of[feature]])
            open_to_rest[self._tree_of[feature]] &= open_to[feature]
        most = self._most(open_to_rest)
        kept = []
        short_by = self._needed - sum(most)
        for feature in candidates:
            tree = self._tree_of[feature]
            rise = self._most_of_tree[tree](open_to_kept[tree] & open_to_later.pop()) - most[tree]
            if rise >= short_by:
                kept.append(feature)
                open_to_kept[tree] &= open_to[feature]
            else:
                most[tree] += rise
                short_by -= rise
        return kept

    def nearest(
        self, open_to: OpenLeaves, row: Sequence[float], held: Collection[int], move: Move, effort: Effort = UNLIMITED
    ) -> Iterator[RowChange]:
        now = self._most(self._open(open_to, open_to))
        score = sum(now)
        options = []
        work = len(now) / 2
        for points, bits, earned in zip(self._tree_points, self._open(open_to, held), now, strict=True):
            if better := points.above(bits, earned):
                work += _WORK_A_LEAF * len(better)
                if own := _options(points, better, earned, row, move):
                    options.append(own)
        effort.spend(work)
        for way in ways_in_order(options, self._needed - score, effort):
            gains, distances, _ = zip(*way, strict=True)
            values = {feature: new for step in way for feature, new in step.values.items()}
            yield RowChange(min(sum(distances), sys.float_info.max), abs(score + sum(gains)), values)


def _options(points: TreePoints, better: list[int], now: int, row: Sequence[float], move: Move) -> list[Option]:
    """One tree's ways to its `better` leaves, which come best first, grouped by the features that they change."""
    options: dict[int, Option] = {}
    for leaf in better:
        if found := points.nodes.changes_to(leaf, row, move):
            distance, values = found
            gain = points.earned[leaf] - now
            features = 0
            for feature in values:
                features |= 1 << feature
            if features not in options:
                options[features] = Option(features, len(values), gain, [Step(gain, distance, values)])
            elif distance < (steps := options[features].steps)[-1].distance:
                steps.append(Step(gain, distance, values))
    return list(options.values())
