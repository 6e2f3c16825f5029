"""Editing a tree, against scikit-learn's tree on the same rows and against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.core.bureau import as_data
from tests.core.learn.selection.test_safeguards import TENURES, broken, trained
from tests.core.samples import numbers
from tests.synthetic import bureau_file
from whytree.core.kit.feedback import InputError
from whytree.core.learn.editing.trees import NodeSplit, edit_tree
from whytree.core.learn.exact import node_splits
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.selection.cutoffs import decide
from whytree.core.learn.selection.fit import fit_model
from whytree.core.policy.document import from_document, to_document
from whytree.core.schema.columns import Column


def edited(data, fit, nodes):
    after = edit_tree(fit, data, nodes, 0)
    return replace(after, model=from_document(to_document(decide(after.model, data))).model)


def grown(classifies, **params):
    X, y = numbers(600)
    columns = tuple(Column(name) for name in "abcd")
    data = TrainingData(X, columns, (y > 0).astype(np.int32), (0, 1)) if classifies else TrainingData(X, columns, y)
    return data, fit_model(data, Params(**params), None)


@pytest.mark.parametrize("classifies", [True, False])
def test_what_lies_beneath_a_chosen_split_is_what_scikit_learn_grows_there(classifies):
    data, fit = grown(classifies, max_depth=3, min_samples_leaf=20)
    model = edited(data, fit, {0: NodeSplit("c", 0.25)}).model
    assert (model.trees[0][0].feature, model.trees[0][0].threshold) == (2, 0.25)
    peer = (DecisionTreeClassifier if classifies else DecisionTreeRegressor)(max_depth=2, min_samples_leaf=20)
    for side in (data.X[:, 2] <= 0.25, data.X[:, 2] > 0.25):
        peer.fit(data.X[side], data.y[side])
        expected = peer.predict_proba(data.X[side]) if classifies else peer.predict(data.X[side])[:, None]
        assert model.predict(data.X[side]) == pytest.approx(expected)


def test_a_pruned_node_states_its_own_rows_rate_and_nobody_else_moves():
    data, fit = grown(True, max_depth=4, min_samples_leaf=10)
    under = np.array([2 in fit.model.tree.path_to(leaf) for leaf in fit.model.apply(data.X)])
    after = edited(data, fit, {2: None}).model.predict(data.X)[:, 1]
    assert after[under] == pytest.approx(data.y[under].mean())
    assert (after[~under] == fit.model.predict(data.X)[~under, 1]).all()


@pytest.mark.parametrize("params", [{"max_leaf_nodes": 9}, {"max_depth": 2, "criterion": "r2"}])
def test_choosing_the_split_that_a_node_has_keeps_the_trees_size_and_fit(params):
    data, fit = grown(False, min_samples_leaf=20, **params)
    root = fit.model.trees[0][0]
    model = edited(data, fit, {0: NodeSplit("abcd"[root.feature], root.threshold)}).model
    assert model.n_leaves == fit.model.n_leaves
    before, after = (np.std(each.predict(data.X)[:, 0] - data.y) for each in (fit.model, model))
    assert after < 1.03 * before


@pytest.mark.parametrize(
    "nodes",
    [
        {1: None},
        {0: NodeSplit("age", 61)},
        {0: NodeSplit("late")},
        {0: NodeSplit("job", categories=["sales"])},
        {1: NodeSplit("area", 0.5), 2: NodeSplit("tenure", categories=TENURES[:2])},
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_default_tree_keeps_its_safeguards(seed, nodes):
    data, fit = trained("tree", seed)
    nodes = {node: split for node, split in nodes.items() if split or not fit.model.trees[0][node].is_leaf} or {2: None}
    after = edited(data, fit, nodes)
    assert broken(data, after.model) <= {"small leaf"}
    assert after.safeguards.least_rows == min(30, after.model.samples.min())
    for node, split in nodes.items():
        assert after.model.trees[0][node].feature == (
            -1 if split is None else [each.name for each in data.columns].index(split.feature)
        )
    assert abs(after.model.predict(data.X)[:, 1].mean() - data.y.mean()) < 0.02


def test_every_competing_split_can_be_chosen():
    data = as_data(bureau_file(1500, 0))
    fit = fit_model(data, Params(max_depth=2, min_samples_leaf=20), None)
    splits = node_splits(data, fit.params, fit.model, 0)
    assert len(splits) == len(data.columns)
    for split in splits:
        listed = split.groups and split.groups[0]
        chosen = NodeSplit(
            split.feature, split.threshold, listed, split.missing_branch if split.groups or split.threshold else None
        )
        (tree,) = edited(data, fit, {0: chosen}).model.trees
        assert sorted(tree[child].samples for child in tree[0].children) == sorted(split.samples), split


def test_codes_are_set_apart_above_a_threshold_that_is_chosen():
    data = as_data(bureau_file(1500, 0))
    fit = fit_model(data, Params(max_depth=3, min_samples_leaf=20), None)
    column = next(each for each in data.columns if each.codes)
    model = edited(data, fit, {0: NodeSplit(column.name, 12)}).model
    assert model.trees[0][0].sets_codes_apart and model.trees[0][1].threshold == 12
    assert not model.route(data.X)[1].any()


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ({999: None}, "There is no node 999"),
        ({0: None, 1: NodeSplit("pay", 3000)}, "lies under node 0"),
        ({0: NodeSplit("pay", 1e9)}, "all of node 0's training rows one way"),
        ({0: NodeSplit("pay")}, "one way"),
        ({0: NodeSplit("job", 1)}, "takes categories"),
        ({0: NodeSplit("job", categories=["ofice"])}, "Did you mean 'office'"),
        ({0: NodeSplit("pay", categories=["a"])}, "give it a threshold"),
    ],
)
def test_a_mistake_is_refused_with_its_remedy(nodes, words):
    with pytest.raises(InputError, match=words):
        edited(*trained("tree", 0), nodes)
