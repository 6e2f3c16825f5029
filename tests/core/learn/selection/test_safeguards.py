"""The safeguards hold for every applicant that a model can tell apart, on a synthetic file that tempts it."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.core.bureau import as_data
from whytree.core import ScorecardClassifier, TreeClassifier, TreeRegressor
from whytree.core.analysis.fairness.groups import group_rows
from whytree.core.kit.feedback import InputError, no_progress
from whytree.core.learn.alternatives.inputs import GroupedData, SearchLimits
from whytree.core.learn.alternatives.search import search
from whytree.core.learn.inputs.orders import with_orders
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.selection.cutoffs import decide, favorable_rate
from whytree.core.learn.selection.fit import Tune, fit_model, refit
from whytree.core.policy.document import fingerprint, from_document, to_document
from whytree.core.schema.expectations import expected_sign

TENURES = ["< 1 year", "2 years", "5 years", "8 years", "10+ years"]
FAMILIES = ["tree", "scorecard"]


def tempting(seed, rows=3000):
    """Those with no income, those who leave a box empty and the young do best, and two columns zigzag."""
    rng = np.random.default_rng(seed)
    pay = np.where(rng.random(rows) < 0.04, 0.0, rng.lognormal(8, 0.5, rows).round())
    late = rng.poisson(0.7, rows).astype(float)
    age = rng.integers(20, 85, rows).astype(float)
    area = rng.random(rows).round(2)
    tenure = rng.choice([*TENURES, "retired"], rows)
    job = rng.choice(["office", "sales", "trades"], rows, p=[0.2, 0.2, 0.6])
    silent = rng.random((2, rows)) < 0.12
    log_odds = np.where(pay == 0, 2.5, 1.6 * (np.log(pay + 1) - 8)) - 0.8 * late * ~silent[0] - 0.03 * (age - 50)
    log_odds += 0.9 * np.sin(5 * np.pi * area) + 0.8 * np.isin(tenure, ["2 years", "10+ years"]) + 1.5 * silent.sum(0)
    log_odds += (job == "office") * 1.0 - (job == "sales") * 1.0
    late[rng.random(rows) < 0.006] = 999  # a code too rare for a leaf
    late[silent[0]] = np.nan
    status = np.where(rng.random(rows) < expit(log_odds + 0.5), "good", "bad")
    columns = {"pay": pay, "late": late, "age": age, "area": area, "tenure": tenure, "job": job, "status": status}
    data = as_data(pd.DataFrame(columns))
    data.X[silent[1], 5] = np.nan
    if seed % 2:  # the favorable label may be either class
        data = replace(data, y=1 - data.y, classes=("good", "worse"), favorable=0)
    return with_orders(data)


@cache
def trained(family, seed, safeguards=None):
    data = tempting(seed)
    size = {"max_leaves": 24} if family == "tree" else {"max_splits": 20}
    return data, fit_model(data, None, Tune(folds=2, safeguards=safeguards, **size), family=family, seed=seed)


def typical(data, feature):
    present = data.X[~np.isnan(data.X[:, feature]), feature]
    column = data.columns[feature]
    if column.categories:
        return np.bincount(present[np.isin(present, ascending(data, None, feature))].astype(int)).argmax()
    return np.quantile(present[~np.isin(present, column.codes)], 0.5, method="lower")


def ascending(data, model, feature):
    column = data.columns[feature]
    if column.categories:
        return [column.positions[name] for name in (TENURES if column.name == "tenure" else column.categories)]
    cuts = model.thresholds(feature)
    return [*cuts, max(cuts, default=0) + 0.001]


def along(data, model, feature, values):
    """The favorable chance at each of `values`, as the last axis, for every combination of the other features."""
    cells = []
    for at, column in enumerate(data.columns):
        own = [*range(len(column.categories)), -1] if column.categories else ascending(data, model, at)
        cells.append(values if at == feature else [*own, *column.codes, math.nan])
    grids = np.meshgrid(*cells, indexing="ij")
    chances = model.predict(np.column_stack([grid.ravel() for grid in grids]))[:, data.favorable]
    return np.moveaxis(chances.reshape(grids[0].shape), feature, -1).reshape(-1, len(values))


def broken(data, model):
    """The safeguards that a model breaks for some applicant."""
    found = set()
    for feature, column in enumerate(data.columns):
        blank, usual = along(data, model, feature, [math.nan, typical(data, feature)]).T
        if (blank > usual).any():
            found.add(f"silence in {column.name}")
        if column.name == "job":
            continue
        steps = np.sign(np.diff(along(data, model, feature, ascending(data, model, feature))))
        if any(np.count_nonzero(np.diff(row[row != 0])) > 1 for row in np.unique(steps, axis=0)):
            found.add(f"zigzag in {column.name}")
        if column.name in ("pay", "age") and (steps < 0).any():
            found.add(f"wrong end of {column.name}")
    if min(tree[leaf].samples for tree in model.trees for leaf in tree.leaves) < 30:
        found.add("small leaf")
    return found


@pytest.mark.parametrize("family", FAMILIES)
def test_the_file_tempts_a_model_without_safeguards(family):
    data, fit = trained(family, 0, safeguards=False)
    assert fit.safeguards is None
    assert {"silence in late", "silence in job", "wrong end of age"} <= broken(data, fit.model)
    if family == "scorecard":
        assert {"wrong end of pay", "zigzag in area"} <= broken(data, fit.model)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", FAMILIES)
def test_every_safeguard_holds_for_every_applicant(family, seed):
    data, fit = trained(family, seed)
    decider = decide(fit.model, data)
    stored = from_document(to_document(decider))
    assert fingerprint(stored) == fingerprint(decider)
    assert broken(data, stored.model) == set()
    assert {0, 1} <= set(fit.model.used_features)
    assert fit.safeguards.auc_cost > 0.01


@pytest.mark.parametrize("family", FAMILIES)
def test_probabilities_stay_true_on_new_rows(family):
    _, fit = trained(family, 0)
    later = tempting(100, rows=20_000)
    chance = fit.model.predict(later.X)[:, 1]
    fifths = np.array_split(np.argsort(chance, kind="stable"), 5)
    assert max(abs(chance[rows].mean() - later.y[rows].mean()) for rows in fifths) < 0.05


@pytest.mark.parametrize("family", FAMILIES)
def test_a_refit_keeps_them(family):
    data, fit = trained(family, 1)
    assert broken(data, refit(data, fit, seed=5, progress=no_progress)) == set()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_value_that_training_never_lacked_is_scored_as_typical_and_flagged(family):
    data, fit = trained(family, 0)
    blank, usual = data.X.copy(), data.X.copy()
    blank[:, 0], usual[:, 0] = np.nan, typical(data, 0)
    segments, flagged = fit.model.route(blank)
    assert (segments == fit.model.apply(usual)).all() and flagged.mean() > 0.5


@pytest.mark.parametrize("excuse", ["a meaning", "a third of the rows"])
def test_a_missing_value_may_earn_points_if_it_has(excuse):
    data = tempting(0)
    if excuse == "a meaning":
        data = replace(data, missing_is_meant=frozenset(["late"]))
    else:
        data = data.take(np.isnan(data.X[:, 1]) | (np.arange(data.n_rows) % 5 == 0))
    fit = fit_model(data, None, Tune(folds=2, max_splits=16), family="scorecard")
    assert {each for each in broken(data, fit.model) if "silence" in each} == {"silence in late"}


@pytest.mark.parametrize("family", FAMILIES)
def test_alternatives_keep_them_and_the_order_among_categories(family):
    data, fit = trained(family, 0)
    data = replace(data, columns=fit.model.columns, monotonic=fit.directions, safeguards=fit.safeguards)
    # Most of one group are in sales, so the easy way to parity is to reward that job.
    group = ((data.X[:, 5] == 1) ^ (np.random.default_rng(0).random(data.n_rows) < 0.1)).astype(float)
    grouping = group_rows(replace(data.columns[0], name="group"), group)
    baseline = decide(fit.model, data, approval_rate=0.6)
    limits = SearchLimits(["0", "1"], "0", favorable_rate(baseline, data), 0.03, 1.0, 16, 30, 0.8, 0)
    found = search(baseline, GroupedData(data, grouping), limits, [0.8], ())
    assert found.alternatives
    for recipe, decider in found.alternatives:
        own = data.named(column.name for column in decider.columns)
        assert broken(own, decider.model) == set(), recipe
        if "job" not in recipe.dropped:
            office, sales, trades = along(own, decider.model, len(own.columns) - 1, [0, 1, 2]).T
            assert (sales <= trades).all() and (trades <= office).all()


def curve(effect, seed=0, rows=6000):
    """The default card's chance at each hundredth of a number that has this effect on the log odds."""
    rng = np.random.default_rng(seed)
    x = rng.random((rows, 1))
    card = ScorecardClassifier(tune={"folds": 2}).fit(x, rng.random(rows) < expit(effect(x[:, 0])))
    return card.predict_proba(np.linspace(0, 1, 101)[:, None])[:, 1]


