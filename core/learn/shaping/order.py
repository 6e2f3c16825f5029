"""Leaf values that keep every direction and safeguard for every input, and that their own rows do not contradict."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from whytree.core.kit import portable
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.shaping.rebuild import without_leaf
from whytree.core.models.branches import Branches
from whytree.core.models.regions import Constraint, Interval
from whytree.core.models.tree import Tree

_SAME_VALUE = 0.01  # in standard deviations of the target
_CHANCE = 0.01
_LEAST_CHANCE = 1e-11
_SAME_SOLUTION = 1e-9  # as a share of the values' range
_NO_ENDS = np.nan, np.nan


def tidy(tree: Tree, data: TrainingData) -> Tree:
    """Put a tree's values in order, and take out the splits whose leaves say the same."""
    spread = np.sqrt(tree.value[0] * (1 - tree.value[0])).max() if data.classes else _spread(data.y)
    while True:
        ordered = in_order(tree, data)
        idle = idle_splits(ordered, _SAME_VALUE * spread)
        if not idle.any():
            return ordered
        tree = tree.collapse(idle)


def _spread(y: Floats) -> float:
    scale = float(np.abs(y).max()) or 1.0  # the squares of huge or tiny targets would be lost
    return float(np.std(y / scale)) * scale


def calibrated(tree: Tree, data: TrainingData, with_figures: Callable[[Tree], Tree]) -> Tree:
    """Tidy a tree, and take out leaves until no more differ from their own rows than chance allows.

    A leaf stays if its rows would do more harm in their neighbours: one such removal can bring down the whole tree.

    `with_figures` gives a tree's nodes their figures, and the values that they would have with no order to keep.
    """
    tree = tidy(tree, data)
    if len(data.classes) != 2 or not data.is_constrained:
        return tree
    chances = _chances(tree, data)
    while (n_doubted := int((chances < _CHANCE).sum())) > round(_CHANCE * len(chances)):
        for leaf in tree.leaves[np.argsort(chances, kind="stable")[:n_doubted]].tolist():
            smaller = tidy(with_figures(without_leaf(tree, leaf, data)), data)
            own_chances = _chances(smaller, data)
            if _doubt(own_chances) < _doubt(chances):
                tree = smaller
                chances = own_chances
                break
        else:
            break
    return tree


def doubted_leaves(tree: Tree, data: TrainingData) -> int:
    """How many leaves of a tree of two classes differ from their own rows by more than chance allows."""
    return int((_chances(tree, data) < _CHANCE).sum())


def _doubt(chances: Floats) -> float:
    """How strongly their own rows contradict the leaves, all together."""
    return float(-portable.log(np.maximum(chances[chances < _CHANCE], _LEAST_CHANCE)).sum())


def _chances(tree: Tree, data: TrainingData) -> Floats:
    """By leaf, the two-sided chance of rows as far from its probability as its own are."""
    rows = tree.samples[tree.leaves].astype(np.float64)
    stated = tree.value[tree.leaves, 1]
    hits = tree.counts[tree.leaves, 1].astype(np.float64)
    if data.weight is not None:  # uneven weights are worth fewer rows
        reached = tree.apply(data.X)
        weight = data.weight / data.weight.max()
        total, second, squares = (
            np.bincount(reached, each)[tree.leaves] for each in (weight, weight * data.y, weight**2)
        )
        rows = total**2 / squares
        hits = second * total / squares
    # Each tail counts half of the observed count's own chance, or a discrete test would seldom reach its level.
    at_least = np.where(hits > 0, special.betainc(hits, rows - hits + 1, stated), 1.0)
    more = np.where(hits < rows, special.betainc(hits + 1, rows - hits, stated), 0.0)
    return np.minimum(at_least + more, 2 - at_least - more).round(10)  # later digits depend on the processor


def idle_splits(tree: Tree, tolerance: float) -> Bools:
    """The splits under which every leaf has about the same value."""
    low = np.where(tree.is_leaf[:, None], tree.value, np.inf)
    high = np.where(tree.is_leaf[:, None], tree.value, -np.inf)
    for level in reversed(tree.levels[1:]):
        np.minimum.at(low, tree.parent[level], low[level].copy())
        np.maximum.at(high, tree.parent[level], high[level].copy())
    return ~tree.is_leaf & (high - low <= tolerance).all(axis=1)


