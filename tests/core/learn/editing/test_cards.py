"""Editing a scorecard, against a logistic regression on the same bands and against brute force."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.core.bureau import as_data
from tests.core.learn.selection.test_safeguards import TENURES, broken, trained
from tests.synthetic import bureau_file
from whytree.core import ScorecardClassifier
from whytree.core.kit.feedback import InputError
from whytree.core.learn.editing.bands import bands_in
from whytree.core.learn.editing.cards import edit_card
from whytree.core.learn.editing.tables import Table
from whytree.core.learn.editing.training import check_table_for_training
from whytree.core.learn.selection.cutoffs import decide
from whytree.core.learn.selection.fit import Tune, fit_model
from whytree.core.policy.document import from_document, to_document

PAY, LATE, AGE, AREA, TENURE, JOB = range(6)


def edited(seed=0, **tables):
    """The rows, the fit before, and the fit after with its model as it would be read back from storage."""
    data, fit = trained("scorecard", seed)
    after = edit_card(fit, data, tables).fit
    return data, fit, replace(after, model=from_document(to_document(decide(after.model, data))).model)


def points(model, feature, values):
    """What a feature's own table gives for each value."""
    tree = model.tree_of[feature]
    assert model.trees[tree].features == [feature]
    X = np.zeros((len(values), len(model.columns)))
    X[:, feature] = values
    return [model.card.points[tree][leaf] for leaf in model.trees[tree].apply(X)]


def test_points_are_those_of_a_logistic_regression_on_the_same_bands():
    edges = {"pay": [0, 2000, 4000], "age": [35, 60], "area": [0.2, 0.4, 0.6, 0.8]}
    tables = {name: Table(edges=own, direction="none") for name, own in edges.items()}
    data, fit, after = edited(**tables, late=None, tenure=None, job=None)
    values = dict(zip(edges, data.X[:, [PAY, AGE, AREA]].T, strict=True))
    bands = pd.DataFrame({name: np.searchsorted(own, values[name]) for name, own in edges.items()})
    dummies = pd.get_dummies(bands.astype(str))
    peer = LogisticRegression(C=1e4, max_iter=500).fit(dummies, data.y).predict_proba(dummies)[:, 1]
    ours = after.model.predict(data.X)[:, 1]
    assert np.abs(ours - peer).mean() < 0.02 and abs(ours.mean() - data.y.mean()) < 0.005
    assert after.model.used_features == [PAY, AGE, AREA]
    assert fit.directions[PAY] == 1 and after.directions[PAY] == 0 and after.warnings == []


def test_a_value_on_an_edge_goes_below_and_other_tables_keep_their_bands():
    data, fit, after = edited(pay=Table(edges=[2000, 4000], points=[-20, 0, 20]))
    assert points(after.model, PAY, [0, 2000, math.nextafter(2000, 3000), 4000, 4001]) == [-20, -20, 0, 0, 20]
    shared = fit.model.trees[fit.model.tree_of[PAY]].features
    others = [feature for feature in fit.model.used_features if feature not in shared]
    assert others and all(bands_in(after.model, each) == bands_in(fit.model, each) for each in others)
    assert abs(after.model.predict(data.X)[:, 1].mean() - data.y.mean()) < 0.005


@pytest.mark.parametrize("seed", range(2))
def test_new_bands_alone_break_no_safeguard(seed):
    groups = [TENURES[:2], TENURES[2:4], TENURES[4:]]
    tables = {"pay": Table(edges=[0, 1500, 3000]), "age": Table(edges=[30, 61]), "late": Table(edges=[0, 1])}
    data, _, after = edited(
        seed, **tables, tenure=Table(groups=groups), job=Table(groups=[["office"], ["sales"], ["trades"]])
    )
    assert broken(data, after.model) == set()


def test_missing_values_go_where_they_are_put():
    def blank_and_bands(missing):
        after = edited(late=Table(edges=[0, 1], missing=missing))[2]
        blank, *bands = points(after.model, LATE, [math.nan, 0, 1, 2])
        return blank, bands, after

    blank, bands, after = blank_and_bands("own")
    assert blank > max(bands) and "late" not in after.safeguards.capped and not after.warnings
    blank, bands, after = blank_and_bands("neutral")
    late = trained("scorecard", 0)[0].X[:, LATE]
    assert blank == 0 < max(bands) and abs(np.mean(points(after.model, LATE, late[~np.isnan(late)]))) <= 0.5
    blank, bands, after = blank_and_bands("worst")
    assert blank == min(bands) and [each.code for each in after.warnings] == ["hand_points"]
    assert "for missing values of 'late'" in after.warnings[0].message


def test_only_the_table_whose_points_left_the_fitted_ones_is_blamed():
    fitted = points(edited(pay=Table(edges=[2000, 4000]))[2].model, PAY, [0, 3000, 5000])
    near = Table(edges=[2000, 4000], points=[fitted[0] + 1, *fitted[1:]])
    after = edited(pay=near, late=Table(edges=[0, 1], missing="worst"))[2]
    assert [each.column for each in after.warnings] == ["late"]


