import numpy as np
import pytest
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve

from tests.core.samples import numbers
from whytree.core import TreeClassifier, TreeRegressor
from whytree.core.analysis.statistics.metrics import evaluate, mae, r2, rmse

X, TARGET = numbers(900)
TRAIN, TEST = slice(600), slice(600, None)
weights = pytest.mark.parametrize("weight", [None, np.random.default_rng(1).random(300)], ids=["plain", "weighted"])


@weights
@pytest.mark.parametrize("edges", [[0], [-1, 0, 1]], ids=["two classes", "four"])
def test_class_metrics_equal_scikit_learns(edges, weight):
    y = np.digitize(TARGET, edges)
    tree = TreeClassifier(max_depth=5).fit(X[TRAIN], y[TRAIN])
    truth, predicted, shares = y[TEST], tree.predict(X[TEST]), tree.predict_proba(X[TEST])
    scores = shares[:, 1] if len(edges) == 1 else shares
    found, given = evaluate(tree.decider_, X[TEST], truth, weight), {"sample_weight": weight}
    assert found.accuracy == pytest.approx(peer.accuracy_score(truth, predicted, **given))
    assert found.auc == pytest.approx(peer.roc_auc_score(truth, scores, multi_class="ovr", **given))
    assert found.log_loss == pytest.approx(peer.log_loss(truth, shares, **given))
    assert found.brier == pytest.approx(peer.brier_score_loss(truth, scores, **given))
    assert found.confusion_matrix == peer.confusion_matrix(truth, predicted).tolist()


@pytest.mark.parametrize("favorable", [0, 1])
def test_curves_are_of_the_favorable_class(favorable):
    y = (TARGET > 0).astype(int)
    tree = TreeClassifier(min_samples_leaf=37, favorable=favorable, cutoff=0.7).fit(X[TRAIN], y[TRAIN])
    truth, score = y[TEST] == favorable, tree.predict_proba(X[TEST])[:, favorable]
    found = evaluate(tree.decider_, X[TEST], y[TEST])
    false, true, _ = peer.roc_curve(truth, score, drop_intermediate=False)
    assert [point.false_positive_rate for point in found.roc] == pytest.approx(false)
    assert [point.true_positive_rate for point in found.roc] == pytest.approx(true)
    assert found.ks == pytest.approx((true - false).max())
    assert found.favorable_rate == pytest.approx((score >= 0.7).mean())
    observed, predicted = calibration_curve(truth, score, n_bins=10)
    assert [band.observed for band in found.calibration] == pytest.approx(observed)
    assert [band.predicted for band in found.calibration] == pytest.approx(predicted)


@weights
def test_regression_metrics_equal_scikit_learns(weight):
    tree = TreeRegressor(max_depth=4).fit(X[TRAIN], TARGET[TRAIN])
    found = evaluate(tree.decider_, X[TEST], TARGET[TEST], weight)
    expected = [
        score(TARGET[TEST], tree.predict(X[TEST]), sample_weight=weight)
        for score in (peer.root_mean_squared_error, peer.mean_absolute_error, peer.r2_score)
    ]
    assert [found.rmse, found.mae, found.r2] == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_errors_survive_extreme_magnitudes(scale):
    y, predicted = np.array([0.0, 4.0]) * scale, np.array([1.0, 3.0]) * scale
    assert [rmse(y, predicted) / scale, mae(y, predicted) / scale, r2(y, predicted)] == pytest.approx([1, 1, 0.75])


def test_undefined_figures_are_none():
    tree = TreeClassifier(max_depth=2).fit(X, TARGET > 0)
    found = evaluate(tree.decider_, X[:9], np.ones(9, int))
    assert (found.auc, found.ks, found.roc) == (None, None, None)
    assert r2(np.ones(3), np.arange(3.0)) is None
