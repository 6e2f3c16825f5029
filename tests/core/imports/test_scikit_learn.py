"""from_sklearn, against the tree that it was given."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

from whytree.core import TreeClassifier, TreeRegressor
from whytree.core.analysis.explain.explainer import Explainer


def sample(missing=0.0, rows=600):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4)) * [1, 1e-6, 1e7, 3]
    X[:, 3] = X[:, 3].round()
    y = X[:, 0] + X[:, 2] / 1e7 + rng.normal(size=rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def beside_thresholds(fitted, X):
    """For each split, a row that reaches it, with doubles on both sides of every place where rounding could matter."""
    tree, reaches, rows = fitted.tree_, fitted.decision_path(X).tocsc(), []
    for node in np.flatnonzero((tree.children_left >= 0) & np.isfinite(tree.threshold)):
        single = np.float32(tree.threshold[node])
        others = [float(np.nextafter(single, np.float32(side))) for side in (-np.inf, np.inf)]
        marks = [tree.threshold[node], float(single), *others, *((float(single) + other) / 2 for other in others)]
        for value in [np.nan, *(math.nextafter(mark, side) for mark in marks for side in (-np.inf, mark, np.inf))]:
            rows.append(X[reaches[:, [node]].indices[0]].copy())
            rows[-1][tree.feature[node]] = value
    return np.vstack([X, *rows])


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize(
    "tree",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(max_leaf_nodes=40, class_weight="balanced", criterion="log_loss"),
        DecisionTreeClassifier(min_samples_leaf=2),  # so that some leaves are ties
        ExtraTreeClassifier(max_depth=8),
    ],
)
@pytest.mark.parametrize("labels", [("bad", "good"), (False, True), (3, 1, 2)])
def test_a_classifier_decides_as_scikit_learn_does(tree, labels, missing):
    X, y = sample(missing)
    fitted = tree.set_params(random_state=0).fit(X, np.array(labels)[np.digitize(y, [0, 1][: len(labels) - 1])])
    rows = beside_thresholds(fitted, X)
    for favorable in (None, *labels):
        ours = TreeClassifier.from_sklearn(fitted, favorable=favorable)
        np.testing.assert_array_equal(ours.predict(rows), fitted.predict(rows), strict=True)
        np.testing.assert_array_equal(ours.predict_proba(rows), fitted.predict_proba(rows))
    np.testing.assert_allclose(ours.feature_importances_, fitted.feature_importances_, atol=1e-12)


@pytest.mark.parametrize(("criterion", "missing"), [("squared_error", 0.2), ("absolute_error", 0), ("poisson", 0)])
def test_a_regressor_predicts_as_scikit_learn_does(criterion, missing):
    X, y = sample(missing)
    fitted = DecisionTreeRegressor(criterion=criterion, max_depth=7, random_state=0).fit(X, np.abs(y))
    rows = beside_thresholds(fitted, X)
    np.testing.assert_array_equal(TreeRegressor.from_sklearn(fitted).predict(rows), fitted.predict(rows))


def test_a_frames_names_are_kept():
    frame = pd.DataFrame({"age": [1, 1, 1, 1], "income": [0.1, 0.2, 0.4, 0.5]})
    ours = TreeClassifier.from_sklearn(DecisionTreeClassifier().fit(frame, list("aabb")))
    assert ours.predict(frame[["income", "age"]]).tolist() == list("aabb")
    assert ours.feature_names_in_.tolist() == ["age", "income"]


def test_a_threshold_is_worded_in_the_precision_in_which_it_is_compared():
    X, y = sample()
    X = X.round(1)
    fitted = DecisionTreeRegressor(max_depth=6, random_state=0).fit(X, y)
    explainer, signs = Explainer(TreeRegressor.from_sklearn(fitted).decider_), set()
    comparisons = {
        "at most": np.less_equal,
        "less than": np.less,
        "more than": np.greater,
        "at least": np.greater_equal,
    }
    for row in beside_thresholds(fitted, X)[::3]:
        for step in explainer.decide(row.tolist()).path if not np.isnan(row).any() else ():
            sign, _, bound = step.text.partition(" is ")[2].replace(",", "").rpartition(" ")
            assert comparisons[sign](np.float32(step.value), np.float32(bound))
            assert len(bound.strip("-0.").replace(".", "")) <= 9
            signs.add(sign)
    assert signs == comparisons.keys()


def test_anything_but_one_fitted_tree_is_refused_with_what_to_do():
    X, y = sample(rows=40)
    tree = DecisionTreeClassifier()
    for given, cause in [
        (DecisionTreeClassifier(), "fitted"),
        (RandomForestClassifier(2).fit(X, y > 0), "RandomForestClassifier is not one"),
        (make_pipeline(tree).fit(X, y > 0), "transformations"),
        (GridSearchCV(tree, {"max_depth": [1]}, cv=2).fit(X, y > 0), "best_estimator_"),
        (DecisionTreeRegressor().fit(X, y), "use TreeRegressor"),
        (DecisionTreeClassifier().fit(X, np.column_stack([y > 0, y > 1])), "2 targets"),
    ]:
        with pytest.raises(ValueError, match=cause):
            TreeClassifier.from_sklearn(given)
    with pytest.raises(ValueError, match="maybe"):
        TreeClassifier.from_sklearn(tree, favorable="maybe")
