"""The applicants who just pass a scorecard, and what each feature contributes to their scores on average."""

from collections.abc import Sequence

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.policy.policy import Decider

_SHARE = 0.05  # of all applicants, who count as just passing
_LEAST_ROWS = 30


def measure_just_passing(decider: Decider, X: Floats, weight: Floats | None = None) -> dict[str, float]:
    """Each feature's mean contribution among the rows of X with the lowest passing scores.

    If too few rows pass to tell, it is estimated from the card.
    """
    model = decider.model
    weight = np.ones(len(X)) if weight is None else weight
    segments = model.apply(X)
    rows = np.bincount(segments, weight > 0, len(decider.approves))
    if rows[decider.approves].sum() < _LEAST_ROWS:
        return estimate_just_passing(decider)
    weights = np.bincount(segments, weight, len(rows))
    scores = _lowest_passing(decider, weights, _SHARE * weights.sum()) | _lowest_passing(decider, rows, _LEAST_ROWS)
    chosen = scores[segments]
    by_leaf = [np.bincount(tree.apply(X[chosen]), weight[chosen], len(tree)) for tree in model.trees]
    return _mean_contributions(decider, by_leaf)


def estimate_just_passing(decider: Decider) -> dict[str, float]:
    """As `measure_just_passing`, from the card's own counts, as if each table were independent of the others."""
    model = decider.model
    assert model.card is not None
    tables = []  # each as its leaves' shares, and their points above its least
    for tree, points in zip(model.trees, map(np.array, model.card.points), strict=True):
        weights = np.array([tree[leaf].weight for leaf in tree.leaves])
        tables.append((weights / weights.sum(), points[tree.leaves] - points[tree.leaves].min()))
    size = len(decider.approves)
    scores = _lowest_passing(decider, _spread_of_totals(tables, size), _SHARE)
    by_leaf = []
    for position, (tree, (shares, earned)) in enumerate(zip(model.trees, tables, strict=True)):
        others = _spread_of_totals(tables[:position] + tables[position + 1 :], size)
        chances = np.zeros(len(tree))
        chances[tree.leaves] = shares * [others[: size - own][scores[own:]].sum() for own in earned]
        by_leaf.append(chances)
    return _mean_contributions(decider, by_leaf)


def _lowest_passing(decider: Decider, amounts: np.ndarray, enough: float) -> Bools:
    """The lowest passing scores whose `amounts` add up to `enough`. If no score passes, the highest stands in."""
    if not decider.approves.any():
        return np.arange(len(amounts)) == len(amounts) - 1
    passing = np.where(decider.approves, amounts, 0.0)
    return decider.approves & (np.cumsum(passing) - passing < enough)


def _spread_of_totals(tables: Sequence[tuple[Floats, Ints]], size: int) -> Floats:
    """The chance of each total that some independent tables give."""
    chances = np.zeros(size)
    chances[0] = 1.0
    for shares, earned in tables:
        before = chances
        chances = np.zeros(size)
        for share, own in zip(shares.tolist(), earned.tolist(), strict=True):
            chances[own:] += share * before[: size - own]
    return chances


def _mean_contributions(decider: Decider, by_leaf: Sequence[np.ndarray]) -> dict[str, float]:
    """Each feature's mean contribution, for people who reach each tree's leaves in these proportions."""
    model = decider.model
    assert decider.favorable is not None
    means = {}
    for position, (tree, weights) in enumerate(zip(model.trees, by_leaf, strict=True)):
        shares = tree.sum_upward(weights / (weights.sum() or 1.0))
        by_split = tree.sum_by_parent(shares * tree.steps(model.effects(position, decider.favorable)))
        for feature in tree.features:
            means[model.columns[feature].name] = float(by_split[tree.splits_on(feature)].sum())
    return means
