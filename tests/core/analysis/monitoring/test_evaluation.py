"""Figures against scikit-learn and SciPy, and findings by seeded simulation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as peer

from tests.simulated import FIRST_DAY, SEPTEMBER, Simulation, bureau_rows
from whytree.core import ScorecardClassifier, TreeClassifier, TreeRegressor
from whytree.core.analysis.monitoring.drift import DriftBaseline, FeatureBaseline
from whytree.core.analysis.monitoring.overlap import repeats_training
from whytree.core.analysis.monitoring.periods import periods_of
from whytree.core.analysis.monitoring.places import Place
from whytree.core.kit.feedback import InputError

FRAME, GOOD = bureau_rows(60_000)
COLUMN = {name: at for at, name in enumerate(FRAME)}
NOISE = np.random.default_rng(0).gamma(4, 1, len(GOOD))
MODELS = {
    "tree": (TreeClassifier(max_leaf_nodes=16, min_samples_leaf=150, favorable=1), GOOD),
    "scorecard": (ScorecardClassifier(favorable=1, tune={"max_splits": 20}, random_state=0), GOOD),
    "classes": (TreeClassifier(max_leaf_nodes=12, min_samples_leaf=150), GOOD + (FRAME.age > 55).to_numpy()),
    "regression": (TreeRegressor(max_leaf_nodes=12, min_samples_leaf=150), FRAME.age.to_numpy() / 5 + NOISE),
}
lending = pytest.mark.parametrize("simulation", ["tree", "scorecard"], indirect=True)


@pytest.fixture(scope="module", params=MODELS)
def simulation(request):
    estimator, y = MODELS[request.param]
    return Simulation.of(estimator, FRAME, y, 6000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_each_period_has_scikit_learns_figures(simulation, rng):
    X, y, days = simulation.year(rng, 4000)
    y[rng.random(len(y)) < 0.2] = np.nan
    figures, _ = simulation.evaluate(X, y, days)
    months, decider = pd.to_datetime(days, unit="D").strftime("%Y-%m"), simulation.decider
    for found, rows in [(figures.overall, months != ""), *((each, months == each.period) for each in figures.periods)]:
        known = rows & ~np.isnan(y)
        truth, values, predicted = y[known], decider.model.predict(X[known]), decider.predict(X[known])
        assert (found.count, found.outcome_count, found.cause) == (rows.sum(), known.sum(), None)
        if not decider.classes:
            expected = peer.root_mean_squared_error(truth, predicted), peer.r2_score(truth, predicted), truth.mean()
            assert (found.rmse, found.r2, found.actual) == pytest.approx(expected) and found.auc is None
            continue
        scores = values[:, 1] if decider.favorable else values
        area = peer.roc_auc_score(truth, scores, multi_class="ovr")
        assert (found.auc, found.gini) == pytest.approx((area, 2 * area - 1))
        assert found.brier == pytest.approx(peer.brier_score_loss(truth, scores))
        assert found.accuracy == pytest.approx(peer.accuracy_score(truth, predicted))
        if decider.favorable:
            assert found.ks == pytest.approx(stats.ks_2samp(scores[truth == 1], scores[truth == 0]).statistic)
            assert found.favorable_rate == pytest.approx(decider.predict(X[rows]).mean())
    assert len(figures.periods) == 12 and figures.overall.psi == figures.drift.leaves.psi


@lending
def test_calibration_is_scipys_exact_test_of_each_leaf_or_band(simulation, rng):
    X, y, days = simulation.year(rng, 3000)
    bands, model = simulation.evaluate(X, y, days)[0].calibration, simulation.decider.model
    segments, stated = model.apply(X), model.predict(X)[:, 1]
    for band in bands:
        if band.scores:
            rows = np.isin(model.scores(1)[segments], np.arange(band.scores[0], band.scores[1] + 1))
        else:
            rows = segments == band.leaf
        test = stats.binomtest(int(y[rows].sum()), rows.sum(), stated[rows].mean())
        assert (band.count, band.expected, band.actual) == pytest.approx((test.n, stated[rows].mean(), test.statistic))
        assert band.p_value == pytest.approx(test.pvalue)
        assert band.actual_interval == pytest.approx(tuple(test.proportion_ci(method="wilson")), abs=1e-4)
    surest = min(bands, key=lambda band: band.p_value)
    assert sum(band.count for band in bands) == 3000
    assert surest.adjusted_p_value == pytest.approx(min(1, surest.p_value * len(bands)))


@pytest.mark.slow
def test_a_stable_population_seldom_raises_a_finding(simulation, rng):
    alarms = 0
    for trial in range(40):
        X, y, days = simulation.year(rng, (1500, 8000)[trial % 2])
        if simulation.decider.favorable and trial % 4 > 1:
            y[simulation.decider.predict(X) == 0] = np.nan
        alarms += bool(simulation.evaluate(X, y, days)[1])
    assert alarms <= 2


@lending
@pytest.mark.parametrize("only_approved", [False, True])
def test_a_decay_in_a_feature_is_found_named_and_dated(simulation, rng, only_approved):
    for _ in range(4):
        X, y, days = simulation.year(rng, 12_000)
        y = simulation.decayed(rng, y, days, X[:, COLUMN["inquiries"]] >= 3, 0.4)
        y[only_approved & (simulation.decider.predict(X) == 0)] = np.nan
        first = simulation.evaluate(X, y, days)[1][0]
        assert (first.code, first.level, first.attribute) == ("calibration", "concern", "inquiries")
        assert first.title == "Where inquiries is from 3, outcomes are worse than the model states since 2025-09"


@pytest.mark.parametrize("simulation", ["tree", "regression"], indirect=True)
def test_a_decay_in_one_leaf_is_found_also_with_a_baseline_of_1_0_0(simulation, rng):
    old = DriftBaseline([FeatureBaseline(each.marks, each.counts) for each in simulation.baseline.features])
    X, y, days = simulation.year(rng, 8000)
    leaves = simulation.decider.model.apply(X)
    leaf = np.bincount(leaves, y).argmax()
    y = simulation.decayed(rng, y, days + 365, leaves == leaf, 0.3)
    figures, findings = replace(simulation, baseline=old).evaluate(X, y, days)
    (departure,) = figures.departures
    assert (departure.place.node, departure.first_period, departure.count) == (leaf, None, (leaves == leaf).sum())
    assert departure.actual == pytest.approx(y[leaves == leaf].mean()) and f"(leaf {leaf})" in findings[0].title


@lending
def test_a_fall_in_ranking_and_a_shift_in_applicants_are_dated(simulation, rng):
    X, y, days = simulation.year(rng, 12_000)
    late = days >= SEPTEMBER
    X[late, COLUMN["utilization"]] += 40
    y[late] = rng.permutation(y[late])
    findings = {each.code: each for each in simulation.evaluate(X, y, days)[1]}
    assert findings["ranking"].title == "The model ranks worse since 2025-09"
    assert findings["favorable_rate"].title == "Fewer applicants are approved since 2025-09"
    assert findings["drift"].points[0].startswith("utilization has shifted since 2025-09")
    undated = {each.code: each for each in simulation.evaluate(X[late], y[late], days[late] * np.nan)[1]}
    assert undated["ranking"].title == "The model ranks worse than on the test rows"


@lending
def test_few_outcomes_one_class_and_no_rows_give_nulls_with_the_cause(simulation, rng):
    X, y, _ = simulation.year(rng, 400)
    y[5:100], y[100:200], y[200:300] = np.nan, 1, np.nan
    figures, _ = simulation.evaluate(X, y, FIRST_DAY + np.repeat([0.0, 31, 90, 120], 100))
    assert [(each.cause, each.auc is None, each.brier is None, each.psi is None) for each in figures.periods] == [
        ("Only 5 outcomes are known, and a figure needs 20.", True, True, False),
        ("Every known outcome is “1”, so there is nothing to rank.", True, False, False),
        ("There are no rows.", True, True, True),
        ("No outcome is known.", True, True, False),
        (None, False, False, False),
    ]


def test_a_tree_of_thousands_of_leaves_is_calibrated_in_tenths(rng):
    simulation = Simulation.of(TreeRegressor(), FRAME, MODELS["regression"][1], 3000)
    figures, _ = simulation.evaluate(*simulation.year(rng, 2000))
    assert simulation.decider.model.n_leaves == 3000 and len(figures.calibration) == 10
    assert figures.calibration[0].actual > figures.calibration[0].expected  # what was learned by heart does not hold


@pytest.mark.parametrize(("every", "code"), [("month", "M"), ("quarter", "Q"), ("year", "Y")])
def test_periods_are_those_of_pandas(rng, every, code):
    days = np.append(rng.uniform(-800, 800, 300), np.nan)
    periods, expected = periods_of(days, every), pd.to_datetime(days[:-1], unit="D").to_period(code)
    assert periods.labels == [str(each).replace("Q", "-Q") for each in pd.period_range(expected.min(), expected.max())]
    assert [periods.labels[at].replace("-Q", "Q") for at in periods.positions[:-1]] == list(map(str, expected))
    assert sum(map(len, periods.members())) == 300
    with pytest.raises(InputError, match="limit is 600"):
        periods_of(np.array([0.0, 300_000]), every)


@lending
@pytest.mark.parametrize("form", ["a quarter of the good loans", "the odds"])
def test_a_change_in_the_whole_book_is_named_as_that(simulation, rng, form):
    for _ in range(4):
        X, y, days = simulation.year(rng, 8000)
        stated = simulation.decider.model.predict(X)[:, 1]
        share = 1 - 0.4 / (1 - 0.6 * stated) if form == "the odds" else 0.25
        departures = simulation.evaluate(X, simulation.decayed(rng, y, days, True, share), days)[0].departures
        assert [(each.place, each.first_period) for each in departures] == [(Place(), "2025-09")]


@lending
def test_a_segment_that_goes_beyond_the_books_change_is_named_after_it(simulation, rng):
    X, y, days = simulation.year(rng, 12_000)
    names = [column.name for column in simulation.decider.columns]
    share = np.where(X[:, names.index("inquiries")] == 0, 0.8, 0.25)
    book, segment = simulation.evaluate(X, simulation.decayed(rng, y, days, True, share), days)[0].departures
    assert (book.place, book.count, segment.place.feature) == (Place(), (days >= SEPTEMBER).sum(), "inquiries")


def test_equal_rows_are_taken_for_training_rows_only_beyond_chance(rng):
    wide, narrow = rng.integers(0, 50, (3000, 6)).astype(float), rng.integers(0, 5, (3000, 4)).astype(float)
    wide[::7, 0] = np.nan
    assert repeats_training(wide[1500:], wide[:2000]).tolist() == [True] * 500 + [False] * 1000
    assert not repeats_training(narrow[2000:], narrow[:2000]).any()