def test_a_real_peak_and_a_real_valley_are_learned():
    peak = curve(lambda x: 1 - 10 * (x - 0.5) ** 2)
    assert peak[50] - max(peak[0], peak[100]) > 0.3
    valley = curve(lambda x: 10 * (x - 0.5) ** 2 - 1)
    assert min(valley[0], valley[100]) - valley[50] > 0.2
    assert valley[0] == valley[10] and valley[90] == valley[100]


@pytest.mark.parametrize("share", [0.02, 0.06, 0.1])
def test_a_reward_that_rests_on_the_last_tenth_is_not(share):
    assert (np.diff(curve(lambda x: np.where(x < share, 3, 3 * x - 1.5))) >= 0).all()


@pytest.mark.filterwarnings("ignore:No model clearly beat")
def test_a_low_income_is_not_rewarded_on_the_word_of_a_few_rows():
    rng = np.random.default_rng(1)
    income = rng.random(4000)
    y = rng.random(4000) < expit(3 * (income < 0.05))
    learned = [ScorecardClassifier().fit(pd.DataFrame({name: income}), y).directions_ for name in ("x", "annual_inc")]
    assert learned == [{"x": "decreasing"}, {"annual_inc": "increasing"}]


@pytest.mark.filterwarnings("ignore:No model clearly beat")
@pytest.mark.parametrize(("slope", "direction"), [(0.045, "increasing"), (0.2, "decreasing")])
def test_only_strong_evidence_marks_people_down_for_years_in_work(slope, direction):
    rng = np.random.default_rng(0)
    years = rng.integers(0, 11, 6000)
    y = rng.random(6000) < expit(0.5 - slope * years)
    frames = pd.DataFrame({"duration": 10 - years}), pd.DataFrame({"emp_length": years})
    learned = [ScorecardClassifier(tune={"folds": 2}).fit(each, y).directions_ for each in frames]
    assert learned == [{"duration": "increasing"}, {"emp_length": direction}]  # a term is less sure than that


