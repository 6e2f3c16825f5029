"""How far the searches around rules and through formulas go. They could otherwise take time without end."""

import math
from typing import NamedTuple

from whytree.core.policy.policy import Decider
from whytree.core.schema.expressions import count_operations

MOST_WORK = 200_000
"""The `Effort` of one search in method 3. Once that is released, neither this nor how work is counted may change."""


class Bounds(NamedTuple):
    """The limits on one search for approvals."""

    work: float
    ways_around: float  # that are tried, past rules and other obstacles


def bounds_of(method: int) -> Bounds:
    """The bounds of an explanation method."""
    return Bounds(work=MOST_WORK, ways_around=math.inf) if method >= 3 else Bounds(work=math.inf, ways_around=200)


def work_of_formulas(decider: Decider) -> int:
    """The work of finding one row's derived fields."""
    return sum(count_operations(formula.expression) for formula in decider.policy.derived.values())


def work_of_a_trial(decider: Decider) -> float:
    """The work of finding whether one changed row is approved."""
    steps = sum(tree.depth + 1 for tree in decider.model.trees) + sum(len(bound.region) for bound in decider.rules)
    return 3 + len(decider.columns) / 8 + steps / 4 + work_of_formulas(decider)
