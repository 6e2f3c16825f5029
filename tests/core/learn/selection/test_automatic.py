import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.public_data import load
from tests.core.samples import loans, numbers
from whytree.core import TreeClassifier, TreeRegressor
from whytree.core.estimators.frames import learn_columns
from whytree.core.kit.feedback import no_progress
from whytree.core.learn.binned.pipeline import distil, full_effort
from whytree.core.learn.binned.student import GREEDY
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.holdout import sample
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.selection.fit import fit_model

FRAME, LABELS, _ = loans(2000)
NEW, NEW_LABELS, NEW_CHANCE = loans(20_000, seed=1)
QUICK = {"folds": 2}
PLAIN_SIZES = {"grid": {"max_leaf_nodes": [8, 16, 32, 64], "min_samples_leaf": [5, 20, 80]}}


@pytest.fixture(scope="module")
def automatic():
    return TreeClassifier(tune="auto").fit(FRAME, LABELS)


def test_it_is_nearer_the_true_chances_than_a_tuned_plain_tree(automatic):
    tuned = TreeClassifier(criterion="entropy", tune=PLAIN_SIZES).fit(FRAME, LABELS)
    ours, theirs = (each.predict_proba(NEW)[:, 1] for each in (automatic, tuned))
    assert np.mean((ours - NEW_CHANCE) ** 2) < 0.9 * np.mean((theirs - NEW_CHANCE) ** 2)
    assert roc_auc_score(NEW_LABELS, ours) > roc_auc_score(NEW_LABELS, theirs)


def test_a_meaningless_column_of_many_categories_is_hardly_used():
    codes = np.random.default_rng(5).integers(80, size=len(FRAME)).astype(str)
    tree = TreeClassifier(tune=QUICK | {"max_leaves": 16}).fit(FRAME.assign(postcode=codes), LABELS)
    assert tree.feature_importances_[-1] < 0.05


def test_probabilities_are_calibrated_on_new_rows(automatic):
    predicted = automatic.predict_proba(NEW)[:, 1]
    excess = np.bincount((predicted * 5).astype(int), predicted - NEW_CHANCE)
    assert np.abs(excess).sum() / len(NEW) < 0.03
    assert automatic.predict_proba(NEW).sum(axis=1) == pytest.approx(1)


def test_counts_are_of_the_real_rows(automatic):
    tree, passes = automatic.decider_.model.tree, automatic.decision_path(FRAME).toarray()
    assert np.array_equal(tree.counts, passes.T @ (LABELS[:, None] == automatic.classes_))
    assert np.array_equal(tree.samples, passes.sum(axis=0))
    assert tree.samples.min() >= automatic.params_.min_samples_leaf
    assert not tree.route(learn_columns(FRAME)[0])[1].any()


def test_it_says_what_it_chose_and_keeps_the_curve(automatic):
    selection = automatic.selection_
    [chosen] = [each for each in selection.candidates if each.chosen]
    assert selection.method == chosen.method == "distilled"
    assert f"{automatic.get_n_leaves()} leaves" in selection.reason
    assert {each.method for each in selection.candidates} == {"plain", "distilled"}
    # No fold's teacher saw its validation rows, or this would be too hopeful.
    assert chosen.validation_score < roc_auc_score(NEW_LABELS, automatic.predict_proba(NEW)[:, 1]) + 0.02


def test_the_tree_does_not_depend_on_threads_or_the_unit_of_weight():
    one = TreeClassifier(tune=QUICK, n_jobs=1).fit(FRAME[:600], LABELS[:600])
    many = TreeClassifier(tune=QUICK, n_jobs=3).fit(FRAME[:600], LABELS[:600], np.full(600, 1024.0))
    assert np.array_equal(one.predict_proba(NEW), many.predict_proba(NEW))


