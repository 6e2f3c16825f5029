import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from whytree.core import ScorecardClassifier, TreeClassifier
from whytree.core.learn.scorecard.newton import Fitting, TreeTerm
from whytree.core.policy.document import fingerprint, from_document, to_document

QUICK = {"folds": 2}


def loans(rows, seed=0):
    """Small effects that add up, with a category, missing values and a code. Also each row's true chance."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 5)).round(2), columns=list("abcde"))
    X["home"] = rng.choice(["own", "rent", "other"], rows)
    X["months"] = np.where(rng.random(rows) < 0.2, -7, rng.integers(0, 60, rows))
    X.loc[rng.random(rows) < 0.1, "b"] = np.nan
    log_odds = 1 + 0.7 * (X.a + X.b.fillna(-2) - X.c + X.d) + 0.8 * (X.home == "own")
    chance = expit(log_odds + np.where(X.months < 0, 1.5, X.months / 30 - 1))
    return X, np.where(rng.random(rows) < chance, "good", "bad"), chance


@pytest.fixture(scope="module")
def card():
    return ScorecardClassifier(favorable="good", tune=QUICK).fit(*loans(4000)[:2])


def test_the_fit_of_the_leaves_is_logistic_regression_when_the_ridge_is_slight():
    rng = np.random.default_rng(0)
    reached, weight = rng.integers(1, 3, (3, 500)).astype(np.uint16), rng.random(500) * 2
    y = (rng.random(500) < expit(reached.T @ [1, -2, 0.5])).astype(float)
    none = np.empty(0, np.int64)
    fitting = Fitting(y, weight, 1e-7)
    fitting.improve([TreeTerm(each, np.array([-1, 0, 0]), np.zeros(3), none, none) for each in reached], 30)
    peer = LogisticRegression(C=1e9, tol=1e-10).fit(reached.T, y, weight)
    assert fitting.log_odds == pytest.approx(peer.decision_function(reached.T), abs=1e-4)


def test_it_adds_up_small_effects_better_than_a_tree_and_states_true_chances(card):
    X, y, chance = loans(20_000, seed=1)
    tree = TreeClassifier(max_leaf_nodes=64, min_samples_leaf=20).fit(*loans(4000)[:2])
    ours, theirs, best = (
        roc_auc_score(y, each) for each in (card.predict_proba(X)[:, 1], tree.predict_proba(X)[:, 1], chance)
    )
    assert ours - theirs > 0.6 * (best - theirs)
    stated = pd.Series(card.predict_proba(X)[:, 1])
    assert (stated - chance).groupby(pd.qcut(stated, 5)).mean().abs().max() < 0.025


def test_no_feature_is_in_two_trees_and_directions_hold_for_every_row(card):
    tested = [feature for tree in card.decider_.model.trees for feature in tree.features]
    assert len(tested) == len(set(tested)) and card.decider_.model.n_splits <= 63
    assert card.directions_.items() >= {"a": "increasing", "c": "decreasing", "months": "increasing"}.items()
    X = loans(300, seed=2)[0]
    for name, direction in card.directions_.items():
        values = np.arange(60) if name == "months" else np.linspace(-4, 4, 60)
        steps = np.diff([card.predict_score(X.assign(**{name: value})) for value in values], axis=0)
        assert (steps * (1 if direction == "increasing" else -1) >= 0).all()


def test_noise_does_not_make_points_zigzag(card):
    assert len(card.decider_.model.splits_on(4)) <= 2  # "e" has no bearing on the outcome


def test_points_turn_where_the_truth_does_and_nowhere_else():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 1)).round(3)
    y = rng.random(3000) < expit(2 - 12 * (X[:, 0] - 0.5) ** 2)
    steps = np.diff(ScorecardClassifier(tune=QUICK).fit(X, y).predict_score(np.linspace(0, 1, 1001)[:, None]))
    rises = steps[steps != 0] > 0
    assert len(rises) >= 4 and rises[0] and np.diff(rises).sum() == 1


def test_a_code_gets_its_own_points_and_no_training_row_is_flagged(card):
    X = loans(4000)[0]
    assert card.codes_ == {"months": [-7]}
    never, lately = (card.predict_score(X.assign(months=months)).mean() for months in (-7, 0))
    assert never - lately > 40
    assert not card.decider_.route(card._encode(X))[1].any()
    model = card.decider_.model
    assert np.array_equal(model.samples, np.bincount(model.apply(card._encode(X)), minlength=model.n_scores))
    assert fingerprint(from_document(to_document(card.decider_))) == fingerprint(card.decider_)


def test_the_card_does_not_depend_on_the_threads_or_on_the_labels_order(card):
    X, y, _ = loans(4000)
    assert clone(card).set_params(n_jobs=1).fit(X, y).export() == clone(card).set_params(n_jobs=3).fit(X, y).export()
    flipped = ScorecardClassifier(favorable=0, tune=QUICK).fit(X, (y == "bad").astype(int))
    assert np.corrcoef(flipped.predict_proba(X)[:, 0], card.predict_proba(X)[:, 1])[0, 1] > 0.98
    assert flipped.directions_ == card.directions_


def test_a_given_direction_holds_against_the_rows_and_inside_an_interaction():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 2)).round(2)
    y = rng.random(3000) < expit(5 * ((X[:, 0] > 0.5) & (X[:, 1] > 0.5)) - 2 - 2 * (X[:, 0] > 0.8))
    card = ScorecardClassifier(monotonic={0: "increasing", 1: "increasing"}, tune=QUICK).fit(X, y)
    assert [tree.features for tree in card.decider_.model.trees] == [[0, 1]]
    axis = np.linspace(0, 1, 101)
    scores = card.predict_score(np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)).reshape(101, 101)
    assert (np.diff(scores, axis=0) >= 0).all() and (np.diff(scores, axis=1) >= 0).all()
    classic = ScorecardClassifier(tune=QUICK | {"interactions": False, "max_splits": 3}).fit(X, y).decider_.model
    assert [len(tree.features) for tree in classic.trees] == [1, 1] and classic.n_splits <= 3


def test_weights_move_the_odds_and_the_scale_moves_only_the_points(card):
    X, y, _ = loans(4000)
    weighted = clone(card).fit(X, y, np.where(y == "bad", 4.0, 1.0))
    assert np.mean(card.predict_score(X) - weighted.predict_score(X)) == pytest.approx(40, abs=4)
    scaled = clone(card).set_params(points={"base": 500, "odds": 1, "pdo": 50}).fit(X, y)
    assert scaled.cutoff_score_ == 500
    assert scaled.predict_proba(X) == pytest.approx(card.predict_proba(X), abs=0.03)


@pytest.mark.parametrize(
    ("rows", "noise", "warning"), [(30, 0, "too few to compare"), (600, 1, "may say nothing"), (200, None, "nothing")]
)
def test_few_rows_or_useless_features_give_a_small_card_and_a_warning(rows, noise, warning):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 2
    X = np.ones((rows, 2)) if noise is None else rng.random((rows, 2)) + (1 - noise) * y[:, None]
    with pytest.warns(UserWarning, match=warning):
        card = ScorecardClassifier().fit(X, y)
    assert card.decider_.model.n_splits <= 3 and card.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.02)
    assert all(card.export(format) for format in ("text", "svg", "dot", "sql"))
    assert card.instability(X, y, resamples=2).resamples == 2


@pytest.mark.filterwarnings("ignore")
def test_it_keeps_scikit_learns_conventions():
    from sklearn.utils.estimator_checks import check_estimator

    by_rows = "folds and the least size of a leaf count rows, not weights"
    check_estimator(
        ScorecardClassifier(tune={"folds": 2, "max_splits": 4}),
        expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": by_rows},
    )
