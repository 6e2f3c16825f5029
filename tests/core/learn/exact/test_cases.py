"""Worked examples, and the faults that other tree libraries have shipped."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from tests.core.learn.exact.brute_force import assert_figures, table
from whytree.core.learn.exact import grow, node_splits
from whytree.core.learn.inputs.params import CRITERIA, Params
from whytree.core.models.routing import PRESENCE

NAN = np.nan
ALL_CRITERIA = CRITERIA["classification"] + CRITERIA["regression"]


def repeated(*rows):
    """A table from (features..., label, how many such rows)."""
    cells = np.repeat([row[:-1] for row in rows], [row[-1] for row in rows], axis=0)
    return table(cells[:, :-1], cells[:, -1], categorical=range(cells.shape[1] - 1))


def gains_at_root(data, params):
    return {split.feature: split.gain for split in node_splits(data, params, data.model_of(grow(data, params)), 0)}


def target_for(criterion, labels):
    return np.array(labels, int if criterion in CRITERIA["classification"] else float)


def groups_at_root(tree):
    size = tree.category_start[1]
    return {frozenset(tree.category_code[:size][tree.category_branch[:size] == b].tolist()) for b in (0, 1)}


def test_nine_loans():
    credit = [0, 1, 1, 2, 0, 1, 2, 2, 1]  # excellent, fair, poor
    term, income = [0, 1, 0, 1, 0, 1, 0, 1, 0], [1, 0, 1, 1, 0, 0, 1, 0, 1]
    risky = [0, 1, 0, 1, 0, 0, 1, 0, 0]
    data = table(np.column_stack([credit, term, income]), risky, categorical=[0, 1, 2])
    params = Params("error", max_depth=1, categorical_split="multiway")
    stump = grow(data, params)
    assert (stump.feature[0], stump.counts[1:].tolist()) == (0, [[2, 0], [3, 1], [1, 2]])
    errors = {name: stump.impurity[0] - gain for name, gain in gains_at_root(data, params).items()}
    assert (errors["x0"], errors["x1"]) == pytest.approx((2 / 9, 3 / 9))
    whole = grow(data, Params("error", categorical_split="multiway"))
    assert [counts for counts in whole.counts[whole.leaves].tolist() if all(counts)] == [[1, 1]]


def test_a_thousand_applications():
    data = repeated((0, 0, 1, 10), (1, 0, 1, 250), (1, 1, 1, 50), (0, 0, 0, 440), (0, 1, 0, 50), (1, 1, 0, 200))
    entropy, gini = grow(data, Params("entropy")), grow(data, Params("gini"))
    assert entropy.impurity[0] == pytest.approx(0.893173, abs=1e-6)
    assert gains_at_root(data, Params("entropy")) == pytest.approx({"x0": 0.336978, "x1": 0.031933}, abs=1e-6)
    homogeneity = {name: 1 - gini.impurity[0] + gain for name, gain in gains_at_root(data, Params("gini")).items()}
    assert homogeneity == pytest.approx({"x0": 0.7404, "x1": 0.5898}, abs=1e-4)
    assert entropy.feature[0] == gini.feature[0] == 0


def test_error_misses_the_purity_that_gini_sees():
    g_f_label = [(0, 0, 0, 20), (0, 1, 0, 20), (1, 0, 0, 50), (0, 0, 1, 5), (1, 0, 1, 5)]
    data = repeated(*g_f_label)
    assert gains_at_root(data, Params("error")) == pytest.approx({"x0": 0, "x1": 0})
    left = {name: 0.18 - gain for name, gain in gains_at_root(data, Params("gini")).items()}
    assert left == pytest.approx({"x0": 0.179798, "x1": 0.175}, abs=1e-6)
    assert grow(data, Params("gini")).feature[0] == 1


def test_probabilities_are_leaf_shares():
    assert grow(repeated((0, 0, 13), (0, 1, 1)), Params()).value.tolist() == [[13 / 14, 1 / 14]]


def test_penguins(public_data):
    birds = pd.read_csv(public_data("penguins-raw.csv")).dropna(subset="Body Mass (g)")
    birds = birds[~birds["Species"].str.startswith("Chinstrap")]
    data = table(birds["Body Mass (g)"], birds["Species"].str.startswith("Gentoo").astype(int))
    tree = grow(data, Params("entropy", max_depth=1))
    assert (tree.threshold[0], tree.counts.tolist()) == (4325, [[151, 123], [136, 8], [15, 115]])
    assert tree.gain[0] == pytest.approx(0.584982, abs=1e-6)


def test_wine():
    wine = load_wine()
    tree = grow(table(wine.data, wine.target), Params(max_depth=3))
    assert (wine.feature_names[tree.feature[0]], tree.threshold[0]) == ("proline", 755)
    assert tree.impurity[0] == pytest.approx(0.658313, abs=1e-6)


@pytest.mark.parametrize("params", [Params(min_samples_leaf=10), Params(max_leaf_nodes=12)])
def test_overlapping_blobs_grow_deeper_than_distant_ones(params):
    y = np.repeat([0, 1, 2, 3], 200)
    X = np.array([[0, 0], [1, 0], [50, -20], [50, 20]])[y] + np.random.default_rng(0).normal(size=(800, 2))
    tree = grow(table(X, y), params)
    leaves = tree.apply(X)
    assert len(set(leaves[y >= 2])) == 2
    assert tree.depths[leaves[y < 2]].max() >= tree.depths[leaves[y >= 2]].max() + 2


def test_linear_leaves_recover_both_lines():
    x = np.arange(-50, 50) / 10
    y = np.where(x < 0, 2 * x, 10 - 3 * x)
    tree = grow(table(x, y), Params("r2"))
    assert (tree.n_nodes, tree.threshold[0]) == (3, -0.05)
    assert tree.slope[1:, 0] == pytest.approx([2, -3])
    assert tree.predict(x[:, None])[:, 0] == pytest.approx(y, abs=1e-9)


def test_linear_leaves_survive_collinear_constant_and_missing_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    gappy = np.where(rng.random(300) < 0.5, NAN, rng.normal(size=300))
    X = np.column_stack([x, 2 * x, np.ones(300), np.full(300, NAN), gappy])
    y = np.abs(x) + rng.normal(scale=0.01, size=300)
    assert grow(table(X, y), Params("r2")).predict(X)[:, 0] == pytest.approx(y, abs=0.05)
    shallow = grow(table(X, y), Params("r2", max_depth=1))
    assert sorted(shallow.slope[1:, :2] @ [1, 2]) == pytest.approx([-1, 1], abs=0.01)


@pytest.mark.parametrize("codes", [(0, 1, 2, 3), (3, 0, 1, 2)])
@pytest.mark.parametrize("criterion", ALL_CRITERIA)
def test_alternating_categories_part_whatever_their_names(criterion, codes):
    tree = grow(table(codes, target_for(criterion, [1, 0, 1, 0]), categorical=[0]), Params(criterion, max_depth=1))
    assert groups_at_root(tree) == {frozenset(codes[::2]), frozenset(codes[1::2])}


@pytest.mark.parametrize("criterion", CRITERIA["regression"])
def test_a_grouping_that_ordering_by_mean_never_tries(criterion):
    data = table([0] + [1] * 10 + [2] * 9, [100.0] + [1] * 10 + [0] * 9, categorical=[0])
    assert groups_at_root(grow(data, Params(criterion, min_samples_leaf=10))) == {frozenset({0, 2}), frozenset({1})}


@pytest.mark.parametrize("n_categories", [300, 5000])
@pytest.mark.parametrize(("criterion", "n_values"), [*((c, 2) for c in ALL_CRITERIA), ("gini", 3), ("entropy", 3)])
def test_thousands_of_categories(criterion, n_values, n_categories):
    x = np.tile(np.arange(n_categories), 2)
    data = table(x, target_for(criterion, x % n_values), categorical=[0])
    tree = grow(data, Params(criterion))
    assert len(tree.leaves) == n_values
    predicted = tree.predict(data.X)
    assert ((predicted.argmax(axis=1) if data.classes else predicted[:, 0]) == data.y).all()
    assert grow(data, Params(criterion, categorical_split="multiway")).n_children[0] == n_categories


def test_missing_values_join_the_side_that_gains_most():
    data = table([NAN, NAN, 10, 20, 30], [1.0, 3, 2, 50, 50])
    tree = grow(data, Params(max_depth=1))
    assert (tree.threshold[0], tree.missing_branch[0], tree.value[1, 0]) == (15, 0, 2)
    assert tree.impurity[1] == pytest.approx(2 / 3)
    assert_figures(tree, data, "squared_error")


@pytest.mark.parametrize("categorical", [(), (0,)])
@pytest.mark.parametrize("criterion", ALL_CRITERIA[:-1])
def test_a_split_on_being_missing_has_no_threshold(criterion, categorical):
    data = table([NAN, NAN, NAN, 5, 6, 7], target_for(criterion, [0, 0, 0, 1, 1, 1]), categorical=categorical)
    tree = grow(data, Params(criterion))
    assert (tree.n_nodes, tree.kind[0]) == (3, PRESENCE)
    assert np.isnan(tree.threshold).all()
    assert tree.apply(np.array([[1e308], [NAN]])).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (2e-9, 3e-9),
        (1.5e308, 1.7e308),
        (-1.7e308, 1.7e308),
        (1.0, np.nextafter(1.0, 2)),
        (np.nextafter(1.0, 0), 1.0),
        (np.nextafter(np.finfo(float).max, 0), np.finfo(float).max),
        (np.finfo(float).min, np.nextafter(np.finfo(float).min, 0)),
        (16777216, 16777217),
        (0.0, 5e-324),
        (-5e-324, -0.0),
    ],
)
@pytest.mark.parametrize("criterion", ["gini", "absolute_error"])
def test_a_threshold_parts_any_two_doubles(criterion, low, high):
    tree = grow(table([low, high], target_for(criterion, [0, 1])), Params(criterion))
    threshold = tree.threshold[0]
    assert low <= threshold < high
    probes = [[low], [threshold], [np.nextafter(threshold, np.inf)], [high]]
    assert tree.apply(np.array(probes)).tolist() == [tree.walk(row)[0][-1] for row in probes] == [1, 1, 2, 2]


@pytest.mark.parametrize("criterion", ALL_CRITERIA)
def test_signed_zeros_are_one_value(criterion):
    assert grow(table([-0.0, 0.0], target_for(criterion, [0, 1])), Params(criterion)).n_nodes == 1


@pytest.mark.parametrize("size", [3000, 70_000])
def test_the_order_of_a_column_is_all_that_matters(size):
    """Columns that span every magnitude, crowd into a few doubles, or have outliers give the tree of their ranks."""
    rng = np.random.default_rng(0)
    ranks = rng.permutation(size)
    y = (np.sin(ranks * 40 / size) + rng.normal(size=size) > 0).astype(int)
    expected, signed = grow(table(ranks, y), Params(max_depth=5)), np.linspace(-1, 1, size)
    for ascending in (
        np.sign(signed) * 10 ** (np.abs(signed) * 600 - 300),
        signed * 1.79e308,
        np.arange(size) * 5e-324,
        1 + np.arange(size) * 2.0**-52,
        np.r_[-1e300, signed[1:-1], 1e300],
    ):
        data = table(ascending[ranks], y)
        tree = grow(data, Params(max_depth=5))
        np.testing.assert_array_equal(tree.counts, expected.counts)
        np.testing.assert_array_equal(tree.apply(data.X), expected.apply(ranks[:, None].astype(float)))


@pytest.mark.parametrize(("low", "high"), [(1e-9, 5e-9), (1e9, 1e9 + 1), (1e-300, 2e-300), (-1.7e308, 1.7e308)])
@pytest.mark.parametrize("criterion", CRITERIA["regression"])
def test_targets_of_any_magnitude_split_in_the_middle(criterion, low, high):
    data = table([1, 2, 3, 4], [low, low, high, high])
    tree = grow(data, Params(criterion))
    assert (tree.n_nodes, tree.threshold[0]) == (3, 2.5)
    assert tree.predict(data.X)[:, 0].tolist() == data.y.tolist()
    assert np.isfinite([tree.impurity, tree.gain, tree.value[:, 0]]).all()


@pytest.mark.parametrize("scale", [5e-324, 1e-200, 1e307])
def test_weights_of_any_magnitude(scale):
    rng = np.random.default_rng(0)
    X, y, weight = rng.normal(size=(200, 2)), rng.integers(2, size=200), rng.integers(1, 5, 200).astype(float)
    plain, scaled = (grow(table(X, y, weight=w), Params(max_depth=4)) for w in (weight, weight * scale))
    np.testing.assert_array_equal(scaled.threshold, plain.threshold)
    assert scaled.value == pytest.approx(plain.value)
    assert np.isfinite(scaled.importances(2)).all()


@pytest.mark.parametrize("criterion", ALL_CRITERIA[:-1])
def test_xor_is_solved_though_no_first_split_gains(criterion):
    tree = grow(table([[0, 0], [0, 1], [1, 0], [1, 1]], target_for(criterion, [0, 1, 1, 0])), Params(criterion))
    assert (tree.depth, tree.impurity[tree.leaves].tolist()) == (2, [0, 0, 0, 0])


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
def test_a_tree_thousands_of_levels_deep(criterion):
    data = table(np.arange(3000), target_for(criterion, np.arange(3000) % 2))
    tree = grow(data, Params(criterion))
    assert tree.depth == 2999
    assert tree.predict(data.X)[:, -1].tolist() == data.y.tolist()


def test_unseen_values_follow_the_largest_branch_and_flag_only_their_rows():
    tree = grow(table([0, 1, 1], [0, 1, 1], categorical=[0]), Params())
    leaves, flagged = tree.route(np.array([[0], [-1], [1], [NAN]]))
    assert (leaves.tolist(), flagged.tolist()) == ([1, 2, 2, 2], [False, True, False, True])
