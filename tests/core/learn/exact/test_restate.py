from dataclasses import replace

import numpy as np
import pytest

from tests.core.learn.exact.brute_force import assert_figures, table
from whytree.core.learn.exact import grow, restate
from whytree.core.learn.inputs.params import Params


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error", "r2"])
def test_splits_grown_on_one_target_get_the_figures_of_another(criterion):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=200), rng.integers(4, size=200)])
    params = Params(max_depth=3, categorical_split="multiway")
    tree = grow(table(X, X[:, 0] + X[:, 1] % 2, categorical=[1]), params)
    y = rng.integers(3, size=200) if criterion in ("gini", "entropy") else rng.normal(size=200)
    data = table(X, y, categorical=[1], weight=rng.uniform(1, 2, 200))
    restated = restate(tree, data, Params(criterion))
    np.testing.assert_array_equal(restated.threshold, tree.threshold)
    assert_figures(restated, data, criterion)


def test_a_node_that_no_row_reaches_has_its_parents_value():
    tree = grow(table([1, 2, 3, 4], [0.0, 1.0, 10.0, 11.0]), Params())
    restated = restate(tree, table([1, 1, 2, 2], [0, 0, 0, 1]), Params())
    assert restated.samples.tolist() == [4, 4, 0, 2, 2, 0, 0]
    assert restated.value[:, 1].tolist() == [0.25, 0.25, 0.25, 0, 0.5, 0.25, 0.25]
    assert restated.importances(1).tolist() == [1]


def test_restated_values_stay_monotonic():
    rng = np.random.default_rng(0)
    x = rng.random(300)
    tree = grow(table(x, x), Params(max_depth=4))
    data = replace(table(x, (rng.random(300) > 0.3 + 0.4 * x).astype(int)), favorable=0, monotonic=(1,))
    favorable = restate(tree, data, Params()).predict(np.linspace(0, 1, 500)[:, None])[:, 0]
    assert (np.diff(favorable) >= 0).all()
    assert favorable[0] < favorable[-1]
