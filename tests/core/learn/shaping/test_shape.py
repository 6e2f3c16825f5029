from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.core.bureau import amounts, any_rows, as_data, grown
from tests.synthetic import bureau_file
from whytree.core.learn.selection.fit import Tune, fit_model
from whytree.core.learn.shaping.thresholds import roundest
from whytree.core.models.routing import CODE, THRESHOLD

SEEDS = range(2)


def assert_monotone(model, signs, X):
    for feature in np.flatnonzero(signs):
        ladder = amounts(model, feature)
        rows = np.repeat(X, len(ladder), axis=0)
        rows[:, feature] = np.tile(ladder, len(X))
        assert (signs[feature] * np.diff(model.predict(rows)[:, 1].reshape(len(X), -1)) >= 0).all()


def surprising_leaves(tree):
    tests = (stats.binomtest(tree.counts[leaf, 1], tree.samples[leaf], tree.value[leaf, 1]) for leaf in tree.leaves)
    return sum(test.pvalue < 0.01 for test in tests)


@pytest.mark.parametrize("seed", SEEDS)
def test_learned_directions_hold_for_any_input(seed):
    data, fit, *_ = grown(seed)
    assert np.count_nonzero(np.array(fit.directions)[fit.model.used_features]) >= 4
    assert_monotone(fit.model, fit.directions, np.vstack([data.X, any_rows(fit.model, 5000)]))


@pytest.mark.parametrize("seed", SEEDS)
def test_leaves_agree_with_their_own_rows_and_with_new_ones(seed):
    model, fresh = grown(seed).fit.model, bureau_file(20_000, seed + 100)
    assert surprising_leaves(model.tree) <= 1
    fresh = as_data(fresh)
    stated = model.predict(fresh.X)[:, 1]
    assert np.abs(np.bincount((stated * 10).astype(int), stated - fresh.y)).sum() / fresh.n_rows < 0.04


def test_leaves_stay_calibrated_under_directions_that_the_data_contradict():
    frame = bureau_file(3000)
    signs = tuple({"utilization": 1, "open_accounts": -1, "inquiries": 1}.get(name, 0) for name in frame.columns[:-1])
    fit = fit_model(as_data(frame, monotonic=signs), None, Tune(folds=2))
    assert [learned for learned, given in zip(fit.directions, signs, strict=True) if given] == [1, 1, -1]
    assert_monotone(fit.model, fit.directions, any_rows(fit.model, 5000))
    assert surprising_leaves(fit.model.tree) <= 1


@pytest.mark.parametrize(("seed", "leaves"), [(0, None), (1, None), (0, 40)])
def test_no_code_of_a_training_row_meets_a_threshold(seed, leaves):
    data, fit, *_ = grown(seed, leaves)
    tree = fit.model.tree
    assert (tree.kind == CODE).any()
    reached = tree.apply(data.X)
    for feature, column in enumerate(data.columns):
        compared = tree.under((tree.kind == THRESHOLD) & (tree.feature == feature))[reached]
        assert not np.isin(data.X[compared, feature], column.codes).any()
    assert (np.bincount(reached)[tree.leaves] == tree.samples[tree.leaves]).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_sibling_leaves_differ(seed):
    tree = grown(seed).fit.model.tree
    for node in np.flatnonzero(~tree.is_leaf):
        children = list(tree.children(node))
        assert not tree.is_leaf[children].all() or np.ptp(tree.value[children, 1]) > 0.001


@pytest.mark.parametrize(
    ("low", "high", "chosen"),
    [(74_984, 75_010, 75_000), (0.9999999, 1.02, 1), (2, 3, 2), (-3, 4, 0), (0.31, 0.38, 0.35), (-76, -74, -75)],
)
def test_the_roundest_number_between_two_values(low, high, chosen):
    assert roundest(low, high) == chosen


def test_no_number_of_fewer_digits_lies_between_the_values():
    def digits(number):
        return len(Decimal(repr(number)).normalize().as_tuple().digits)

    for low, width in np.random.default_rng(0).integers(1, [5000, 300], (300, 2)).tolist():
        chosen = roundest(low, low + width)
        assert low <= chosen < low + width
        assert digits(chosen) == min(map(digits, range(low, low + width)))


def test_a_lenders_round_limit_is_found_as_it_was_written():
    rng = np.random.default_rng(0)
    income = rng.uniform(20_000, 130_000, 2000).round(2)
    frame = pd.DataFrame({"income": income, "status": np.where(income > 75_000, "good", "bad")})
    assert list(fit_model(as_data(frame), None, Tune(folds=2)).model.tree.thresholds(0)) == [75_000]
