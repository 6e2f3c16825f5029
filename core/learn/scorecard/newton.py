"""Fitting the log odds of every leaf of several trees together, by Newton's method.

Each node's value is drawn toward its parent's by `ridge`, and ordered pairs of leaves keep their order.
"""

from typing import NamedTuple

import numpy as np

from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.binned.sketch import TARGET, WEIGHT
from whytree.core.learn.exact.kernels.compiler import kernel

_LEAST_CURVATURE = 1e-4
_LONGEST_STEP = 2.0  # in log odds: a leaf of one class would otherwise be thrown far past where the ridge holds it
_MOST_PROJECTIONS = 200


class TreeTerm(NamedTuple):
    """One tree's part in the sum. A node follows its parent."""

    reached: Ints  # uint16 by row: its leaf
    parent: Ints  # int64 by node
    value: Floats  # by node; only a leaf's counts
    lower: Ints  # int64: leaf lower[i] may not have more than leaf higher[i]
    higher: Ints


class Fitting:
    """The rows' log odds under some terms. `stats` has the curvature and slope of each row's loss, as sketches want."""

    def __init__(self, target: Floats, weight: Floats, ridge: float, log_odds: Floats | None = None) -> None:
        """`target` is each row's outcome, or its chance of the favorable one. `weight` has a mean of about 1.

        Terms that already have values need the `log_odds` that those give.
        """
        self.target = target
        self.weight = weight
        self.ridge = ridge
        rate = (portable.dot(target, weight) + 0.5) / (weight.sum() + 1)
        self.start = float(portable.logit(rate))
        self.log_odds = np.full(len(target), self.start) if log_odds is None else log_odds.copy()
        self.stats = np.ones((len(target), TARGET + 1))
        self.improve([], 1)

    def improve(self, terms: list[TreeTerm], rounds: int) -> None:
        """Take one Newton step for each term in turn, `rounds` times. Each term's `value` changes in place."""
        for _ in range(rounds):
            for term in terms:
                scratch = np.zeros((4, len(term.value)))
                pushes = np.zeros(len(term.lower))
                _step(term, self.stats, self.log_odds, self.ridge, scratch, pushes)
            _restate(portable.expit(self.log_odds), self.target, self.weight, self.stats)


@kernel
def _restate(chances: Floats, target: Floats, weight: Floats, stats: Floats) -> None:
    """Set each row's curvature and slope from its chance."""
    for row in range(len(target)):
        chance = chances[row]
        stats[row, WEIGHT] = weight[row] * max(chance * (1 - chance), _LEAST_CURVATURE)
        stats[row, TARGET] = weight[row] * (target[row] - chance)


@kernel
def _step(term: TreeTerm, stats: Floats, log_odds: Floats, ridge: float, scratch: Floats, pushes: Floats) -> None:
    """Take one Newton step for one tree's values, keep them in order, and update the rows."""
    reached, parent, value, lower, higher = term
    precision = scratch[0]
    pull = scratch[1]
    new = scratch[2]
    change = scratch[3]
    for row in range(len(reached)):
        precision[reached[row]] += stats[row, WEIGHT]
        pull[reached[row]] += stats[row, TARGET]
    for node in range(len(value)):
        most = _LONGEST_STEP * precision[node]
        pull[node] = min(max(pull[node], -most), most) + precision[node] * value[node]
    # The exact solution under the ridge: evidence passes up, weakened at each link, and values pass down.
    for node in range(len(value) - 1, 0, -1):
        kept = ridge / (precision[node] + ridge)
        precision[parent[node]] += kept * precision[node]
        pull[parent[node]] += kept * pull[node]
    new[0] = pull[0] / precision[0]
    for node in range(1, len(value)):
        new[node] = (pull[node] + ridge * new[parent[node]]) / (precision[node] + ridge)
    # Hildreth's method: the nearest values that keep every pair in order.
    for _ in range(_MOST_PROJECTIONS):
        moved = 0.0
        for pair in range(len(lower)):
            low, high = lower[pair], higher[pair]
            give_low, give_high = 1 / (precision[low] + ridge), 1 / (precision[high] + ridge)
            push = max((new[low] - new[high]) / (give_low + give_high), -pushes[pair])
            pushes[pair] += push
            new[low] -= push * give_low
            new[high] += push * give_high
            moved = max(moved, abs(push) * (give_low + give_high))
        if moved < 1e-6:
            break
    for node in range(len(value)):
        change[node], value[node] = new[node] - value[node], new[node]
    for row in range(len(reached)):
        log_odds[row] += change[reached[row]]
        stats[row, TARGET] -= stats[row, WEIGHT] * change[reached[row]]
