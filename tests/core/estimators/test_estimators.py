import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from tests.core.samples import loans, numbers
from whytree.core import TreeClassifier, TreeRegressor


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [TreeClassifier(), TreeRegressor()], ids=repr)
def test_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 50
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


def test_importing_compiles_nothing_and_fitting_loads_no_peer(tmp_path):
    program = """
import gc, sys
from numba.core.registry import CPUDispatcher
from whytree.core import TreeClassifier
kernels = [each for each in gc.get_objects() if type(each) is CPUDispatcher]
assert kernels and not any(each.signatures for each in kernels)
assert TreeClassifier().fit([[1.0, "a"], [2.0, "b"]], ["no", "yes"]).predict([[3.0, "b"]]) == ["yes"]
assert not {"sklearn", "pandas", "lightgbm", "whytree.service"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path, env=os.environ)


def test_scores_as_scikit_learns_tree_does_in_its_model_selection():
    X, y = numbers()
    ours, theirs = (
        make_pipeline(StandardScaler(), tree(min_samples_leaf=20)) for tree in (TreeRegressor, DecisionTreeRegressor)
    )
    assert cross_val_score(ours, X, y) == pytest.approx(cross_val_score(theirs, X, y))
    ours, theirs = (GridSearchCV(each[-1], {"max_depth": [1, 3, 6]}).fit(X, y) for each in (ours, theirs))
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"])


def test_a_frame_with_text_and_missing_cells_goes_through_a_grid_search():
    frame, y, _ = loans()
    search = GridSearchCV(TreeClassifier(), {"max_depth": [4, None]}, scoring="roc_auc").fit(frame, y)
    assert search.best_params_ == {"max_depth": 4}
    assert search.best_estimator_.feature_names_in_.tolist() == list(frame)


def test_a_frames_columns_are_found_by_name_whatever_their_types():
    frame, y, _ = loans(500)
    tree = TreeClassifier(max_depth=5).fit(frame, y)
    expected = tree.predict_proba(frame)
    retyped = frame.astype({"grade": "category", "debt": "Float64", "years": "Int64"})
    for same in (frame[frame.columns[::-1]].assign(extra=1), retyped, frame.to_numpy()):
        assert np.array_equal(tree.predict_proba(same), expected)
    assert np.array_equal(TreeClassifier(max_depth=5).fit(retyped, y).predict_proba(frame), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(tree)).predict_proba(frame), expected)
    with pytest.raises(ValueError, match="no column 'debt'"):
        tree.predict(frame.drop(columns="debt"))


def test_dates_are_ordered_and_coded_categories_are_not():
    days = pd.DataFrame({"day": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-03-01", None])})
    assert TreeClassifier(max_depth=1).fit(days, [0, 0, 1, 1]).predict(days).tolist() == [0, 0, 1, 1]
    codes, y = np.array([[1], [2], [3], [4]]), [1, 0, 1, 0]
    assert TreeClassifier(max_depth=1, categorical_features=[0]).fit(codes, y).score(codes, y) == 1
    assert TreeClassifier(max_depth=1).fit(codes, y).score(codes, y) == 0.75


@pytest.mark.parametrize("codes", [[3, 0, 7], [2, np.nan, 5], [0.5, 0.25, np.nan], [-2, 1e9, 4], [1, 1.5, 2]], ids=str)
def test_coded_categories_are_the_same_in_an_array_as_in_a_frame(codes):
    X = np.array(codes * 2)[:, None]
    array, frame = (TreeClassifier(categorical_features=[0]).fit(rows, list("abcabc")) for rows in (X, pd.DataFrame(X)))
    assert array.decider_.columns == frame.decider_.columns
    assert array.predict(X).tolist() == frame.predict(X).tolist() == list("abcabc")


@pytest.mark.parametrize("y", [[7, 3, 7], [-1, 1, -1], [True, False, True], ["b", "a", "b"], [2.0, 1.0, 2.0]])
def test_labels_keep_their_type(y):
    X = [[0], [1], [2]]
    predicted = TreeClassifier().fit(X, y).predict(X)
    assert predicted.tolist() == y and predicted.dtype == np.array(y).dtype


def test_decision_path_and_node_splits_describe_the_fitted_tree():
    X, y = numbers()
    ours, theirs = TreeRegressor(max_depth=3).fit(X, y), DecisionTreeRegressor(max_depth=3).fit(X, y)
    assert sorted(ours.decision_path(X).sum(axis=0)) == sorted(theirs.tree_.n_node_samples)
    best = max(ours.node_splits(X, y), key=lambda split: split.gain)
    assert best.threshold == pytest.approx(theirs.tree_.threshold[0])
    assert max(split.gain for split in ours.node_splits(X, y, feature=0)) == pytest.approx(best.gain)


def test_exports_name_the_columns_and_labels():
    frame = pd.DataFrame({"income": [10, 20, 30, 40]})
    tree = TreeClassifier().fit(frame, ["risky", "risky", "safe", "safe"])
    for format in ("text", "dot", "svg", "sql"):
        assert all(word in tree.export(format) for word in ("income", "25", "risky", "safe"))
    with pytest.raises(ValueError, match="format must be one of"):
        tree.export("png")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tune": "fast"}, "tune must be"),
        ({"tune": {"folds": 2.5}}, "folds must be"),
        ({"tune": {"max_leaves": "8"}}, "max_leaves must be"),
        ({"tune": {"grid": [1, 2]}}, "The grid"),
        ({"tune": "auto", "max_depth": 3}, "tune needs a grid"),
        ({"costs": [1, 5]}, "costs must"),
        ({"costs": {"repaid": "1", "default": 5}}, "finite number"),
        ({"favorable": "repaid", "cutoff": "high"}, "between 0 and 1"),
        ({"monotonic": {"debt": "down"}}, "increasing, decreasing or none"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_mistyped_option_is_a_value_error(options, words):
    with pytest.raises(ValueError, match=words):
        TreeClassifier(**options).fit(*loans(200)[:2])


@pytest.mark.parametrize("tune", [None, "auto", {"grid": {"max_depth": [1, 2]}}], ids=str)
@pytest.mark.parametrize("weight", [-1.0, np.nan, np.inf])
def test_a_bad_weight_is_refused_beside_a_zero_one(tune, weight):
    frame, y, _ = loans(200)
    with pytest.raises(ValueError, match="finite and not negative"):
        TreeClassifier(tune=tune).fit(frame, y, [weight, 0, *[1] * 198])


def test_infinity_is_refused_in_any_block_of_a_large_matrix():
    X = np.zeros((600_000, 2))
    X[-1, 1] = -np.inf
    for matrix in (X, np.asfortranarray(X)):
        with pytest.raises(ValueError, match="'x1' holds infinity"):
            TreeRegressor().fit(matrix, X[:, 0])
        for criterion in ("squared_error", "r2"):
            fitted = TreeRegressor(criterion=criterion, max_depth=1).fit(*numbers(features=3))
            with pytest.raises(ValueError, match="'x2' holds infinity"):
                fitted.predict(np.asarray(matrix[:, [0, 0, 1]], order="F" if matrix.flags.f_contiguous else "C"))


def test_a_matrix_of_many_blocks_is_predicted_as_scikit_learn_predicts_it():
    X, y = numbers(200_000)
    theirs = DecisionTreeRegressor(min_samples_leaf=5).fit(X[:3000], y[:3000])
    ours = TreeRegressor.from_sklearn(theirs)
    for matrix in (X, np.asfortranarray(X), np.repeat(X, 2, axis=0)[::2]):
        assert np.array_equal(ours.predict(matrix), theirs.predict(X))


def test_a_cost_finds_its_class_whatever_the_type_of_number():
    tree = TreeClassifier(costs={0: 1, 1: 4}).fit([[1], [1], [1]], [0.0, 0.0, 1.0])
    assert tree.predict([[1]]).tolist() == [1.0]


@pytest.mark.parametrize(("label", "words"), [(np.nan, "missing values"), (1, "mixes text and numbers")])
def test_a_list_of_text_labels_makes_no_text_of_others(label, words):
    with pytest.raises(ValueError, match=words):
        TreeClassifier().fit([[1], [2], [3]], ["safe", label, "risky"])


def test_dates_and_numbers_do_not_stand_for_each_other():
    dates, counts = pd.DataFrame({"t": pd.date_range("2024", periods=2)}), pd.DataFrame({"t": [20240101, 20240102]})
    for fitted, asked in ((dates, counts), (counts, dates)):
        tree = TreeClassifier().fit(fitted, [0, 1])
        with pytest.raises(ValueError, match="in training, and now holds"):
            tree.predict(asked)
        assert len(tree.predict(pd.DataFrame({"t": [np.nan]}))) == 1


@pytest.mark.filterwarnings("error")
def test_a_time_with_a_zone_is_utc():
    utc = pd.DataFrame({"t": pd.date_range("2024", periods=4, freq="h")})
    zoned = utc.assign(t=utc.t.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    assert TreeClassifier().fit(zoned, [0, 0, 1, 1]).predict(utc).tolist() == [0, 0, 1, 1]


def test_a_period_is_the_date_on_which_it_starts():
    months = pd.DataFrame({"t": pd.period_range("2024-01", periods=4, freq="M")})
    days = pd.DataFrame({"t": pd.date_range("2024-01", periods=4, freq="MS")})
    assert TreeClassifier().fit(months, [0, 0, 1, 1]).export() == TreeClassifier().fit(days, [0, 0, 1, 1]).export()


def test_an_empty_category_is_missing():
    empty, absent = (TreeClassifier().fit(pd.DataFrame({"a": [gap, "x"]}), [0, 1]) for gap in ("", None))
    assert empty.export() == absent.export()


def test_columns_named_partly_by_numbers_are_not_taken_by_position():
    with pytest.raises(ValueError, match="column names are text"):
        TreeClassifier().fit(pd.DataFrame({"a": [1, 2], 0: [3, 4]}), [0, 1])


@pytest.mark.parametrize("depths", [range(1, 3), np.arange(1, 3)], ids=["range", "array"])
def test_scikit_learns_habits_carry_over(depths):
    frame, y, _ = loans(200)
    tree = TreeClassifier(tune={"grid": {"max_depth": depths}}).fit(frame, y)
    assert [candidate.params for candidate in tree.selection_.candidates] == [{"max_depth": 1}, {"max_depth": 2}]
    assert tree.cost_complexity_pruning_path(frame, y)["ccp_alphas"][0] == 0


def test_the_rate_reached_is_not_rounded_past_the_one_asked():
    X, y = np.repeat(np.arange(3), [1, 2, 7])[:, None], [1, 1, 0, *[0] * 7]
    assert TreeClassifier(favorable=1, approval_rate=0.3).fit(X, y).favorable_rate_ == 0.3


@pytest.mark.parametrize("n_jobs", [-1, -2, -1000])
def test_a_negative_n_jobs_counts_back_from_every_core(n_jobs):
    X, y = numbers()
    assert TreeRegressor(n_jobs=n_jobs).fit(X, y).export() == TreeRegressor(n_jobs=1).fit(X, y).export()


def test_weights_are_routed_as_to_a_scikit_learn_tree():
    X, y = numbers()
    weights = {"sample_weight": np.random.default_rng(0).random(len(y))}

    def scores(tree):
        with pytest.raises(UnsetMetadataPassedError):
            cross_val_score(tree, X, y, params=weights)
        return cross_val_score(
            tree.set_fit_request(sample_weight=True).set_score_request(sample_weight=True), X, y, params=weights
        )

    with sklearn.config_context(enable_metadata_routing=True):
        assert scores(TreeRegressor(max_depth=2)) == pytest.approx(scores(DecisionTreeRegressor(max_depth=2)))
