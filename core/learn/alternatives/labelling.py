"""Choosing each leaf's decision, as a small integer program."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from whytree.core.kit.arrays import Bools, Floats, Ints

# A limit on steps, and not on time, so that the same rows always give the same answer.
_OPTIONS = {"node_limit": 200, "mip_rel_gap": 1e-3}


@dataclass(frozen=True, eq=False)
class LeafFigures:
    """What is known of each leaf, or of each score, when its decision is chosen."""

    chance: Floats  # of the favorable outcome
    share: Floats  # of all the rows' weight
    reach: Floats  # (groups, leaves): the share of each group's rows
    ordered: tuple[Ints, Ints]  # monotonic constraints: where the first is approved, the second must be


def nearest_cutoff(leaves: LeafFigures, rate: float) -> float:
    """The cutoff whose favorable rate is nearest `rate`. It approves at least the best leaf."""
    negated, tied = np.unique(-leaves.chance, return_inverse=True)
    rates = np.cumsum(np.bincount(tied, leaves.share))
    return float(-negated[np.argmin(np.abs(rates - rate))])


def best_labels(leaves: LeafFigures, rate: float, tolerance: float, target: float) -> Bools | None:
    """Choose the leaves to approve for the most favorable outcomes. None if no way was found to keep the limits.

    The favorable rate stays within `tolerance` of `rate`, and no group's is below `target` times another's.
    """
    n_groups, n_leaves = leaves.reach.shape
    lower, higher = leaves.ordered
    # After the leaves comes one more unknown, a ceiling on the groups' rates.
    each = sparse.eye_array(n_leaves, n_leaves + 1, format="csr")
    ones = np.ones((n_groups, 1))
    constraints = [
        LinearConstraint(np.append(leaves.share, 0.0), rate - tolerance, rate + tolerance),
        LinearConstraint(np.hstack([leaves.reach, -ones]), ub=0.0),
        LinearConstraint(np.hstack([leaves.reach, -target * ones]), lb=0.0),
        LinearConstraint(each[higher] - each[lower], lb=0.0),
    ]
    # Measured from the cutoff, or approving more would always gain. Scaled up, as the solver's tolerances are absolute.
    gain = 1000 * leaves.share * (leaves.chance - nearest_cutoff(leaves, rate))
    whole = np.arange(n_leaves + 1) < n_leaves
    found = milp(
        np.append(-gain, 0.0), integrality=whole, bounds=Bounds(0, 1), constraints=constraints, options=dict(_OPTIONS)
    )
    return None if found.x is None else found.x[:n_leaves] > 0.5
