"""A quick way to what the knapsack finds, for the usual applicant, whom a few changes would take to the cutoff.

It tries combinations of steps, the largest gains first. Where two ways are as near as each other, or there are too many
to try, it leaves the rest to the knapsack. So the ways, and their order, are always the knapsack's.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, islice

from whytree.core.models.effort import Effort
from whytree.core.models.knapsack import Options, Step, Way, knapsack_ways

_TRIES_AN_OPTION = 40  # for one way. Past that, the knapsack is quicker
_ROUNDING = 1e-9  # the share by which two sums of the same distances may differ


def ways_in_order(trees: Options, needed: int, effort: Effort) -> Iterator[Way]:
    """The cheapest way to gain `needed`, then the cheapest that leaves out a feature of each earlier one, and so on."""
    if needed <= 0 or sum([own[0].gain for own in trees]) < needed:
        return
    combinations = _Combinations(trees, needed)
    n_offered = 0
    while not effort.must_stop():
        way = combinations.next_way(effort)
        if combinations.is_in_doubt:
            yield from islice(knapsack_ways(trees, needed, effort), n_offered, None)
            return
        if way is None:
            return
        n_offered += 1
        yield way


class _Combinations:
    """A search by branch and bound. Sets of features and of trees are the bits of an integer."""

    def __init__(self, trees: Options, needed: int) -> None:
        options = [(option, tree) for tree, own in enumerate(trees) for option in own]
        options.sort(key=lambda pair: -pair[0].gain)
        self._options = [(size, gain, steps, features, 1 << tree) for (features, size, gain, steps), tree in options]
        self._most_changes = sum([option.size for option, _ in options])
        # The sums of the first options' gains, of which none comes after the last option.
        self._totals = [0, *accumulate([option.gain for option, _ in options] + [0] * self._most_changes)]
        self._needed = needed
        self._n_changes = bisect_left(self._totals, needed)  # no way that is yet to be offered has fewer
        self._offered: list[int] = []
        self._tries_left = 0
        self._shortest = math.inf
        self._best: tuple[int, list[tuple[int, Step]]] | None = None  # its features, and its steps with their trees
        self._is_tied = False

    @property
    def is_in_doubt(self) -> bool:
        """Whether the last way that was sought is not known for sure."""
        return self._is_tied or self._tries_left < 0

    def next_way(self, effort: Effort) -> Way | None:
        """The cheapest way that leaves out a feature of each earlier one, or None if none was found."""
        most_tries = _TRIES_AN_OPTION * len(self._options)
        self._tries_left = most_tries
        self._shortest = math.inf
        self._best = None
        while self._n_changes <= self._most_changes and self._tries_left >= 0:
            self._extend([], 0, 0, 0, self._n_changes, self._needed, 0.0)
            if self._best:
                break
            self._n_changes += 1
        effort.spend(5 + 1.5 * (most_tries - self._tries_left))
        if self._best is None:
            return None
        features, chosen = self._best
        self._offered.append(features)
        return tuple([step for _, step in sorted(chosen)])

    def _extend(
        self, chosen: list[tuple[int, Step]], first: int, features: int, trees: int, left: int, lacking: int, far: float
    ) -> None:
        """Try each way to gain `lacking` in `left` more changes, with the options from `first` on.

        The steps that are `chosen` so far change `features` in `trees`, and their distance is `far`.
        """
        totals = self._totals
        for following, (size, most, steps, own_features, tree) in enumerate(self._options[first:], first + 1):
            least_gain = lacking - (totals[following + left - 1] - totals[following])
            if most < least_gain:
                return  # and later options gain less still
            self._tries_left -= 1
            if self._tries_left < 0:
                return
            changed = features | own_features
            if size > left or tree & trees or self._repeats(changed):
                continue
            for step in steps:
                gain, distance, _ = step
                if gain < least_gain:
                    break
                distance += far
                if distance > self._shortest * (1 + _ROUNDING):
                    continue
                longer = [*chosen, (tree, step)]
                if size < left:
                    self._extend(longer, following, changed, trees | tree, left - size, lacking - gain, distance)
                elif gain >= lacking:
                    self._is_tied = distance >= self._shortest * (1 - _ROUNDING)
                    self._shortest = min(distance, self._shortest)
                    self._best = changed, longer

    def _repeats(self, features: int) -> bool:
        """Whether some features include all those of a way that was offered."""
        for earlier in self._offered:  # noqa: SIM110, since any() takes twice as long
            if earlier & features == earlier:
                return True
        return False
