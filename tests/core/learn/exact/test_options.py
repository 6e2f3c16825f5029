"""Stopping, sampling features, constraints, threads and cancelling."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.core.learn.exact.brute_force import assert_same, table
from tests.core.learn.exact.test_search import random_table
from whytree.core.kit.feedback import InputError
from whytree.core.learn.exact import grow, presort
from whytree.core.learn.inputs.params import Params


def large(criterion="gini", n_classes=2, size=70_000):
    """Enough rows to be shared among threads. The last column repeats the first."""
    data = random_table(np.random.default_rng(3), size, criterion, n_classes, categories=(3, 20))
    return table(np.column_stack([data.X, data.X[:, 0]]), data.y, categorical=[2, 3], weight=data.weight)


@pytest.mark.parametrize(
    ("params", "n_classes"),
    [
        (Params("gini"), 2),
        (Params("entropy", min_samples_leaf=5, class_weight="balanced", categorical_split="multiway"), 3),
        (Params("squared_error", max_depth=12), 0),
        (Params("squared_error", max_leaf_nodes=40), 0),
        (Params("absolute_error", max_depth=3), 0),
        (Params("r2", max_depth=2), 0),
    ],
)
def test_any_thread_count_gives_the_same_tree_and_ties_go_to_the_earlier_column(params, n_classes):
    data = large(params.criterion, n_classes)
    tree = grow(data, params, threads=1)
    assert 4 not in tree.feature
    for threads in (2, 7):
        assert_same(grow(data, params, threads=threads), tree)
    assert_same(grow(replace(data, X=np.asfortranarray(data.X)), params), tree)


def test_two_fits_at_once_share_a_sort():
    data, settings = large(), [Params("gini", max_depth=9), Params("entropy", max_leaf_nodes=50)] * 2
    presorted = presort(data)
    with ThreadPoolExecutor(4) as pool:
        for params, tree in zip(settings, list(pool.map(presorted.grow, settings)), strict=True):
            assert_same(tree, grow(data, params))


def test_a_mask_of_rows_equals_leaving_the_others_out():
    data = random_table(np.random.default_rng(0), 2000, "gini", 3)
    rows = np.arange(2000) % 3 > 0
    masked, taken = presort(data).grow(Params(max_depth=5), rows=rows), grow(data.take(rows), Params(max_depth=5))
    np.testing.assert_array_equal(masked.threshold, taken.threshold)
    np.testing.assert_array_equal(masked.counts, taken.counts)


def test_a_batch_is_routed_as_its_rows_are_alone():
    data = large()
    tree = grow(data.take(np.arange(300)), Params())
    leaves, flagged = tree.route(data.X, threads=3)
    walks = [tree.walk(row) for row in data.X[::7].tolist()]
    assert leaves[::7].tolist() == [nodes[-1] for nodes, _ in walks]
    assert flagged[::7].tolist() == [bool(unseen) for _, unseen in walks]
    assert 0 < flagged.mean() < 1
    np.testing.assert_array_equal(tree.predict(data.X, threads=3), tree.value[leaves])
    np.testing.assert_array_equal(tree.apply(np.asfortranarray(data.X)), leaves)
    with pytest.raises(ValueError, match="columns"):
        tree.apply(data.X[:, :1])


def test_max_features_depends_on_the_seed_alone():
    data, params = large(), Params(max_depth=8, max_features=2)
    assert_same(grow(data, params, seed=1, threads=1), grow(data, params, seed=1, threads=4))
    small = data.take(np.arange(200))
    roots = [grow(small, Params(max_depth=1, max_features=1), seed=seed).feature[0] for seed in range(200)]
    assert np.bincount(roots, minlength=5).min() > 20


def test_max_features_looks_further_when_the_drawn_ones_cannot_split():
    data = table(np.column_stack([np.zeros((4, 9)), [1, 2, 3, 4]]), [0, 0, 1, 1])
    assert {grow(data, Params(max_features=1), seed=seed).feature[0] for seed in range(10)} == {9}


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
def test_a_whole_weight_counts_as_that_many_rows(criterion):
    rng = np.random.default_rng(0)
    data = replace(random_table(rng, 300, criterion, 0 if "error" in criterion else 3), weight=None)
    copies, params = rng.integers(4, size=300), Params(criterion, max_depth=3)
    weighted = grow(replace(data, weight=copies.astype(float)), params)
    copied = grow(data.take(np.repeat(np.arange(300), copies)), params)
    np.testing.assert_array_equal(weighted.threshold, copied.threshold)
    assert weighted.value == pytest.approx(copied.value)


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 3), ("entropy", 2), ("squared_error", 0)])
def test_purity_cuts_the_tree_where_a_node_first_reaches_it(criterion, n_classes):
    data = replace(random_table(np.random.default_rng(0), 400, criterion, n_classes), weight=None)
    whole = grow(data, Params(criterion))
    purity = (whole.value**2).sum(axis=1) if n_classes else 1 - whole.impurity / whole.impurity[0]
    tree = grow(data, Params(criterion, purity=0.701))
    assert 1 < tree.n_nodes < whole.n_nodes
    np.testing.assert_array_equal(tree.threshold, whole.collapse(purity >= 0.701).threshold)


def test_purity_of_a_linear_leaf_is_its_own_r_squared():
    x = np.linspace(0, 1, 200)
    reached = np.corrcoef(x, x**2)[0, 1] ** 2
    assert grow(table(x, x**2), Params("r2", purity=reached - 0.001)).n_nodes == 1
    assert grow(table(x, x**2), Params("r2", purity=reached + 0.001)).n_nodes > 1


def test_a_multiway_split_never_passes_the_limit_on_leaves():
    data = random_table(np.random.default_rng(0), 500, "gini", 2, categories=(5, 7))
    for limit in range(2, 20):
        assert len(grow(data, Params(max_leaf_nodes=limit, categorical_split="multiway")).leaves) <= limit


@pytest.mark.parametrize("kind", ["subset", "multiway"])
@pytest.mark.parametrize(
    ("criterion", "n_classes", "favorable"),
    [("gini", 2, 0), ("entropy", 2, 1), ("error", 2, 1), ("squared_error", 0, None), ("absolute_error", 0, None)],
)
def test_monotonic_holds_for_rows_never_seen(criterion, n_classes, favorable, kind):
    rng = np.random.default_rng(5)
    data = replace(random_table(rng, 600, criterion, n_classes), monotonic=(1, -1, 0, 0), favorable=favorable)
    tree = grow(data, Params(criterion, categorical_split=kind))
    others = np.column_stack([rng.choice([*column, np.nan, -1], 200) for column in data.X.T])
    assert {0, 1} & set(tree.feature)
    for feature, sign in ((0, 1), (1, -1)):
        sweep = np.r_[-1e9, np.sort(tree.threshold[tree.feature == feature]), 1e9]
        sweep = sweep[~np.isnan(sweep)]
        X = np.repeat(others, len(sweep), axis=0)
        X[:, feature] = np.tile(sweep, len(others))
        assert (sign * np.diff(tree.predict(X)[:, favorable or 0].reshape(len(others), -1)) >= 0).all()


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("absolute_error", 0)])
def test_raising_from_progress_cancels_and_leaves_no_thread(criterion, n_classes):
    reports, before = [], threading.active_count()

    def progress(done, stage):
        reports.append((done, stage))
        if stage == "growing" and len(reports) > 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        grow(large(criterion, n_classes), Params(criterion), threads=2, progress=progress)
    assert reports[-1][0] < 1
    assert threading.active_count() <= before


def test_progress_rises_to_one():
    shares = []
    grow(large(), Params(), threads=2, progress=lambda done, stage: shares.append(done))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)


@pytest.mark.parametrize(
    ("changes", "params", "words"),
    [
        ({"weight": np.array([1, -1.0])}, Params(), "not negative"),
        ({"weight": np.array([1, np.nan])}, Params(), "finite"),
        ({"weight": np.zeros(2)}, Params(), "weight above zero"),
        ({"y": np.array([0, 2], np.int32)}, Params(), "one of the classes"),
        ({"X": np.zeros((3, 1))}, Params(), "shape"),
        ({"X": np.array([[0], [-7.0]])}, Params(), "no category"),
        ({"monotonic": (1,)}, Params(), "categorical"),
        ({}, Params("r2"), "for classification"),
        ({}, Params(min_weight_fraction_leaf=0.6), "from 0 to 0.5"),
        ({}, Params(max_depth=0), "max_depth must be"),
        ({}, Params(class_weight={"other": 2}), "is no class"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, params, words):
    with pytest.raises(InputError, match=words):
        grow(replace(table([0, 1], [0, 1], categorical=[0]), **changes), params)