@pytest.mark.parametrize("leaves", [2, 7])
def test_max_leaves_bounds_every_candidate(leaves):
    tree = TreeClassifier(tune=QUICK | {"max_leaves": leaves}).fit(FRAME, LABELS)
    assert tree.get_n_leaves() <= leaves == max(each.leaves for each in tree.selection_.candidates)


def test_weights_move_the_probabilities_and_weightless_rows_do_not_count():
    weight = np.where(LABELS == "repaid", 4.0, 1.0) * (np.arange(len(LABELS)) >= 500)
    spoiled = np.where(weight > 0, LABELS, "default")
    tree = TreeClassifier(tune=QUICK).fit(FRAME, spoiled, weight)
    assert tree.decider_.model.tree.samples[0] == 1500
    assert np.abs(tree.predict_proba(NEW)[:, 1] - 4 * NEW_CHANCE / (3 * NEW_CHANCE + 1)).mean() < 0.09


@pytest.mark.parametrize("favorable", ["repaid", "default", None], ids=["second", "first", "a number"])
def test_monotonic_holds_for_every_input(favorable):
    signs = {"income": 1, "debt": -1, "noise": 1}
    flip = -1 if favorable == "default" else 1
    options = {"monotonic": {name: "increasing" if sign * flip > 0 else "decreasing" for name, sign in signs.items()}}
    if favorable:
        tree = TreeClassifier(tune=QUICK, favorable=favorable, **options).fit(FRAME, LABELS)
    else:
        tree = TreeRegressor(tune=QUICK, **options).fit(FRAME, LABELS == "repaid")
    assert tree.selection_.method == "distilled" and tree.get_n_leaves() > 8
    for name, sign in signs.items():
        steps = np.nanquantile(FRAME[name], np.linspace(0, 1, 40))
        swept = pd.concat([NEW[:500].assign(**{name: step}) for step in steps])
        scores = tree.predict_proba(swept)[:, 1] if favorable else tree.predict(swept)
        assert (sign * np.diff(scores.reshape(len(steps), -1), axis=0) >= 0).all()


@pytest.mark.parametrize("edges", [None, [-1, 0, 1]], ids=["regression", "four classes"])
def test_other_tasks_are_not_harmed(edges):
    X, y = numbers(6500)
    kind, y = (TreeClassifier, np.digitize(y, edges)) if edges else (TreeRegressor, y)
    ours, tuned = (kind(tune=tune).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) for tune in (QUICK, PLAIN_SIZES))
    assert ours > tuned


@pytest.mark.parametrize("scale", [1e-150, 1e-9, 1e150])
def test_the_scale_of_features_and_target_does_not_matter(scale):
    X, y = numbers(600)
    tree = TreeRegressor(tune=QUICK).fit(X[:300] * scale, y[:300] * scale)
    assert tree.score(X[300:] * scale, y[300:] * scale) > 0.25


def test_thresholds_are_short_numbers():
    X = np.column_stack([np.arange(600) % 3 / 10, np.random.default_rng(0).uniform(0, 1e5, 600)])
    tree = TreeRegressor(tune=QUICK).fit(X, 10 * X[:, 0] + X[:, 1] / 5e4 + np.random.default_rng(1).normal(size=600))
    nodes = tree.decider_.model.tree
    assert set(nodes.threshold[nodes.feature == 0]) == {0, 0.1}
    assert set(nodes.threshold[nodes.feature == 1] % 5) == {0}


def test_empty_constant_rare_and_many_columns_are_safe():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.random((600, 60))).add_prefix("n")
    frame = pd.concat([wide, FRAME[:600]], axis=1).assign(
        empty=np.nan, constant=1, name=[f"c{row}" for row in range(600)], unnamed=pd.Categorical([None] * 600)
    )
    tree = TreeClassifier(tune=QUICK).fit(frame, frame.income > 36_000)
    assert frame.columns[tree.feature_importances_.argmax()] == "income"
    assert tree.score(frame, frame.income > 36_000) > 0.99


