import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_validate

from tests.core.samples import loans, numbers
from whytree.core import TreeClassifier, TreeRegressor
from whytree.core.learn.inputs.holdout import folds, holdout

GRIDS = [
    {"max_depth": [1, 3, None], "max_leaf_nodes": [3, 10, None], "ccp_alpha": [0.0, 0.004]},
    {"max_leaf_nodes": [2, 5, 20], "min_samples_leaf": [3, 0.05]},
    {"max_leaf_nodes": [3, 6, 12], "categorical_split": ["multiway", "one_vs_rest"]},
    {"max_depth": [2, 4], "max_features": [2], "class_weight": [None, "balanced"]},
    {"max_depth": [2, 6], "prune": ["reduced_error", "cost_complexity"]},
]


def assert_equals_refits(tuned, X, y, n_classes, scoring):
    codes = np.unique(y, return_inverse=True)[1]
    splits = [(np.flatnonzero(~fold), np.flatnonzero(fold)) for fold in folds(codes, n_classes, 3, 0)]
    sign = 1 if tuned.selection_.higher_is_better else -1
    plain = type(tuned)(**tuned.get_params() | {"tune": None})
    for each in tuned.selection_.candidates:
        refits = cross_validate(
            plain.set_params(**each.params), X, y, cv=splits, scoring=scoring, return_train_score=True
        )
        expected = [sign * refits[side].mean() for side in ("train_score", "test_score")]
        assert [each.train_score, each.validation_score] == pytest.approx(expected), each.params
    [chosen] = [each for each in tuned.selection_.candidates if each.chosen]
    assert sign * chosen.validation_score == max(sign * each.validation_score for each in tuned.selection_.candidates)
    assert np.array_equal(tuned.apply(X), plain.set_params(**chosen.params).fit(X, y).apply(X))


@pytest.mark.parametrize("monotonic", [None, {"income": "increasing"}], ids=["free", "monotonic"])
@pytest.mark.parametrize("grid", GRIDS, ids=lambda grid: " ".join(grid))
def test_every_candidate_scores_as_its_own_refits_do(grid, monotonic):
    frame, y, _ = loans(450)
    tuned = TreeClassifier(monotonic=monotonic, tune={"grid": grid, "folds": 3}).fit(frame, y)
    assert_equals_refits(tuned, frame, y, 2, "roc_auc")


@pytest.mark.parametrize(
    ("metric", "scoring"), [("log_loss", "neg_log_loss"), ("balanced_accuracy",) * 2, ("accuracy",) * 2]
)
def test_metrics_of_three_classes(metric, scoring):
    X, y = numbers()
    y = np.digitize(y, [-1, 0])
    tuned = TreeClassifier(tune={"grid": {"max_depth": [1, 3, 5]}, "folds": 3, "metric": metric}).fit(X, y)
    assert_equals_refits(tuned, X, y, 3, scoring)


def test_every_regression_criterion_can_be_tuned():
    X, y = numbers()
    grid = {"criterion": ["squared_error", "absolute_error", "r2"], "max_depth": [1, 3]}
    tuned = TreeRegressor(tune={"grid": grid, "folds": 3}).fit(X, y)
    assert_equals_refits(tuned, X, y, 0, "neg_root_mean_squared_error")


def test_rows_are_set_aside_in_proportion_and_no_class_is_emptied():
    y = np.repeat([0, 1, 2], [900, 99, 1])
    assert np.bincount(y[holdout(y, 3, 0.2, 5)], minlength=3).tolist() == [180, 20, 0]
    parts = folds(y, 3, 5, 5)
    assert (np.sum(parts, axis=0) == 1).all()
    assert {int((y[part] == 1).sum()) for part in parts} == {19, 20}


def test_the_validation_curve_shows_adult_overfitting(public_data):
    frame = pd.read_csv(public_data("adult.csv"), na_values="?").sample(frac=0.8, random_state=0)
    tune = {"grid": {"max_depth": [1, 8, None]}, "metric": "accuracy"}
    stump, middle, full = (
        TreeClassifier(tune=tune).fit(frame.drop(columns="income"), frame.income).selection_.candidates
    )
    assert full.train_score > 0.999 and 0.8 < full.validation_score < 0.83
    assert middle.chosen and middle.validation_score > 0.85
    assert stump.train_score < 0.8
