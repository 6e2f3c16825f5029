import itertools

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.core.samples import numbers
from whytree.core import TreeClassifier, TreeRegressor
from whytree.core.learn.inputs.holdout import holdout


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("classifies", [False, True])
def test_ccp_alpha_prunes_as_scikit_learn_does(classifies, seed):
    X, y = numbers(seed=seed)
    y, weight = y > 0 if classifies else y, np.random.default_rng(seed).uniform(0.5, 2, len(y))
    kinds = (TreeClassifier, DecisionTreeClassifier) if classifies else (TreeRegressor, DecisionTreeRegressor)
    ours, theirs = (kind(min_samples_leaf=12) for kind in kinds)
    path, expected = (each.cost_complexity_pruning_path(X, y, weight) for each in (ours, theirs))
    real = expected.ccp_alphas > 1e-14  # rounding makes scikit-learn split pure nodes
    assert path.ccp_alphas[path.ccp_alphas > 1e-14] == pytest.approx(expected.ccp_alphas[real])
    assert path.impurities[path.ccp_alphas > 1e-14] == pytest.approx(expected.impurities[real])
    for alpha in (path.ccp_alphas[1:] + path.ccp_alphas[:-1]) / 2:
        for each in (ours, theirs):
            each.set_params(ccp_alpha=alpha).fit(X, y, weight)
        assert ours.get_n_leaves() == ours.pruning_.leaves_after == theirs.get_n_leaves()
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def every_pruning(tree, node=0):
    """Each way to prune under `node`, as its leaves."""
    yield [node]
    if not tree.is_leaf[node]:
        for parts in itertools.product(*(every_pruning(tree, child) for child in tree.children(node))):
            yield [leaf for part in parts for leaf in part]


@pytest.mark.parametrize("seed", range(4))
def test_reduced_error_finds_the_smallest_of_the_best_prunings(seed):
    X, y = numbers(200, seed=seed)
    y = (y > 0).astype(np.int32)
    aside = holdout(y, 2, 0.3, 0)
    trial = TreeClassifier(max_depth=4).fit(X[~aside], y[~aside])
    tree, passes = trial.decider_.model.tree, trial.decision_path(X[aside]).toarray()
    mistakes = (passes * (tree.value.argmax(axis=1) != y[aside, None])).sum(axis=0)
    least, leaves = min((mistakes[leaves].sum(), len(leaves)) for leaves in every_pruning(tree))

    pruned = TreeClassifier(max_depth=4, prune="reduced_error", validation_fraction=0.3).fit(X, y)
    report = pruned.pruning_
    assert (report.leaves_before, report.leaves_after, report.validation_rows) == (trial.get_n_leaves(), leaves, 60)
    assert report.validation_error_before == pytest.approx(1 - trial.score(X[aside], y[aside]))
    assert report.validation_error_after == pytest.approx(least / 60)
    assert pruned.decider_.model.tree.counts[0].tolist() == np.bincount(y).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_cost_complexity_takes_the_alpha_that_validates_best(seed):
    X, y = numbers(300, seed=seed)
    aside = holdout(y, 0, 0.3, 0)
    peer = DecisionTreeRegressor(min_samples_leaf=8)
    errors = [
        np.mean((peer.set_params(ccp_alpha=alpha).fit(X[~aside], y[~aside]).predict(X[aside]) - y[aside]) ** 2)
        for alpha in peer.cost_complexity_pruning_path(X[~aside], y[~aside]).ccp_alphas * (1 + 1e-9)
    ]
    pruned = TreeRegressor(min_samples_leaf=8, prune="cost_complexity", validation_fraction=0.3).fit(X, y)
    assert pruned.pruning_.validation_error_after == pytest.approx(min(errors))
    assert pruned.predict(X) == pytest.approx(peer.set_params(ccp_alpha=pruned.pruning_.ccp_alpha).fit(X, y).predict(X))


@pytest.mark.parametrize("prune", ["reduced_error", "cost_complexity"])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "r2"])
def test_pruning_helps_on_new_rows(criterion, prune):
    X, y = numbers(1600)
    full = TreeRegressor(criterion=criterion).fit(X[:800], y[:800])
    pruned = TreeRegressor(criterion=criterion, prune=prune, validation_fraction=0.25).fit(X[:800], y[:800])
    assert pruned.get_n_leaves() < full.get_n_leaves()
    assert pruned.score(X[800:], y[800:]) > full.score(X[800:], y[800:])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scale", [1e300, 1e-300])
@pytest.mark.parametrize("options", [{"prune": "cost_complexity"}, {"prune": "reduced_error"}, {"ccp_alpha": 1e-310}])
def test_a_target_that_cannot_be_squared_is_not_pruned_away(options, scale):
    X = np.arange(40.0)[:, None]
    with pytest.raises(ValueError, match="Rescale"):
        TreeRegressor(**options).fit(X, (X[:, 0] > 20) * scale)
