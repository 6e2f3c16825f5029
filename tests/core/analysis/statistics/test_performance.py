"""Intervals, against DeLong's formula written out in full, a bootstrap, and how often they cover."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as peer

from whytree.core.analysis.statistics.performance import ClassTable, auc_change, error_estimates, rmse_change

ROWS = 1500


def classified(rng, rows=ROWS, n_classes=2):
    """Rows in 20 groups, whose stated probabilities are a little off the true ones."""
    fixed = np.random.default_rng(0)
    truth = special.softmax(fixed.normal(size=(20, n_classes)) + np.arange(n_classes), axis=1)
    value = special.softmax(np.log(truth) + fixed.normal(0, 0.4, truth.shape), axis=1)
    groups = rng.integers(0, 20, rows)
    y = (rng.random((rows, 1)) > truth[groups].cumsum(axis=1)).sum(axis=1)
    return groups, y, value, truth


def of_classes(rng, rows, n_classes, weighted):
    groups, y, value, _ = classified(rng, rows, n_classes)
    estimates = ClassTable.of(groups, y, value, rng.lognormal(0, 0.6, rows) if weighted else None).estimates()
    return {name: each for name, each in estimates.items() if each.value is not None}


def numbers(rng, rows=ROWS):
    x = rng.normal(size=rows)
    return 3 * x + rng.gamma(4, 1, rows), 2.5 * x + 4, 2.8 * x + 4.5


def of_numbers(rng, rows, weighted):
    y, before, after = numbers(rng, rows)
    return error_estimates(y, before, rng.lognormal(0, 0.6, rows) if weighted else None) | {
        "rmse_change": rmse_change(y, before, after)[2]
    }


def of_pairs(rng, rows, n_classes):
    groups, y, value, truth = classified(rng, rows, n_classes)
    return {"auc_change": auc_change(y, (groups, value), (groups, truth))[2]}


@pytest.mark.parametrize(
    ("measure", "options"),
    [
        (of_classes, (2, False)),
        (of_classes, (2, True)),
        (of_classes, (4, False)),
        (of_numbers, (False,)),
        (of_numbers, (True,)),
        (of_pairs, (2,)),
        (of_pairs, (3,)),
    ],
)
def test_intervals_cover_the_true_figure_95_times_in_100(measure, options):
    rng = np.random.default_rng(1)
    truth, samples = measure(rng, 400_000, *options), [measure(rng, 600, *options) for _ in range(600)]
    for name, (true, _) in truth.items():
        covered = np.mean([each[name].interval[0] <= true <= each[name].interval[1] for each in samples])
        assert 0.92 <= covered <= 0.98, (name, covered)


def test_the_auc_and_its_paired_change_have_delongs_variance():
    groups, y, value, truth = classified(np.random.default_rng(2), 500)
    scores = [each[groups, 1] for each in (value, truth)]
    wins = np.array([np.sign(score[y == 1, None] - score[y == 0]) / 2 + 0.5 for score in scores])
    covariance = np.cov(wins.mean(axis=2)) / (y == 1).sum() + np.cov(wins.mean(axis=1)) / (y == 0).sum()
    before, after, change = auc_change(y, (groups, value), (groups, truth))
    assert [before.value, after.value] == pytest.approx([peer.roc_auc_score(y, score) for score in scores])
    assert [before.variance, after.variance] == pytest.approx(np.diag(covariance), rel=0.02)
    assert change.value == pytest.approx(after.value - before.value)
    assert change.variance == pytest.approx(np.array([1, -1]) @ covariance @ [1, -1])
    assert auc_change(y, (groups, value), (groups, value))[2] == (0, (0, 0))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_intervals_for_classes_agree_with_a_bootstrap(n_classes):
    groups, y, value, _ = classified(np.random.default_rng(3), n_classes=n_classes)
    shares, truth = value[groups], np.eye(n_classes)[y]

    def figures(rows):
        ranks, own = stats.rankdata(shares[rows], axis=0), truth[rows]
        positives = own.sum(axis=0)
        areas = ((ranks * own).sum(axis=0) / positives - (positives + 1) / 2) / (len(rows) - positives)
        squared = ((shares[rows] - own) ** 2).sum(axis=1).mean() / (2 if n_classes == 2 else 1)
        return areas.mean(), squared, -np.log(shares[rows, y[rows]]).mean()

    resampled = stats.bootstrap((np.arange(ROWS),), figures, n_resamples=600, method="percentile", rng=0)
    found = ClassTable.of(groups, y, value).estimates()
    ours = np.array([found[name].interval for name in ("auc", "brier", "log_loss")])
    theirs = np.transpose(resampled.confidence_interval)
    assert (np.abs(ours - theirs) < 0.12 * np.diff(theirs)).all()


def test_errors_equal_scikit_learns_and_their_intervals_a_bootstraps():
    y, predicted, _ = numbers(np.random.default_rng(4))
    scores = {"rmse": peer.root_mean_squared_error, "mae": peer.mean_absolute_error, "r2": peer.r2_score}
    picks = np.random.default_rng(0).integers(0, ROWS, (1000, ROWS)).T
    for name, (value, interval) in error_estimates(y, predicted).items():
        low, high = np.quantile(scores[name](y[picks], predicted[picks], multioutput="raw_values"), [0.025, 0.975])
        assert value == pytest.approx(scores[name](y, predicted))
        assert interval == pytest.approx((low, high), abs=0.12 * (high - low))


@pytest.mark.parametrize("scale", [1e-200, 1e300])
def test_intervals_survive_extreme_magnitudes(scale):
    y, predicted, _ = numbers(np.random.default_rng(5))
    plain, extreme = error_estimates(y, predicted), error_estimates(y * scale, predicted * scale)
    assert np.divide(extreme["rmse"].interval, scale) == pytest.approx(plain["rmse"].interval)
    assert extreme["r2"].interval == pytest.approx(plain["r2"].interval)