@pytest.mark.parametrize(("rows", "rare"), [(2, 1), (9, 3), (500, 3)])
def test_tiny_or_one_sided_data_gets_a_small_plain_tree_and_a_warning(rows, rare):
    with pytest.warns(UserWarning, match="too few to compare"):
        tree = TreeClassifier(tune="auto").fit(FRAME[:rows], np.arange(rows) < rare)
    assert tree.get_n_leaves() <= 4 and tree.selection_.method == "plain"


@pytest.mark.parametrize("columns", [["noise"], ["constant"]])
def test_features_that_say_nothing_get_a_warning(columns):
    with pytest.warns(UserWarning, match="may say nothing"):
        tree = TreeClassifier(tune="auto").fit(FRAME.assign(constant=1)[columns][:500], LABELS[:500])
    assert tree.get_n_leaves() <= 2


def training_data():
    return TrainingData(*learn_columns(FRAME), (LABELS == "repaid").astype(np.int32), ("default", "repaid"))


def test_progress_rises_and_raising_from_it_cancels():
    seen = []

    def progress(done, stage):
        seen.append(done)
        if stage == "distilling":
            raise TimeoutError

    with pytest.raises(TimeoutError):
        fit_model(training_data(), None, None, progress=progress)
    assert seen == sorted(seen) and 0 < seen[-1] < 0.5


def test_a_sample_keeps_rare_rows_and_weights_them_back():
    y = (np.arange(100_000) < 200).astype(np.int32)
    kept = sample(TrainingData(*learn_columns(np.zeros((len(y), 1))), y, (0, 1)), 5000, 0)
    assert kept.y.sum() == 200 and kept.n_rows < 5500
    assert np.average(kept.y, weights=kept.weight) == pytest.approx(0.002, rel=0.1)


def test_large_data_is_compared_on_a_sample_but_counted_whole():
    X, y = numbers(210_000, features=3)
    tree = TreeClassifier(tune={"max_leaves": 8}).fit(X, y > 0)
    assert tree.selection_.folds == 2 and "sample" in tree.selection_.reason
    assert tree.decider_.model.tree.counts[0].tolist() == np.bincount(y > 0).tolist()


@pytest.mark.slow
def test_it_closes_a_third_of_the_gap_on_credit_data(public_data):
    closed = []
    for name, file, tuned, boosted in [
        ("Adult", "adult.csv", 0.905, 0.929),
        ("Taiwan", "taiwan_default.csv", 0.769, 0.790),
        ("HMEQ", "hmeq.csv", 0.893, 0.954),
    ]:
        frame, y = load(public_data(file).parent, name)
        test = np.arange(len(y)) % 5 == 4
        tree = TreeClassifier(tune="auto").fit(frame[~test], y[~test])
        assert tree.get_n_leaves() <= 64
        closed.append((roc_auc_score(y[test], tree.predict_proba(frame[test])[:, 1]) - tuned) / (boosted - tuned))
    assert min(closed) > 0 and np.mean(closed) > 1 / 3


def test_a_small_size_is_no_worse_for_having_been_planned_as_a_large_one():
    """Looking ahead sets rare cases apart near the root, which would use up the leaves of a small tree."""
    X, columns = learn_columns(FRAME)
    y, new = (LABELS == "repaid").astype(np.int32), learn_columns(NEW)[0]
    data = TrainingData(X, columns, y, ("default", "repaid"), favorable=1, monotonic=(1, -1, 1, 0, 0))
    thorough = full_effort(len(y), sampled=False)
    for seed in range(2):
        planned, greedy = (
            distil(data, Params("entropy", min_samples_leaf=5), [2, 4, 64], effort, seed, no_progress)
            for effort in (thorough, thorough._replace(in_order=GREEDY))
        )
        for size in (2, 4):
            ours, plain = (
                roc_auc_score(NEW_LABELS, each.tree_of(size).predict(new)[:, 1]) for each in (planned, greedy)
            )
            assert ours > plain - 0.005
