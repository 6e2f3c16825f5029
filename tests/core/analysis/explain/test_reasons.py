import numpy as np
import pytest

from tests.core.random_models import applicants, domains, grid, model_from, random_model, stump
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.models.routing import THRESHOLD
from whytree.core.schema.columns import Column


@pytest.mark.parametrize(
    "kind",
    [{}, {"favorable": None}, {"classes": (1, 2, 3)}, {"classes": ()}, {"classes": (), "linear": True}],
    ids=["favorable", "none favorable", "three classes", "regression", "linear leaves"],
)
def test_reasons_fix_the_prediction_and_none_can_be_dropped(kind):
    shorter_than_the_path = 0
    for seed in range(30):
        decider = random_model(seed, depth=3 + seed % 4, **kind)
        explainer, axes, names = Explainer(decider), domains(decider), [column.name for column in decider.columns]
        predictions = decider.predict(grid(decider, axes)).reshape([len(axis) for axis in axes])
        for values in applicants(decider, seed, 30):
            explained = explainer.explain(values)
            reasons = {names.index(reason.feature) for reason in explained.reasons}
            at = [axis.index(value) for axis, value in zip(axes, values, strict=True)]
            assert is_fixed(predictions, at, reasons)
            assert not any(is_fixed(predictions, at, reasons - {feature}) for feature in reasons)
            impacts = [reason.impact for reason in explained.reasons]
            assert impacts == sorted(impacts, reverse=True)
            shorter_than_the_path += len(reasons) < len(explained.rule)
    assert shorter_than_the_path or not decider.classes  # in regression, nearly every other leaf differs


def is_fixed(predictions, at, held):
    """Whether every row that shares the `held` features' values has one prediction."""
    others = predictions[tuple(position if feature in held else slice(None) for feature, position in enumerate(at))]
    return bool(np.all(others == predictions[tuple(at)]))


def test_only_what_lowered_the_chances_is_worded_as_a_fault():
    effects = set()
    for seed in range(20):
        decider = random_model(seed)
        info = {column.name: FeatureInfo(reason="Poor", reason_code=column.name.upper()) for column in decider.columns}
        explainer = Explainer(decider, info)
        for values in applicants(decider, seed, 30):
            explained = explainer.explain(values)
            chances = [explained.baseline, *(step.probabilities["good"] for step in explained.path)]
            changes = list(zip((step.feature for step in explained.path), np.diff(chances), strict=True))
            for reason in explained.reasons:
                effects.add((explained.prediction, reason.effect))
                own = [change for feature, change in changes if feature == reason.feature]
                if reason.effect == "helped":
                    assert sum(own) >= 0
                    assert reason.code is None
                    assert reason.text.startswith("This counted in your favor")
                else:
                    assert min(own) <= 0
                    assert sum(own) <= 0 or [other.effect for other in explained.reasons].count("hurt") == 1
                    assert reason.code == reason.feature.upper()
                    at = [column.name for column in decider.columns].index(reason.feature)
                    fits = values[at] is not None and decider.columns[at].type == "categorical"  # none has a direction
                    assert (reason.text == "Poor") is (fits and explained.prediction == "bad")
    assert len(effects) == 4


def two_levels(columns, X, y, root, left, right):
    """A root and a split under each branch, each (feature, threshold) or None."""
    splits = iter([root, left, right])

    def split_at(rows, depth):
        split = next(splits, None)
        return split and (split[0], THRESHOLD, split[1], -1)

    return model_from(columns, X, y, split_at)


def test_a_step_that_changes_nothing_is_not_a_reason():
    X = [[0, 0]] * 4 + [[0, 3]] * 2 + [[1, 0]] * 4 + [[1, 3]] * 2
    y = [1, 1, 1, 0, 0, 0, 1, 1, 1, 1, 0, 0]
    columns = [Column("savings"), Column("late payments", whole=True)]
    explained = Explainer(two_levels(columns, X, y, (0, 0.5), (1, 1.5), (1, 1.5))).explain([0, 3])
    assert [step.feature for step in explained.path] == ["savings", "late payments"]
    (reason,) = explained.reasons
    assert reason.text == "This counted against you: late payments is 3, which is more than 1."
    assert reason.impact == pytest.approx(0.5)


def test_a_refusal_that_cleared_one_bar_and_missed_another_is_told_the_bar_it_missed():
    X, y = [[10]] * 10 + [[50]] * 5 + [[90]] * 2, [0] * 10 + [1, 1, 0, 0, 0] + [1, 1]
    explained = Explainer(two_levels([Column("income")], X, y, (0, 30.0), None, (0, 70.0))).explain([50])
    assert explained.favorable is False
    assert explained.contributions["income"] > 0
    (reason,) = explained.reasons
    assert (reason.effect, reason.fact) == ("hurt", "income is 50, which is 70 or less")
    assert reason.impact == pytest.approx(4 / 7 - 2 / 5)


def test_a_fault_cites_the_bar_that_was_missed_and_not_one_that_was_cleared():
    X, y = [[10]] * 2 + [[50]] * 5 + [[90]] * 10, [0] * 2 + [1, 1, 0, 0, 0] + [1] * 10
    explained = Explainer(two_levels([Column("income")], X, y, (0, 70.0), (0, 30.0), None)).explain([50])
    assert [condition.text for condition in explained.rule] == ["income is more than 30 and at most 70"]
    assert [(each.effect, each.fact) for each in explained.reasons] == [("hurt", "income is 50, which is 70 or less")]


@pytest.mark.parametrize(("value", "fact"), [(0, "n is 0"), (1, "n is 1"), (7, "n is 7, which is more than 0")])
def test_a_flag_is_stated_without_a_comparison(value, fact):
    assert Explainer(stump(Column("n", whole=True, low=0, high=1), 0.5)).explain([value]).reasons[0].fact == fact


@pytest.mark.parametrize(
    ("value", "fact"),
    [
        (0, "n is 0, which is 1 or less"),
        (1, "n is 1, which is less than 2"),
        (1.25, "n is 1.25, which is 1.5 or less"),
        (2, "n is 2, which is more than 1"),
        (None, "n is missing"),
    ],
)
def test_a_whole_number_is_compared_with_whole_numbers(value, fact):
    assert Explainer(stump(Column("n", whole=True), 1.5)).explain([value]).reasons[0].fact == fact


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ({"favorable": None}, "This made the result “bad” more likely: x is 1, which is 2 or less."),
        ({"classes": ()}, "This lowered the prediction by 0.5: x is 1, which is 2 or less."),
    ],
)
def test_with_nothing_favorable_no_reason_is_a_fault(kind, text):
    info = {"x": FeatureInfo(reason="Too low", reason_code="X1")}
    (reason,) = Explainer(stump(Column("x"), 2.0, **kind), info).explain([1]).reasons
    assert (reason.effect, reason.code, reason.text) == (None, None, text)


def test_a_tree_with_one_answer_for_everybody_has_no_reasons():
    decider = two_levels([Column("x")], [[0], [0], [0], [1]], [0, 0, 1, 0], (0, 0.5), None, None)
    assert Explainer(decider).explain([0]).reasons == []
