"""The gap penalty: what approving each row is worth once parity has a price.

The best rule that sees no group approves a row when its chance of a favorable outcome, plus a price for each group
times its chance of belonging to that group, passes a bar. The prices are the multipliers of the constraints on the
groups' rates, and so minimise a convex dual.
"""

from itertools import permutations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from whytree.core.kit.arrays import Floats

_HIGHEST_PRICE = 2.0  # where the features cannot reach the target, prices would rise without end
_SOFTNESS = 0.02


def worth_of_approving(chance: Floats, membership: Floats, weight: Floats, rate: float, target: float | None) -> Floats:
    """By row, above zero for the share `rate` that should be approved. `membership` is (rows, groups) chances."""
    share = weight / weight.sum()
    lift = membership / (share @ membership)  # a group's rate is the mean of lift times decision
    pairs = [] if target is None else list(permutations(range(lift.shape[1]), 2))
    constraints = np.zeros((len(pairs), lift.shape[1]))  # each row, times the groups' rates, may not be negative
    for at, pair in enumerate(pairs):
        constraints[at, list(pair)] = 1.0, -(target or 0.0)

    def worth(prices: Floats) -> Floats:
        return chance - prices[0] + lift @ (prices[1:] @ constraints)

    def dual(prices: Floats) -> tuple[float, Floats]:
        scaled = worth(prices) / _SOFTNESS
        approved = share * expit(scaled)
        slopes = np.append(rate - approved.sum(), constraints @ (approved @ lift))
        return _SOFTNESS * share @ np.logaddexp(0, scaled) + prices[0] * rate, slopes

    bounds = [(None, None), *[(0.0, _HIGHEST_PRICE)] * len(pairs)]
    start = np.append(0.5, np.zeros(len(pairs)))
    return worth(minimize(dual, start, jac=True, bounds=bounds, method="L-BFGS-B", options={"maxiter": 100}).x)
