"""Exact answers about which rows reach a score. Trees share no feature, so each can be asked alone."""

import heapq
import math
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from whytree.core.models.model import Goal, OpenLeaves, RowChange
from whytree.core.models.nodes import Move, Nodes
from whytree.core.models.regions import set_bits

_ALL_LEAVES = -1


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


class _Step(NamedTuple):
    """A move to a better leaf of one tree."""

    gain: int
    distance: float
    values: dict[int, float]


class _Option(NamedTuple):
    """One tree's steps that change the same features. Each gains less than the one before, and is nearer."""

    tree: int
    features: frozenset[int]
    steps: list[_Step]


class ScoreGoal(Goal):
    """The goal of earning at least `needed` points. Toward low scores, all that is earned is negative."""

    def __init__(self, trees: list[TreePoints], tree_of: Mapping[int, int], needed: int) -> None:
        self._tree_points = trees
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
        return [points.most(bits) for points, bits in zip(self._tree_points, leaves, strict=True)]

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
            rise = self._tree_points[tree].most(open_to_kept[tree] & open_to_later.pop()) - most[tree]
            if rise >= short_by:
                kept.append(feature)
                open_to_kept[tree] &= open_to[feature]
            else:
                most[tree] += rise
                short_by -= rise
        return kept

    def nearest(
        self, open_to: OpenLeaves, row: Sequence[float], held: Collection[int], move: Move
    ) -> Iterator[RowChange]:
        now = self._most(self._open(open_to, open_to))
        options = [
            option
            for at, (points, bits) in enumerate(zip(self._tree_points, self._open(open_to, held), strict=True))
            for option in _options(at, points, bits, now[at], row, move)
        ]
        for chosen in _in_order(options, self._needed - sum(now)):
            distance = min(sum(step.distance for step in chosen), sys.float_info.max)
            values = {feature: new for step in chosen for feature, new in step.values.items()}
            yield RowChange(distance, abs(sum(now) + sum(step.gain for step in chosen)), values)


def _options(tree: int, points: TreePoints, bits: int, now: int, row: Sequence[float], move: Move) -> list[_Option]:
    """One tree's ways to earn more than `now`, grouped by the features that they change."""
    by_features: dict[frozenset[int], list[_Step]] = {}
    for leaf in points.above(bits, now):
        if found := points.nodes.changes_to(leaf, row, move):
            distance, values = found
            steps = by_features.setdefault(frozenset(values), [])
            if not steps or distance < steps[-1].distance:
                steps.append(_Step(points.earned[leaf] - now, distance, values))
    return [_Option(tree, features, steps) for features, steps in by_features.items()]


def _in_order(options: list[_Option], needed: int) -> Iterator[tuple[_Step, ...]]:
    """The cheapest way to gain `needed`, then the cheapest that leaves out a feature of each earlier one, and so on.

    The queue holds the cheapest way under each set of barred features. One that repeats an earlier way's features is
    replaced by the cheapest without each of them in turn.
    """
    offered: list[set[int]] = []
    tried: set[frozenset[int]] = set()
    queue: list[tuple[int, float, int, frozenset[int], tuple[_Step, ...]]] = []
    arrival = count()

    def consider(barred: frozenset[int]) -> None:
        if barred not in tried:
            tried.add(barred)
            by_tree: dict[int, list[tuple[int, list[_Step]]]] = {}
            for tree, features, steps in options:
                if barred.isdisjoint(features):
                    by_tree.setdefault(tree, []).append((len(features), steps))
            if found := _cheapest(list(by_tree.values()), needed):
                n_changes, distance, way = found
                heapq.heappush(queue, (n_changes, distance, next(arrival), barred, way))

    if needed > 0:
        consider(frozenset())
    while queue:
        *_, barred, chosen = heapq.heappop(queue)
        features = {feature for step in chosen for feature in step.values}
        repeated = next((earlier for earlier in offered if earlier <= features), None)
        if repeated is None:
            offered.append(features)
            yield chosen
        for feature in sorted(repeated or features):
            consider(barred | {feature})


def _cheapest(trees: list[list[tuple[int, list[_Step]]]], needed: int) -> tuple[int, float, tuple[_Step, ...]] | None:
    """A knapsack of at most one step from each tree: the fewest changes that gain `needed`, then the least distance.

    A tree is its options, each as its number of changes and its steps.
    """
    if sum(max([steps[0].gain for _, steps in own]) for own in trees) < needed:
        return None
    # most[k][t] is the most that k changes can gain in the trees from t on.
    most = [[0] * (len(trees) + 1)]
    while most[-1][0] < needed:
        budget = len(most)
        gains = [0] * (len(trees) + 1)
        best = 0
        for at in reversed(range(len(trees))):
            for size, steps in trees[at]:
                if size <= budget and (total := steps[0].gain + most[budget - size][at + 1]) > best:
                    best = total
            gains[at] = best
        most.append(gains)
    # By the changes that are left and the gain that is still needed, the shortest way that can yet succeed.
    ways: dict[tuple[int, int], tuple[float, tuple[_Step, ...]]] = {(len(most) - 1, needed): (0.0, ())}
    shortest = math.inf
    cheapest = None
    for at, own in enumerate(trees, 1):
        before = ways
        ways = {key: way for key, way in ways.items() if most[key[0]][at] >= key[1]}
        for (budget, lacking), (so_far, chosen) in before.items():
            for size, steps in own:
                if (left := budget - size) < 0:
                    continue
                for step in steps:
                    rest = lacking - step.gain
                    distance = so_far + step.distance
                    if rest > most[left][at]:
                        break
                    if cheapest and distance >= shortest:
                        continue
                    if rest <= 0:
                        shortest = distance
                        cheapest = (*chosen, step)
                    elif (left, rest) not in ways or distance < ways[left, rest][0]:
                        ways[left, rest] = distance, (*chosen, step)
        if not ways:
            break
    assert cheapest is not None
    return len(most) - 1, shortest, cheapest
