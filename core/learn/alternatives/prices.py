"""The gap penalty: what approving each row is worth once parity has a price.

The best rule that sees no group approves a row when its chance of a favorable outcome, plus a price for each group
times its chance of belonging to that group, passes a bar. The prices are the multipliers of the constraints on the
groups' rates, and so minimise a convex dual.
"""

from itertools import permutations

import numpy as np

from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats
from whytree.core.learn.alternatives.descent import minimise

_HIGHEST_PRICE = 2.0  # where the features cannot reach the target, prices would rise without end
_SOFTNESS = 0.02


def worth_of_approving(chance: Floats, membership: Floats, weight: Floats, rate: float, target: float | None) -> Floats:
    """Work out what approving each row is worth: above zero for the share `rate` that should be approved.

    `membership` is (rows, groups): each row's chance of being in each group.
    """
    share = weight / weight.sum()
    by_group = np.ascontiguousarray(membership.T)
    lift = by_group / portable.row_dots(by_group, share)[:, None]  # a group's rate is the mean of lift times decision
    pairs = [] if target is None else list(permutations(range(len(lift)), 2))
    constraints = np.zeros((len(pairs), len(lift)))  # each row, times the groups' rates, may not be negative
    for at, pair in enumerate(pairs):
        constraints[at, list(pair)] = 1.0, -(target or 0.0)

    def worth(prices: Floats) -> Floats:
        group_prices = portable.row_dots(constraints.T, prices[1:])
        return chance - prices[0] + (group_prices[:, None] * lift).sum(axis=0)

    def dual(prices: Floats) -> tuple[float, Floats]:
        scaled = worth(prices) / _SOFTNESS
        approved = share * portable.expit(scaled)
        group_rates = portable.row_dots(lift, approved)
        slopes = np.append(rate - approved.sum(), portable.row_dots(constraints, group_rates))
        return _SOFTNESS * portable.dot(share, portable.softplus(scaled)) + prices[0] * rate, slopes

    # The first price is the bar, which has no bounds.
    start = np.append(0.5, np.zeros(len(pairs)))
    lowest = np.append(-np.inf, np.zeros(len(pairs)))
    highest = np.append(np.inf, np.full(len(pairs), _HIGHEST_PRICE))
    return worth(minimise(dual, start, lowest, highest))
