"""A slow tree learner's parts, written from the definitions, to check the real one against."""

from itertools import pairwise, product

import numpy as np
import pytest

from whytree.core.learn.inputs.data import TrainingData
from whytree.core.schema.columns import Column


def table(X, y, *, categorical=(), classes=None, **more):
    """Training data from plain values. Whole targets are classes unless `classes` is ()."""
    X, y = np.asarray(X, float).reshape(len(y), -1), np.asarray(y)
    columns = tuple(
        Column(f"x{f}", "categorical", tuple(f"c{c}" for c in range(int(np.nan_to_num(X[:, f]).max()) + 1)))
        if f in categorical
        else Column(f"x{f}")
        for f in range(X.shape[1])
    )
    if classes is None:
        classes = () if y.dtype.kind == "f" else tuple(range(max(int(y.max()) + 1, 2)))
    return TrainingData(X, columns, y.astype(np.int32 if classes else float), classes, **more)


def weights(data):
    return np.ones(data.n_rows) if data.weight is None else data.weight


def weighted_median(y, w):
    """The middle of the values that minimise the absolute error."""
    losses = np.abs(y[:, None] - y) @ w
    best = y[losses <= losses.min() * (1 + 1e-12)]
    return (best.min() + best.max()) / 2


def figures(data, rows, criterion):
    """A node's value and its impurity times its weight."""
    y, w = data.y[rows], weights(data)[rows]
    if data.classes:
        p = np.bincount(y, w, len(data.classes)) / w.sum()
        impurity = {"gini": 1 - p @ p, "error": 1 - p.max(), "entropy": -p[p > 0] @ np.log2(p[p > 0])}[criterion]
        return p, impurity * w.sum()
    if criterion == "absolute_error":
        median = weighted_median(y, w)
        return np.array([median]), w @ np.abs(y - median)
    mean = w @ y / w.sum()
    residuals = y - mean
    numbers = data.X[rows][:, [column.type != "categorical" for column in data.columns]]
    if criterion == "r2" and len(y) > 2 * numbers.shape[1]:
        design = np.column_stack([np.ones(len(y)), numbers])
        residuals = y - design @ np.linalg.lstsq(design * np.sqrt(w)[:, None], y * np.sqrt(w))[0]
    return np.array([mean]), w @ residuals**2


def partitions(data, rows, feature, kind):
    """Every split of one feature, as each row's branch and whether the branches are in order of value."""
    x = data.X[rows, feature]
    missing, values = np.isnan(x), np.unique(x[~np.isnan(x)])
    if data.columns[feature].type != "categorical":
        for low, _ in pairwise(values):
            for side in (1, 0) if missing.any() else (1,):
                yield np.where(missing, side, x > low), True
        if missing.any() and len(values):
            yield missing.astype(int), False
        return
    groups, size = np.searchsorted(values, x), len(values) + missing.any()
    if kind == "multiway":
        yield groups, False
    elif kind == "one_vs_rest":
        for group in range(size):
            yield (groups != group).astype(int), False
            yield ((groups != group) & ~missing).astype(int), False
    else:
        for sides in product((0, 1), repeat=size - 1):
            yield np.array((0, *sides))[groups], False


def best_gain(data, rows, feature, params, bounds=(-np.inf, np.inf)):
    """The most weighted impurity that an allowed split of `feature` removes, or -inf."""
    best, whole = -np.inf, figures(data, rows, params.criterion)[1]
    for branches, ordered in partitions(data, rows, feature, params.categorical_split):
        sizes = np.bincount(branches, minlength=2)
        lightest = np.bincount(branches, weights(data)[rows], minlength=2).min() / weights(data).sum()
        if sizes.min() < params.min_samples_leaf or lightest < params.min_weight_fraction_leaf:
            continue
        children = [figures(data, rows[branches == branch], params.criterion) for branch in range(len(sizes))]
        values = [value[-1] for value, _ in children]
        sign = data.monotonic[feature] if data.monotonic and ordered else 0
        if sign * (values[1] - values[0]) >= 0 and bounds[0] <= min(values) and max(values) <= bounds[1]:
            best = max(best, whole - sum(loss for _, loss in children))
    return best


def rows_by_node(tree, data):
    reached = [[] for _ in range(tree.n_nodes)]
    for row in np.flatnonzero(weights(data)):
        nodes, unseen = tree.walk(data.X[row].tolist())
        assert not unseen
        for node in nodes:
            reached[node].append(row)
    return [np.array(rows, int) for rows in reached]


def assert_figures(tree, data, criterion):
    for node, rows in enumerate(rows_by_node(tree, data)):
        value, loss = figures(data, rows, criterion)
        assert tree.samples[node] == len(rows)
        assert tree.weight[node] == pytest.approx(weights(data)[rows].sum())
        assert tree.value[node] == pytest.approx(value, abs=1e-9)
        assert tree.impurity[node] * tree.weight[node] == pytest.approx(loss, abs=1e-7)
        if data.classes:
            assert tree.counts[node].tolist() == np.bincount(data.y[rows], minlength=len(data.classes)).tolist()


def assert_greedy(tree, data, params):
    """Every split is as good as any allowed one, and every leaf has a reason to be one."""
    assert_figures(tree, data, params.criterion)
    bounds = {0: (-np.inf, np.inf)}
    for node, rows in enumerate(rows_by_node(tree, data)):
        if tree.is_leaf[node] and (tree.depths[node] == params.max_depth or tree.impurity[node] < 1e-8):
            continue
        best = max(best_gain(data, rows, f, params, bounds[node]) for f in range(len(data.columns)))
        if tree.is_leaf[node]:
            assert best == -np.inf or (params.criterion == "r2" and best < 1e-9)
            continue
        assert tree.gain[node] * tree.weight[node] == pytest.approx(best, abs=1e-7)
        children, (floor, ceiling) = list(tree.children(node)), bounds[node]
        bounds |= dict.fromkeys(children, (floor, ceiling))
        if data.monotonic and (sign := data.monotonic[tree.feature[node]]) and not np.isnan(tree.threshold[node]):
            lower, upper = children[::sign]
            middle = tree.value[children, -1].mean()
            bounds |= {lower: (floor, middle), upper: (middle, ceiling)}


def assert_same(one, other):
    for name, array in vars(one).items():
        if name in type(one).__dataclass_fields__:
            np.testing.assert_array_equal(array, getattr(other, name), name)
