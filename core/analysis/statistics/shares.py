"""The shares of some rows that are approved, referred and declined, under the names that every figure gives them."""

from whytree.core.analysis.statistics.intervals import Count, Estimate, proportion
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.policy.actions import APPROVE, DECLINE, REFER

ACTION_RATES = {"favorable_rate": APPROVE, "referral_rate": REFER, "decline_rate": DECLINE}


def action_rates(actions: Ints, weight: Floats | None = None) -> dict[str, Estimate]:
    """The share that get each action, with its interval. The three add up to 1."""
    return {name: proportion(Count.of(actions == action, weight)) for name, action in ACTION_RATES.items()}