def test_only_a_name_that_is_the_measure_itself_has_an_expected_direction():
    better = ["MonthlyIncome", "AMT_INCOME_TOTAL", "emp_length", "fico_range_low", "YOJ"]
    worse = ["dti", "debt_to_income_ratio", "DELINQ", "inq_last_6mths", "pub_rec", "DebtRatio", "loan_to_income"]
    neither = ["mths_since_last_delinq", "PercentTradesNeverDelq", "income_type", "lien_status"]
    assert [set(map(expected_sign, names)) for names in (better, worse, neither)] == [{1}, {-1}, {0}]


def tenures(rows=1500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"tenure": rng.choice(TENURES, rows)})
    return frame, frame.tenure.map(dict(zip(TENURES, [0, 3, 1, 4, 5], strict=True))) + rng.normal(size=rows)


def test_a_regression_splits_ordered_text_into_runs_and_can_give_it_a_direction():
    frame, y = tenures()
    in_order = pd.DataFrame({"tenure": TENURES})
    leaves = TreeRegressor(tune={"max_leaves": 2}).fit(frame, y).apply(in_order)
    assert np.count_nonzero(np.diff(leaves)) == 1
    unordered = TreeRegressor(tune={"max_leaves": 2, "safeguards": False}).fit(frame, y).apply(in_order)
    assert np.count_nonzero(np.diff(unordered)) == 3
    rising = TreeRegressor(tune="auto", monotonic={"tenure": "increasing"}).fit(frame, y).predict(in_order)
    assert (np.diff(rising) >= 0).all() and rising[-1] - rising[0] > 4


def test_a_tree_with_params_has_no_safeguard():
    data = tempting(0)
    data = replace(data, columns=tuple(replace(column, order=()) for column in data.columns))
    fit = fit_model(data, Params(max_leaf_nodes=24), None)
    assert fit.safeguards is None and "silence in late" in broken(data, fit.model)
    with pytest.raises(InputError, match="automatic search"):
        TreeClassifier(tune={"grid": {"max_depth": [1]}, "safeguards": True}).fit(data.X, data.y)
