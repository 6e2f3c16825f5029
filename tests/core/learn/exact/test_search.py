"""The split search against brute force."""

from dataclasses import replace

import numpy as np
import pytest

from tests.core.learn.exact.brute_force import assert_greedy, best_gain, rows_by_node, table
from whytree.core.learn.exact import grow, node_splits, threshold_gains
from whytree.core.learn.inputs.params import Params

TASKS = [("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 3), ("error", 2), ("error", 3)]
TASKS += [("squared_error", 0), ("absolute_error", 0), ("r2", 0)]


def random_table(rng, size, criterion, n_classes, *, categories=(3, 5)):
    """A continuous column, a coarse one and some categories, with missing cells and, half the time, weights."""
    X = np.column_stack(
        [rng.normal(size=size), rng.integers(6, size=size) ** 2, *(rng.integers(k, size=size) for k in categories)]
    )
    score = np.sin(2 * X[:, 0]) * rng.random() + (X[:, 2:] % 2).sum(axis=1) * rng.random() + rng.normal(size=size)
    y = np.digitize(score, np.quantile(score, np.arange(1, n_classes) / n_classes)) if n_classes else score
    gaps = rng.random(X.shape) < rng.choice([0, 0.15], X.shape[1])
    gaps[:, :2] &= criterion != "r2"  # a line's loss with missing regressors depends on what stands in for them
    X[gaps] = np.nan
    weight = rng.uniform(0.1, 3, size) * (rng.random(size) > 0.05) if rng.random() < 0.5 else None
    return table(X, y, categorical=range(2, X.shape[1]), weight=weight)


@pytest.mark.parametrize("kind", ["subset", "one_vs_rest", "multiway"])
@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
def test_every_node_has_the_best_allowed_split(criterion, n_classes, kind):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        data = random_table(rng, rng.integers(20, 50), criterion, n_classes)
        params = Params(criterion, min_samples_leaf=int(rng.choice([1, 1, 3, 6])), categorical_split=kind)
        params = replace(params, min_weight_fraction_leaf=0.123 * (seed >= 5))
        assert_greedy(grow(data, params), data, params)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS[:-2])
def test_thresholds_inside_buckets_are_found(criterion, n_classes):
    """With far more distinct values than buckets, nearly every best threshold lies inside one."""
    for seed in range(3):
        rng = np.random.default_rng(seed)
        data = random_table(rng, 1200, criterion, n_classes, categories=(3,))
        params = Params(criterion, max_depth=3, min_samples_leaf=[1, 7, 130][seed])
        assert_greedy(grow(data, params), data, params)


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("squared_error", 0), ("absolute_error", 0)])
def test_monotonic_splits_are_the_best_allowed(criterion, n_classes):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        data = random_table(rng, 400 if seed == 0 and n_classes else 50, criterion, n_classes)
        # Uneven weights keep values from landing exactly on a bound, where rounding would decide.
        data = replace(data, monotonic=(1, -1, 0, 0), weight=rng.uniform(0.5, 2, data.n_rows))
        params = Params(criterion, max_depth=3, categorical_split=["subset", "multiway"][seed % 2])
        assert_greedy(grow(data, params), data, params)


@pytest.mark.parametrize("kind", ["one_vs_rest", "multiway"])
@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 3), ("squared_error", 0)])
def test_more_categories_than_buckets(criterion, n_classes, kind):
    data = random_table(np.random.default_rng(1), 900, criterion, n_classes, categories=(400,))
    data = table(data.X[:, 2], data.y, categorical=[0], weight=data.weight)
    params = Params(criterion, max_depth=2, categorical_split=kind)
    assert_greedy(grow(data, params), data, params)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
def test_competing_splits_and_threshold_gains_of_any_node(criterion, n_classes):
    for seed in range(2):
        data = random_table(np.random.default_rng(seed), 60, criterion, n_classes)
        params = Params(criterion, max_depth=2, min_samples_leaf=2)
        tree = grow(data, params)
        for node, rows in list(enumerate(rows_by_node(tree, data)))[:4]:
            expected = {f"x{f}": best_gain(data, rows, f, params) / tree.weight[node] for f in range(4)}
            expected = {name: gain for name, gain in expected.items() if gain > -1e-9 and tree.impurity[node]}
            splits = node_splits(data, params, data.model_of(tree), node)
            assert {split.feature: split.gain for split in splits} == pytest.approx(expected, abs=1e-8)
            if not tree.is_leaf[node]:
                assert splits[0].feature == f"x{tree.feature[node]}"
            for split in splits:
                if split.threshold is not None:
                    curve = threshold_gains(data, params, data.model_of(tree), node, int(split.feature[1:]))
                    at = next(point for point in curve if point.threshold == split.threshold)
                    assert at.gain == pytest.approx(split.gain, abs=1e-8) == max(point.gain for point in curve)
                    assert at.samples == split.samples
