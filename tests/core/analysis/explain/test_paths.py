import math
import re
from dataclasses import asdict
from datetime import datetime, timedelta

import orjson
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.core.random_models import NEW_CATEGORY, applicants, encode, model_from, random_model, stump
from tests.core.statements import passes
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.kit.feedback import InputError
from whytree.core.models.routing import CATEGORY, PRESENCE
from whytree.core.schema.columns import Column, days_of, label_key

KINDS = {
    "two classes": {},
    "three classes": {"classes": (1, 2, 3), "favorable": None},
    "regression": {"classes": ()},
    "linear leaves": {"classes": (), "linear": True},
}


def explained_applicants(kind, seeds=8, count=40):
    for seed in range(seeds):
        decider = random_model(seed, **KINDS[kind])
        explainer = Explainer(decider)
        for values in applicants(decider, seed, count):
            yield decider, values, explainer.explain(values)


def named(decider, values):
    return dict(zip((column.name for column in decider.columns), values, strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_one_row_gets_the_answer_that_it_gets_in_a_matrix(kind):
    for decider, values, explained in explained_applicants(kind):
        X = encode(decider, [values])
        (leaf,), (flagged,) = decider.model.tree.route(X)
        (predicted,) = decider.predict(X)
        assert explained.prediction == (decider.classes[predicted] if decider.classes else predicted)
        assert (explained.leaf, explained.needs_review, bool(explained.warnings)) == (leaf, flagged, flagged)


@pytest.mark.parametrize("kind", KINDS)
def test_an_explanation_holds_the_whole_decision_in_strict_json(kind):
    for decider, values, explained in explained_applicants(kind, seeds=2, count=15):
        decided, full = asdict(Explainer(decider).decide(values)), asdict(explained)
        assert orjson.loads(orjson.dumps(explained)) == full
        for step, fuller in zip(decided.pop("path"), full["path"], strict=True):
            assert step.items() <= fuller.items()
        assert decided.items() <= full.items()


def test_every_step_is_true_of_the_applicant():
    operators = set()
    for decider, values, explained in explained_applicants("two classes"):
        assert [step.node for step in explained.path] + [explained.leaf] == decider.model.tree.path_to(explained.leaf)
        for step in explained.path:
            operators.add(step.operator)
            assert step.value == named(decider, values)[step.feature]
            assert step.samples == decider.model.tree.samples[step.next_node]
            if step.value is None:
                assert step.operator == "is_missing"
                assert step.text.startswith(f"{step.feature} is missing")
            elif step.operator == "unseen":
                assert step.feature in {warning.column for warning in explained.warnings}
            else:
                assert passes(step, step.value)
                assert "missing" not in step.text
    assert operators == {"<=", ">", "in", "is_missing", "is_present", "unseen"}


@pytest.mark.parametrize("seed", range(8))
def test_a_rule_matches_exactly_the_rows_of_its_leaf(seed):
    decider = random_model(seed)
    rules = {leaf: Explainer(decider).rule(leaf) for leaf in decider.model.tree.leaves}

    def meets(condition, value):
        if value is None:
            return condition.includes_missing
        return condition.includes_unseen if value == NEW_CATEGORY else passes(condition, value)

    rows = applicants(decider, seed, 100)
    for values, leaf in zip(rows, decider.model.tree.apply(encode(decider, rows)), strict=True):
        row = named(decider, values)
        assert [node for node, rule in rules.items() if all(meets(c, row[c.feature]) for c in rule)] == [leaf]


def test_the_text_of_an_applicants_rule_covers_their_missing_and_unseen_values():
    for decider, values, explained in explained_applicants("two classes"):
        features = [condition.feature for condition in explained.rule]
        assert features == list(dict.fromkeys(step.feature for step in explained.path))
        for condition in explained.rule:
            value = named(decider, values)[condition.feature]
            assert value is not None or "missing" in condition.text
            assert value != NEW_CATEGORY or re.search("not seen|provided", condition.text)


@pytest.mark.parametrize("kind", KINDS)
def test_contributions_lead_from_the_baseline_to_the_prediction(kind):
    for decider, _, explained in explained_applicants(kind):
        end = explained.probabilities[label_key(explained.explained_class)] if decider.classes else explained.prediction
        assert explained.baseline + sum(explained.contributions.values()) == pytest.approx(end)


def test_a_linear_leafs_equation_gives_its_prediction():
    for decider, values, explained in explained_applicants("linear leaves"):
        row = named(decider, encode(decider, [values])[0])
        inputs = [(t.coefficient, row[t.feature], t.when_missing) for t in explained.equation.terms]
        total = explained.equation.intercept + sum(
            slope * (other if math.isnan(x) else x) for slope, x, other in inputs
        )
        assert total == pytest.approx(explained.prediction, abs=1e-9)


def test_a_value_that_overflows_a_linear_leaf_is_refused_by_name():
    decider = random_model(0, classes=(), linear=True)
    decider.model.tree.slope[:, 0] = 10.0
    with pytest.raises(InputError, match="'count' is so large"):
        Explainer(decider).decide([1e308, 0.1, "a", "no", None])


@given(st.floats(-1.7e308, 1.7e308))
@example(2.5e-9)
@example(1.6e308)
@example(16777216.5)
@example(-0.0)
@example(0.1 + 0.2)
@example(0.00005)
def test_text_quotes_the_threshold_that_ran(threshold):
    explainer = Explainer(stump(Column("x"), threshold))
    for value in (math.nextafter(threshold, -math.inf), threshold, math.nextafter(threshold, math.inf)):
        decided = explainer.decide([value])
        (step,) = decided.path
        words, digits = re.fullmatch("x is (at most|more than) (.+)", step.text).groups()
        assert float(digits.replace(",", "")) == step.operand == threshold
        assert (words == "at most") == (step.operator == "<=") == (decided.prediction == "bad") == (value <= threshold)


@given(st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1)), st.sampled_from([-1e-11, 0, 1e-11, 0.5 / 86400]))
def test_a_step_on_a_date_is_true_to_the_second(moment, offset):
    moment = moment.replace(microsecond=0)
    explainer = Explainer(stump(Column("opened", "date"), days_of(moment) + offset))
    for seconds in (-1, 0, 1):
        value = moment + timedelta(seconds=seconds)
        (step,) = explainer.decide([value.isoformat()]).path
        assert (value <= datetime.fromisoformat(step.operand)) == (step.operator == "<=")


