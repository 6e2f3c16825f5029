"""Exact answers about which rows reach a score. Trees share no feature, so each can be asked alone."""

import heapq
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from whytree.core.models.model import Change, Goal, OpenLeaves
from whytree.core.models.nodes import Move, Nodes
from whytree.core.models.regions import set_bits

_ALL_LEAVES = -1


class Ladder:
    """One tree, with what each of its nodes earns toward a goal."""

    def __init__(self, nodes: Nodes, earned: list[int]) -> None:
        self.nodes, self.earned = nodes, earned
        self.most = lru_cache(1024)(self._find_most)

    def leaves(self, bits: int) -> list[int]:
        every = self.nodes.leaf_sets.leaves
        return [every[position] for position in set_bits(bits & ((1 << len(every)) - 1))]

    def _find_most(self, bits: int) -> int:
        return max(self.earned[leaf] for leaf in self.leaves(bits))


class _Step(NamedTuple):
    """A move to a better leaf of one tree."""

    gain: int
    distance: float
    values: dict[int, float]


class ScoreGoal(Goal):
    """The rows that earn at least `needed`. Toward low scores, all that is earned is negative."""

    def __init__(self, ladders: list[Ladder], tree_of: Mapping[int, int], needed: int) -> None:
        self._ladders, self._tree_of, self._needed = ladders, tree_of, needed

    def _open(self, open_to: OpenLeaves, held: Iterable[int]) -> list[int]:
        """By tree, the leaves that the held values leave open."""
        leaves = [_ALL_LEAVES] * len(self._ladders)
        for feature in held:
            if feature in open_to:
                leaves[self._tree_of[feature]] &= open_to[feature]
        return leaves

    def _most(self, leaves: list[int]) -> list[int]:
        return [ladder.most(bits) for ladder, bits in zip(self._ladders, leaves, strict=True)]

    def is_reachable(self, open_to: OpenLeaves, held: Iterable[int]) -> bool:
        return sum(self._most(self._open(open_to, held))) >= self._needed

    def blockers(self, open_to: OpenLeaves, candidates: Sequence[int], held: Iterable[int] = ()) -> list[int]:
        open_to_kept = self._open(open_to, held)
        open_to_rest, open_to_later = list(open_to_kept), []
        for feature in reversed(candidates):
            open_to_later.append(open_to_rest[self._tree_of[feature]])
            open_to_rest[self._tree_of[feature]] &= open_to[feature]
        most, kept = self._most(open_to_rest), []
        short_by = self._needed - sum(most)
        for feature in candidates:
            tree = self._tree_of[feature]
            rise = self._ladders[tree].most(open_to_kept[tree] & open_to_later.pop()) - most[tree]
            if rise >= short_by:
                kept.append(feature)
                open_to_kept[tree] &= open_to[feature]
            else:
                most[tree] += rise
                short_by -= rise
        return kept

    def nearest(self, open_to: OpenLeaves, row: Sequence[float], held: Collection[int], move: Move) -> Iterator[Change]:
        now = self._most(self._open(open_to, open_to))
        trees = zip(self._ladders, self._open(open_to, held), now, strict=True)
        steps = [_steps_up(ladder, bits, earned, row, move) for ladder, bits, earned in trees]
        for chosen in _in_order(steps, self._needed - sum(now)):
            distance = min(sum(step.distance for step in chosen), sys.float_info.max)
            values = {feature: new for step in chosen for feature, new in step.values.items()}
            yield Change(distance, abs(sum(now) + sum(step.gain for step in chosen)), values)


def _steps_up(ladder: Ladder, bits: int, now: int, row: Sequence[float], move: Move) -> list[_Step]:
    if ladder.most(bits) <= now:
        return []
    better = (leaf for leaf in ladder.leaves(bits) if ladder.earned[leaf] > now)
    moves = ((leaf, ladder.nodes.changes_to(leaf, row, move)) for leaf in better)
    return [_Step(ladder.earned[leaf] - now, *found) for leaf, found in moves if found]


def _in_order(steps: list[list[_Step]], needed: int) -> Iterator[tuple[_Step, ...]]:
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
            allowed = ([step for step in own if barred.isdisjoint(step.values)] for own in steps)
            if found := _cheapest([own for own in allowed if own], needed):
                heapq.heappush(queue, (found[0], found[1], next(arrival), barred, found[2]))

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


def _cheapest(steps: list[list[_Step]], needed: int) -> tuple[int, float, tuple[_Step, ...]] | None:
    """A knapsack of at most one step from each tree: the fewest changes that gain `needed`, then the least distance."""
    if sum(max(step.gain for step in own) for own in steps) < needed:
        return None
    # most[k][t] is the most that k changes can gain in the trees from t on.
    most = [[0] * (len(steps) + 1)]
    while most[-1][0] < needed:
        budget, gains = len(most), [0] * (len(steps) + 1)
        for at in reversed(range(len(steps))):
            best = gains[at + 1]
            for gain, _, values in steps[at]:
                if len(values) <= budget and (total := gain + most[budget - len(values)][at + 1]) > best:
                    best = total
            gains[at] = best
        most.append(gains)
    # By the changes that are left and the gain that is still needed, the shortest way that can yet succeed.
    ways: dict[tuple[int, int], tuple[float, tuple[_Step, ...]]] = {(len(most) - 1, needed): (0.0, ())}
    for at, own in enumerate(steps, 1):
        before, ways = ways, {key: way for key, way in ways.items() if most[key[0]][at] >= key[1]}
        for (budget, lacking), (distance, chosen) in before.items():
            for step in own:
                left = budget - len(step.values)
                if left >= 0 and step.gain + most[left][at] >= lacking:
                    key = left, max(lacking - step.gain, 0)
                    if key not in ways or distance + step.distance < ways[key][0]:
                        ways[key] = distance + step.distance, (*chosen, step)
    return len(most) - 1, *ways[0, 0]