def test_a_group_whose_only_category_is_gone_goes_with_its_points():
    data, _ = trained("scorecard", 0)
    table = Table(groups=[["office"], ["clergy"], ["sales", "trades"]], points=[5, 9, -5])
    kept = check_table_for_training(table, data.columns[JOB], data.X[:, JOB])
    assert kept == Table(groups=[["office"], ["sales", "trades"]], points=[5, -5])


def test_a_missing_value_that_training_never_had_can_be_given_the_worst_points():
    _, _, after = edited(pay=Table(edges=[2000, 4000], missing="worst"))
    blank, *bands = points(after.model, PAY, [math.nan, 1000, 3000, 5000])
    assert blank == min(bands) < max(bands)


def test_a_direction_runs_through_groups_as_they_are_listed():
    groups = [["office"], ["trades"], ["sales"]]
    with_the_rows = points(edited(job=Table(groups=groups, direction="decreasing"))[2].model, JOB, [0, 2, 1])
    assert with_the_rows == sorted(set(with_the_rows), reverse=True)
    assert len(set(points(edited(job=Table(groups=groups, direction="increasing"))[2].model, JOB, [0, 2, 1]))) == 1


def test_hand_points_against_the_rows_are_reported_and_free_the_direction():
    _, _, after = edited(pay=Table(edges=[2000, 4000], points=[40, 0, -40]))
    assert [(each.code, each.column) for each in after.warnings] == [("hand_points", "pay")]
    assert after.directions[PAY] == 0


def test_features_that_shared_a_table_each_keep_one():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((3000, 2)).round(2), columns=["a", "b"])
    chance = np.where(frame.a > 0.5, np.where(frame.b > 0.5, 0.95, 0.4), np.where(frame.b > 0.5, 0.1, 0.3))
    data = as_data(frame.assign(status=np.where(rng.random(3000) < chance, "good", "bad")))
    fit = fit_model(replace(data, settled=frozenset("ab")), None, Tune(folds=2, max_splits=12), family="scorecard")
    assert [tree.features for tree in fit.model.trees] == [[0, 1]]
    after = edit_card(fit, data, {"a": Table(edges=[0.5])}).fit.model
    assert sorted(tree.features for tree in after.trees) == [[0], [1]]
    assert set(after.thresholds(1)) <= set(fit.model.thresholds(1)) and after.thresholds(1)
    assert np.diff(points(after, 1, [*after.thresholds(1), 1.0])).all()


def test_codes_get_rows_of_their_own_and_never_meet_an_edge():
    data = as_data(bureau_file(3000, 0))
    fit = fit_model(data, None, Tune(folds=2, max_splits=8), family="scorecard")
    feature, column = next((at, each) for at, each in enumerate(data.columns) if len(each.codes) > 1)
    model = edit_card(fit, data, {column.name: Table(edges=[12], points=[-7, 7])}).fit.model
    assert points(model, feature, [0, 12, 13]) == [-7, -7, 7]
    assert len(set(points(model, feature, column.codes))) == len(column.codes)
    assert not model.route(data.X)[1].any()


@pytest.mark.parametrize(
    ("name", "table", "words"),
    [
        ("pay", Table(edges=[4000, 2000]), "must ascend, but 2000 follows 4000"),
        ("pay", Table(edges=[2000, 2000]), "must ascend"),
        ("pay", Table(edges=[10, 20]), "over 10 and up to 20"),
        ("pay", Table(edges=["high"]), "finite number"),
        ("pay", Table(edges=[2000], points=[1]), "2 bands, but points for 1"),
        ("pay", Table(edges=[2000], points=[1, 2, 3]), "2 bands, but points for 3"),
        ("pay", Table(edges=[2000], points=[5, 0], direction="increasing"), "not increasing"),
        ("pay", Table(edges=[2000], missing="own"), "No training row lacks"),
        ("pay", Table(groups=[["a"]]), "Give edges"),
        ("job", Table(edges=[1]), "Give groups"),
        ("job", Table(groups=[["ofice"], ["sales"]]), "Did you mean 'office'"),
        ("job", Table(groups=[["office"], ["office", "sales"]]), "twice"),
        ("job", Table(groups=[["office"], []]), "each name a category"),
    ],
)
def test_a_mistake_is_refused_with_its_remedy(name, table, words):
    with pytest.raises(InputError, match=words) as refusal:
        edited(**{name: table})
    assert refusal.value.field.startswith(f"tables.{name}.")


def test_the_estimator_keeps_the_tables_that_it_is_given():
    frame = bureau_file(2000, 1)
    frame["opened"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(2000) * 7, "h")
    y = frame.pop("status")
    tables = {
        "income": {"edges": np.array([30_000, 60_000])},
        "opened": {"edges": ["2024-06-30"], "points": [-3, 3]},
        1: None,
    }
    card = ScorecardClassifier(favorable="good", tune={"folds": 2}, tables=tables).fit(frame, y)
    model = card.decider_.model
    assert model.thresholds(list(frame).index("income")) == [30_000, 60_000] and 1 not in model.used_features
    evening = frame.iloc[[0, 0]].assign(opened=pd.to_datetime(["2024-06-30 23:00", "2024-07-01 00:00"]))
    assert np.diff(card.predict_score(evening)).tolist() == [6]
    with pytest.raises(InputError, match="any of edges"):
        ScorecardClassifier(tables={"income": {"bins": [1]}}).fit(frame, y)