@pytest.mark.parametrize(
    ("column", "threshold", "value", "text"),
    [
        (Column("income"), 60000.0, 41000, "income is at most 60,000"),
        (Column("income"), 1234567.25, 2e6, "income is more than 1,234,567.25"),
        (Column("x"), 2.5e-9, 1e-9, "x is at most 2.5e-09"),
        (Column("x"), 0.00005, 0, "x is at most 0.00005"),
        (Column("built", whole=True, low=1950, high=2020), 2004.5, 2010, "built is more than 2004.5"),
        (Column("opened", "date"), 19000 + 86399 / 86400, "2022-01-08T18:00:00", "opened is on or before 2022-01-08"),
        (Column("opened", "date"), 19000 + 86399 / 86400, "2022-01-09", "opened is after 2022-01-08"),
        (Column("opened", "date"), 19000.0, "2022-01-08T18:00:00", "opened is after 2022-01-08 00:00:00"),
    ],
)
def test_steps_are_worded_for_a_person(column, threshold, value, text):
    assert Explainer(stump(column, threshold)).decide([value]).path[0].text == text


def test_a_label_stands_for_the_name_in_text_only():
    explainer = Explainer(stump(Column("dti"), 0.4), {"dti": FeatureInfo(label="debt to {income}")})
    (step,) = explainer.decide([0.5]).path
    assert (step.feature, step.text) == ("dti", "debt to {income} is more than 0.4")


def test_long_lists_of_categories_are_short_in_text_and_whole_in_the_operand():
    column = Column("job", "categorical", ("missing", "nurse, senior", *(f"job {code}" for code in range(298))))
    split = (0, CATEGORY, {code: int(code > 1) for code in range(300)}, -1)
    X = [[code] for code in range(300)]
    explainer = Explainer(model_from([column], X, [0, 0] + [1] * 298, lambda _, depth: None if depth else split))
    assert explainer.decide(["missing"]).path[0].text == "job is “missing” or “nurse, senior”"
    (step,) = explainer.decide(["job 7"]).path
    assert (step.text, len(step.operand)) == ("job is not “missing” or “nurse, senior”", 298)
    assert explainer.rule_text(2) == "job is not “missing” or “nurse, senior”"
    halves = (0, CATEGORY, {code: code % 2 for code in range(300)}, -1)
    explainer = Explainer(model_from([column], X, [0, 1] * 150, lambda _, depth: None if depth else halves))
    assert explainer.decide(["job 7"]).path[0].text == "job is one of a group of 150 values"


def test_a_split_on_being_missing_has_no_threshold():
    X, split = [[math.nan], [5], [6]], (0, PRESENCE, None, 1)
    explainer = Explainer(model_from([Column("x")], X, [0, 1, 1], lambda _, depth: None if depth else split))
    assert [explainer.rule_text(node) for node in range(3)] == ["always", "x is provided", "x is missing"]
    assert not explainer.decide([None]).needs_review


def test_a_missing_value_that_training_never_saw_is_flagged():
    explainer = Explainer(stump(Column("x"), 1.5))
    decided = explainer.decide([None])
    assert decided.needs_review
    assert [(warning.code, warning.column) for warning in decided.warnings] == [("unseen_missing", "x")]
    assert explainer.rule_text(decided.leaf) == "x is at most 1.5"
    assert explainer.rule_text(decided.leaf, complete=True) == "x is at most 1.5, or missing"
