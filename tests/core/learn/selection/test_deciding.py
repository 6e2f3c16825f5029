import numpy as np
import pytest

from tests.core.samples import loans, numbers
from whytree.core import TreeClassifier, TreeRegressor

FRAME, LABELS, _ = loans(1000)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, 1000)


@pytest.mark.parametrize("favorable", [None, "repaid", "default"])
def test_each_leaf_takes_its_cheapest_decision(favorable):
    costs = {"default": 4.3, "repaid": 1}
    tree = TreeClassifier(max_depth=4, costs=costs, favorable=favorable).fit(FRAME, LABELS)
    leaves, decided = tree.apply(FRAME), tree.predict(FRAME)
    stakes = np.array([costs[label] for label in LABELS])
    for leaf in set(leaves):
        here = leaves == leaf
        assert stakes[here & (decided != LABELS)].sum() == min(stakes[here & (each != LABELS)].sum() for each in costs)
    assert (decided == "default").sum() > (
        TreeClassifier(max_depth=4).fit(FRAME, LABELS).predict(FRAME) == "default"
    ).sum()


def test_costs_work_for_three_classes():
    X, y = np.zeros((10, 1)), [0] * 6 + [1] * 3 + [2]
    decided = [
        TreeClassifier(costs={0: 1, 1: one, 2: two}).fit(X, y).predict(X)[0] for one, two in [(1, 1), (3, 1), (3, 10)]
    ]
    assert decided == [0, 1, 2]


@pytest.mark.parametrize("weight", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("rate", [0, 0.01, 0.3, 0.75, 1])
def test_approval_rate_is_the_highest_that_the_leaves_allow(rate, weight):
    tree = TreeClassifier(max_depth=4, class_weight="balanced", favorable="repaid", approval_rate=rate)
    score = tree.fit(FRAME, LABELS, weight).predict_proba(FRAME)[:, 1]
    possible = [0, *(np.average(score >= cutoff, weights=weight) for cutoff in set(score))]
    reached = np.average(tree.predict(FRAME) == "repaid", weights=weight)
    assert reached == max(each for each in possible if each <= rate)
    assert tree.favorable_rate_ == pytest.approx(reached)


def test_a_probability_equal_to_the_cutoff_is_favorable():
    X, y = np.zeros((4, 1)), ["bad", "bad", "bad", "good"]
    decided = [TreeClassifier(favorable="good", cutoff=cutoff).fit(X, y).predict(X)[0] for cutoff in (0.25, 0.26)]
    assert decided == ["good", "bad"]


def test_a_clear_rule_is_stable():
    X = np.column_stack([np.arange(200) % 2, np.random.default_rng(0).random(200)])
    found = TreeClassifier().fit(X, X[:, 0]).instability(X, X[:, 0], resamples=10)
    assert (found.root_feature_changed, found.root_split_changed, found.decisions_ever_changed) == (0, 0, 0)
    assert [(each.feature, each.share) for each in found.root_features] == [("x0", 1)]


def test_instability_equals_refits_on_the_same_resamples():
    X, y = numbers(150)
    y = y + 2 * np.random.default_rng(3).normal(size=150) > 0
    tree = TreeClassifier(max_depth=2).fit(X, y)
    drawn = [np.random.default_rng([0, number]).integers(150, size=150) for number in range(20)]
    refits = [TreeClassifier(max_depth=2).fit(X[rows], y[rows]) for rows in drawn]
    changed = np.array([each.predict(X) != tree.predict(X) for each in refits])
    found = tree.instability(X, y, resamples=20)
    assert 0 < found.root_feature_changed <= found.root_split_changed
    roots = [each.decider_.model.tree.feature[0] for each in refits]
    assert found.root_feature_changed == np.mean(roots != tree.decider_.model.tree.feature[0])
    assert found.decisions_changed == pytest.approx(changed.mean())
    assert found.decisions_changed_most == changed.mean(axis=1).max()
    assert found.decisions_ever_changed == changed.any(axis=0).mean()


def test_a_deeper_regression_tree_is_less_stable():
    X, y = numbers()
    shallow, deep = (TreeRegressor(max_depth=depth).fit(X, y).instability(X, y, resamples=8) for depth in (1, 8))
    assert shallow.decisions_changed is None
    assert 0 < shallow.mean_prediction_change < deep.mean_prediction_change