def in_order(tree: Tree, data: TrainingData) -> Tree:
    """Give a tree the nearest leaf values, by weighted least squares, that keep the constraints of `data`."""
    if not data.is_constrained:
        return tree
    from scipy.optimize import nnls  # slow to import, and wanted only here

    output = 0
    if data.classes:
        output = 1 if data.favorable is None else data.favorable
    lower, higher = ordered_pairs(tree, data)
    value = tree.value[:, output].copy()
    if (value[lower] > value[higher]).any():
        root = np.sqrt(tree.weight / tree.weight[0])
        scale = np.ptp(value)
        rises = np.zeros((tree.n_nodes, len(lower)))
        rises[higher, np.arange(len(lower))] = 1 / root[higher]
        rises[lower, np.arange(len(lower))] = -1 / root[lower]
        pushes, _ = nnls(rises, -root * (value - value[0]) / scale, maxiter=100 * len(lower))  # the dual problem
        value = _pooled(value, tree.weight, (value - value[0]) / scale + portable.row_dots(rises, pushes) / root)
    while (value[lower] > value[higher]).any():  # the solver's rounding must not break the promise
        np.maximum.at(value, higher, value[lower])
    columns = [value]
    if data.classes:
        columns = [value, 1 - value] if output == 0 else [1 - value, value]
    return replace(tree, value=np.column_stack(columns))


def _pooled(value: Floats, weight: Floats, solution: Floats) -> Floats:
    """Each node's weighted mean `value` over the nodes that share its place in the solver's `solution`.

    That is the solution itself, worked out again without the solver's last digits, which depend on the processor.
    """
    order = np.argsort(solution, kind="stable")
    pools = np.empty(len(order), np.intp)
    pools[order] = np.cumsum(np.diff(solution[order], prepend=-np.inf) > _SAME_SOLUTION) - 1
    share = weight / weight.max()
    means = np.bincount(pools, share * value) / np.bincount(pools, share)
    return np.clip(means[pools], value.min(), value.max())


def ordered_pairs(tree: Tree, data: TrainingData) -> tuple[Ints, Ints]:
    """Find the pairs of leaves that a row can move between by one constrained feature: the lower, then the higher.

    The lower one's value may not exceed the higher one's.
    """
    leaves, regions = zip(*Branches(tree, data.columns).leaf_regions(), strict=True)
    n_apart = np.zeros((len(leaves), len(leaves)), np.intp)
    rises = np.zeros((len(leaves), len(leaves)), np.bool_)
    for feature in {feature for region in regions for feature in region}:
        tested = [at for at, region in enumerate(regions) if feature in region]
        distinct: dict[Constraint, int] = {}
        kinds = np.array([distinct.setdefault(regions[at][feature], len(distinct)) for at in tested])
        apart = np.array([[(one & other).is_empty for other in distinct] for one in distinct])
        n_apart[np.ix_(tested, tested)] += apart[np.ix_(kinds, kinds)]
        rises[np.ix_(tested, tested)] |= (apart & _no_better(list(distinct), data, feature))[np.ix_(kinds, kinds)]
    lower, higher = np.array(leaves)[np.array(np.nonzero(rises & (n_apart == 1)))]
    return lower, higher


def _no_better(parts: list[Constraint], data: TrainingData, feature: int) -> Bools:
    """For each two sets of a feature's values that are apart, whether the first may score no better than the second."""
    column = data.columns[feature]
    if column.order:
        ranks = np.arange(len(column.order), dtype=np.float64)
        holds = np.array([[each.contains(column.positions[name]) for name in column.order] for each in parts])
        by_rank = _no_better_by_amount(ranks - 1, ranks, data, feature)
        no_better = portable.chained(portable.chained(holds, by_rank), holds.T)
    else:
        # Missing values and special codes stand outside the order of the amounts.
        ends = [
            (each.low, each.high) if isinstance(each, Interval) and each.has_amounts else _NO_ENDS for each in parts
        ]
        lows, highs = np.array(ends).T
        no_better = _no_better_by_amount(lows, highs, data, feature)
    if data.safeguards and column.name in data.safeguards.capped and column.typical is not None:
        no_better |= np.outer([each.missing for each in parts], [each.contains(column.typical) for each in parts])
    return no_better


def _no_better_by_amount(lows: Floats, highs: Floats, data: TrainingData, feature: int) -> Bools:
    """As `_no_better`, for ranges that are each above a low end and up to a high one."""
    is_before = lows[:, None] < lows
    sign = data.monotonic[feature] if data.monotonic else 0
    rises = is_before & (sign > 0)
    falls = is_before & (sign < 0)
    if data.safeguards and (turn := data.safeguards.turns.get(data.columns[feature].name)):
        up_to_turn = is_before & (lows < turn.at)
        from_turn = is_before & (highs >= turn.at)[:, None]
        rises, falls = (up_to_turn, from_turn) if turn.peak else (from_turn, up_to_turn)
        if turn.low is not None and turn.high is not None:
            rises = rises | (is_before & (lows < turn.low))
            falls = falls | (is_before & (highs >= turn.high)[:, None])
    return rises | falls.T
