"""The cheapest ways to gain some points, by moving to a better leaf in some of a scorecard's trees."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, count
from typing import NamedTuple, TypeAlias

from whytree.core.models.effort import Effort

_UNSOLVED = -1.0  # less than any distance


class Step(NamedTuple):
    """A move to a better leaf of one tree."""

    gain: int
    distance: float
    values: dict[int, float]


class Option(NamedTuple):
    """One tree's steps that change the same features. Each gains less than the one before, and is nearer."""

    features: int  # as bits
    size: int  # the number of those
    gain: int  # that of the first step
    steps: list[Step]


Options: TypeAlias = list[list[Option]]
"""For each tree that has any, its options, of which the first gains most."""
Way: TypeAlias = tuple[Step, ...]


def knapsack_ways(trees: Options, needed: int, effort: Effort) -> Iterator[Way]:
    """The cheapest way to gain `needed`, then the cheapest that leaves out a feature of each earlier one, and so on.

    The queue holds the cheapest way under each set of barred features. One that repeats an earlier way's features is
    replaced by the cheapest without each of them in turn. Until it comes to the front, an entry is left unsolved, and
    is ranked by the fewest changes that it could take.
    """
    offered: list[set[int]] = []
    tried: set[frozenset[int]] = set()
    queue: list[tuple[int, float, int, frozenset[int], Options, Way]] = []
    arrivals = count()

    def consider(barred: frozenset[int], allowed: Options) -> None:
        tried.add(barred)
        effort.spend(2 + len(allowed) / 4)
        if fewest := _fewest_trees(allowed, needed):
            heapq.heappush(queue, (fewest, _UNSOLVED, next(arrivals), barred, allowed, ()))

    if needed > 0:
        consider(frozenset(), trees)
    while queue and not effort.must_stop():
        _, _, arrival, barred, allowed, way = heapq.heappop(queue)
        if not way:
            n_changes, distance, way = _cheapest(allowed, needed, effort)
            heapq.heappush(queue, (n_changes, distance, arrival, barred, allowed, way))
            continue
        features = {feature for step in way for feature in step.values}
        repeated = next((earlier for earlier in offered if earlier <= features), None)
        if repeated is None:
            offered.append(features)
            yield way
        for feature in sorted(repeated or features):
            if (more := barred | {feature}) not in tried:
                consider(more, _without(feature, allowed))


def _without(feature: int, trees: Options) -> Options:
    """The options that leave a feature alone. Only one tree tests it."""
    for at, own in enumerate(trees):
        for option in own:
            if option.features >> feature & 1:
                rest = [each for each in own if not each.features >> feature & 1]
                return trees[:at] + ([rest] if rest else []) + trees[at + 1 :]
    return trees


def _fewest_trees(trees: Options, needed: int) -> int | None:
    """The fewest trees that can gain `needed` between them, or None if all of them cannot."""
    totals = list(accumulate(sorted([own[0].gain for own in trees], reverse=True)))
    too_few = bisect_left(totals, needed)
    return too_few + 1 if too_few < len(totals) else None


def _most_gained(trees: Options, needed: int) -> list[list[int]]:
    """At [k][t], the most that k changes can gain in the trees from t on. The last k is the first that is enough."""
    most = [[0] * (len(trees) + 1)]
    last_first = list(enumerate(trees, 1))[::-1]
    while most[-1][0] < needed:
        budget = len(most)
        best = 0
        gains = [0]
        for following, own in last_first:
            for _, size, gain, _ in own:
                if size <= budget and (total := gain + most[budget - size][following]) > best:
                    best = total
            gains.append(best)
        most.append(gains[::-1])
    return most


def _cheapest(trees: Options, needed: int, effort: Effort) -> tuple[int, float, Way]:
    """A knapsack of at most one step from each tree: the fewest changes that gain `needed`, then the least distance.

    The trees must be able to gain that much.
    """
    most = _most_gained(trees, needed)
    n_changes = len(most) - 1
    work = n_changes * sum(map(len, trees)) / 4
    # By the changes that are left and the gain that is still needed, the shortest way that can yet succeed.
    ways: dict[tuple[int, int], tuple[float, Way]] = {(n_changes, needed): (0.0, ())}
    shortest = math.inf
    cheapest = None
    for at, own in enumerate(trees, 1):
        before = ways
        work += len(before) * len(own)
        ways = {key: way for key, way in ways.items() if most[key[0]][at] >= key[1]}
        for (budget, lacking), (so_far, chosen) in before.items():
            for _, size, _, steps in own:
                if (left := budget - size) < 0:
                    continue
                least_gain = lacking - most[left][at]
                for step in steps:
                    gain, distance, _ = step
                    if gain < least_gain:
                        break
                    distance += so_far
                    if cheapest and distance >= shortest:
                        continue
                    if gain >= lacking:
                        shortest = distance
                        cheapest = (*chosen, step)
                    elif (key := (left, lacking - gain)) not in ways or distance < ways[key][0]:
                        ways[key] = distance, (*chosen, step)
        if not ways:
            break
    effort.spend(work)
    assert cheapest is not None
    return n_changes, shortest, cheapest
