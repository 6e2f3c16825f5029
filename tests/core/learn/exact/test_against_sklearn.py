"""Trees equal scikit-learn's, node for node, down to where gains tie."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.core.learn.exact.brute_force import table
from whytree.core.learn.exact import grow
from whytree.core.learn.inputs.params import Params

TASKS = [("gini", 2), ("gini", 5), ("entropy", 2), ("entropy", 3), ("squared_error", 0), ("absolute_error", 0)]
LIMITS = [
    {"max_depth": 5},
    {"max_leaf_nodes": 20},
    {"max_leaf_nodes": 12, "max_depth": 4},
    {"min_samples_leaf": 40},
    {"min_samples_leaf": 0.02, "min_samples_split": 0.1},
    {"min_impurity_decrease": 0.003},
    {"min_weight_fraction_leaf": 0.0213},
]


def rows(size, n_classes, seed=0):
    """Values that float32 holds exactly, since scikit-learn rounds to it."""
    X, y = make_classification(size, 8, n_informative=5, n_classes=n_classes or 2, flip_y=0.1, random_state=seed)
    X[:, 0] = X[:, 0].round()
    noise = np.random.default_rng(seed).normal(scale=0.3, size=size)
    return (X * 2**14).round() / 2**14, y if n_classes else y + np.sin(X[:, 1]) + noise


def matching_nodes(X, y, weight=None, **options):
    """How many nodes agree. Where the two part ways, their splits must gain the same."""
    ours = grow(table(X, y, weight=weight), Params(**options))
    learner = DecisionTreeRegressor if y.dtype.kind == "f" else DecisionTreeClassifier
    theirs = learner(random_state=0, **options).fit(X, y, weight).tree_
    loss, pairs, matched = theirs.impurity * theirs.weighted_n_node_samples, [(0, 0)], 0
    while pairs:
        own, other = pairs.pop()
        matched += 1
        assert ours.samples[own] == theirs.n_node_samples[other]
        assert ours.value[own] == pytest.approx(theirs.value[other, 0])
        assert ours.impurity[own] == pytest.approx(theirs.impurity[other], abs=1e-9)
        children = [theirs.children_left[other], theirs.children_right[other]]
        if ours.is_leaf[own]:
            assert children[0] < 0 or loss[other] < 1e-9
            continue
        assert children[0] > 0
        assert ours.gain[own] * ours.weight[own] == pytest.approx(loss[other] - loss[children].sum(), abs=1e-7)
        if (ours.feature[own], ours.threshold[own]) == pytest.approx((theirs.feature[other], theirs.threshold[other])):
            pairs += zip(ours.children(own), children, strict=True)
    assert matched > 0.5 * ours.n_nodes, "too many ties for the comparison to mean much"
    return matched


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
def test_each_limit(criterion, n_classes, weighted):
    for seed, limits in enumerate(LIMITS):
        weight = np.random.default_rng(seed).uniform(0.2, 3, 2000) if weighted else None
        assert matching_nodes(*rows(2000, n_classes, seed), weight, criterion=criterion, **limits) > 4


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.3, 2: 4.5}])
def test_class_weight(class_weight):
    X, y = rows(3000, 3)
    kept = (y > 0) | (np.arange(3000) % 4 == 0)
    assert matching_nodes(X[kept], y[kept], max_depth=4, class_weight=class_weight) > 20


def test_missing_values():
    X, y = rows(3000, 2)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    assert matching_nodes(X, y, max_depth=4) > 20


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("entropy", 3), ("squared_error", 0)])
def test_rows_so_many_that_buckets_come_from_a_sample(criterion, n_classes):
    assert matching_nodes(*rows(70_000, n_classes), criterion=criterion, max_depth=7) > 150


@pytest.mark.parametrize("order", ["C", "F"])
def test_whole_numbers_with_strays_that_the_sample_misses(order):
    """The strays alone are of the second class, so the tree must set every one apart."""
    rng = np.random.default_rng(0)
    X, y = rng.integers(-3, 20, (20_000, 2)).astype(float), np.zeros(20_000, int)
    strays = [-4, -1e9, 2.5, 19.25, 21, 24, 25, 300, 2.0**40]
    X[rng.choice(len(X), len(strays), replace=False), 1] = strays
    X[:, 0] = 0
    y[np.isin(X[:, 1], strays)] = 1
    tree = grow(table(np.asarray(X, order=order), y), Params())
    assert np.array_equal(tree.predict(X)[:, 1], y)
    assert matching_nodes(np.asarray(X, order=order), y) == tree.n_nodes
