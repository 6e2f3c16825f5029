from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize

from whytree.core.analysis.fairness.groups import group_rows
from whytree.core.kit.feedback import no_progress
from whytree.core.learn.alternatives.descent import minimise
from whytree.core.learn.alternatives.inputs import GroupedData, Recipe, SearchLimits
from whytree.core.learn.alternatives.labelling import LeafFigures, best_labels, nearest_cutoff
from whytree.core.learn.alternatives.learner import AlternativeLearner
from whytree.core.learn.alternatives.prices import worth_of_approving
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.schema.columns import describe_column


def test_the_labels_are_the_best_of_all_that_keep_the_limits():
    every, solved = np.array(list(product([0, 1], repeat=10))), 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        reach = rng.dirichlet(np.full(10, 2.0), rng.integers(2, 4))
        lower, higher = rng.integers(0, 10, (2, seed % 4))
        leaves = LeafFigures(rng.random(10), reach.mean(axis=0), reach, (lower, higher))
        rates = every @ reach.T
        allowed = (np.abs(every @ leaves.share - 0.4) <= 0.02) & (rates.min(axis=1) >= 0.9 * rates.max(axis=1))
        allowed &= (every[:, lower] <= every[:, higher]).all(axis=1)
        found = best_labels(leaves, 0.4, 0.02, 0.9)
        assert (found is not None) == allowed.any()
        if found is not None:
            gain = leaves.share * (leaves.chance - nearest_cutoff(leaves, 0.4))
            assert found.tolist() in every[allowed].tolist()
            assert found @ gain == pytest.approx((every[allowed] @ gain).max(), rel=2e-3)
            solved += 1
    assert 10 < solved < 30


@pytest.mark.parametrize("target", [None, 0.7, 0.95])
def test_prices_reach_the_target_at_the_rate_and_go_no_further(target):
    rng = np.random.default_rng(0)
    membership = rng.dirichlet([0.3, 0.3, 0.3], 20_000)
    chance = 0.6 * rng.random(20_000) + membership @ [0.0, 0.2, 0.4]
    approved = worth_of_approving(chance, membership, np.ones(20_000), 0.3, target) > 0
    rates = approved @ membership / membership.sum(axis=0)
    assert approved.mean() == pytest.approx(0.3, abs=0.01)
    if target is None:
        assert chance[approved].min() > chance[~approved].max()
    else:
        assert rates.min() / rates.max() == pytest.approx(target, abs=0.02)


@pytest.mark.parametrize("favorable", [0, 1])
def test_a_constraint_is_kept_where_parity_pulls_against_it(favorable):
    """Income reveals the group, so a free tree reaches parity by approving some lower incomes and not higher ones."""
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 4000).astype(np.float64)
    X = np.column_stack([np.round(rng.normal(group, 0.8), 1), rng.integers(0, 20, 4000)])
    good = X[:, 0] + X[:, 1] / 4 + rng.logistic(size=4000) > 3
    columns = tuple(describe_column(name, "numeric", X[:, at], ()) for at, name in enumerate(["income", "score"]))
    grouping = group_rows(describe_column("group", "numeric", group, ()), group)
    limits = SearchLimits(["0", "1"], "1", 0.45, 0.01, 0.1, 32, 10, 0.8, 0)
    grid = np.array(list(product(np.arange(-3, 4, 0.05), range(20))))

    def falls(monotonic, target):
        data = TrainingData(X, columns, (good == favorable).astype(np.int32), ("a", "b"), None, favorable, monotonic)
        decider = AlternativeLearner(GroupedData(data, grouping), limits, 1, no_progress).make(
            Recipe("penalized", [], target), no_progress
        )
        approved = decider.predict(X) == favorable
        assert approved[group == 0].mean() >= target * approved[group == 1].mean() - 1e-6
        assert decider.model.tree.importances(2)[0] > 0.05
        answers = np.column_stack([decider.predict(grid) == favorable, decider.model.tree.predict(grid)[:, favorable]])
        return (np.diff(answers.reshape(-1, 20, 2), axis=0) < 0).any()

    assert falls(None, 0.9) and not falls((1, 0), 0.9)


@pytest.mark.parametrize("seed", range(5))
def test_the_minimiser_finds_what_scipys_does(seed):
    rng = np.random.default_rng(seed)
    design, wanted = rng.normal(size=(30, 8)) * rng.uniform(0.2, 3, 8), rng.normal(size=30)

    def function(point):
        errors = design @ point - wanted
        return np.logaddexp(errors, -errors).sum(), design.T @ np.tanh(errors)

    found = minimise(function, np.zeros(8), np.full(8, -0.1), np.full(8, 0.2))
    peer = minimize(function, np.zeros(8), jac=True, bounds=[(-0.1, 0.2)] * 8, tol=1e-14)
    assert found == pytest.approx(peer.x, abs=1e-4)
