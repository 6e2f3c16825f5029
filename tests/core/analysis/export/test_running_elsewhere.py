"""ONNX, PMML and every output of SQL, each run by an independent engine."""

import sys

import numpy as np
import pytest

from tests import engines
from tests.core.analysis.export.agreement import (
    assert_sql_agrees,
    by_onnx,
    by_pmml,
    decided,
    from_pmml,
    hard_rows,
    inputs_of,
)
from tests.core.bureau import grown
from tests.core.policy.test_rules import rule, ruled, under
from tests.core.random_cards import random_card
from tests.core.random_models import chain, fan, model_from, random_model, stump
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.export.readable.text import to_text
from whytree.core.analysis.export.runnable.onnx import to_onnx
from whytree.core.analysis.export.runnable.pmml import to_pmml
from whytree.core.analysis.export.runnable.sql import to_sql
from whytree.core.kit.feedback import InputError
from whytree.core.models.routing import CATEGORY, THRESHOLD, UNSEEN_BRANCH
from whytree.core.schema.columns import Column

engine, jpmml, old_onnx = engines.engine, engines.jpmml, engines.old_onnx
FORMATS = pytest.mark.parametrize("run", [by_onnx, pytest.param(by_pmml, marks=pytest.mark.slow)])


def ruled_card(seed):
    card, policy = random_card(seed, favorable=seed % 2), ruled(seed).policy
    return under(card, *policy.rules, refer_from=card.cutoff - 0.05, columns=policy.columns)


def with_codes():
    decider = grown(1, 150).decider
    coded = next(column for column in decider.columns if column.codes)
    rules = rule("a", (coded.name, ">", 40)), rule("b", (coded.name, "in", [coded.codes[0], 2]), action="refer")
    return under(decider, *rules, refer_from=0.4)


def twin_branches():
    """Two branches of a split are alike, but that missing values take the second."""
    columns = [Column("home", "categorical", tuple("abcde")), Column("x")]
    X = [[0, 0], [3, 1], [4, 1], [1, 0], [2, 0], [np.nan, 0]]
    by_rows = {6: (0, CATEGORY, {0: 0, 3: 0, 4: 0, 1: 1, 2: 2}, 2), 3: (1, THRESHOLD, 0.25, UNSEEN_BRANCH)}
    return model_from(columns, X, [0, 1, 1, 0, 1, 1], lambda rows, _: by_rows.get(len(rows)))


MODELS = {
    "deep tree": lambda: random_model(3, depth=14),
    "three classes": lambda: random_model(4, classes=(-1, 0, 7), favorable=None),
    "three with a favorable": lambda: random_model(5, classes=("a", "b", "c")),
    "regression": lambda: random_model(6, classes=()),
    "linear leaves": lambda: random_model(0, classes=(), linear=True, depth=3),
    "no split": lambda: model_from([Column("x")], [[0]], [1], lambda *_: None),
    "many branches": lambda: fan(150),
    "codes": with_codes,
    "scorecard": lambda: random_card(7),
    **{f"rules {seed}": lambda seed=seed: ruled(seed) for seed in range(4)},
    **{f"scorecard with rules {seed}": lambda seed=seed: ruled_card(seed) for seed in range(3)},
}


@FORMATS
@pytest.mark.parametrize("kind", MODELS)
def test_an_engine_says_all_that_a_decision_does(run, kind):
    decider = MODELS[kind]()
    rows = hard_rows(decider, 400)
    assert run(decider, rows) == decided(decider, rows)


@pytest.mark.parametrize("kind", MODELS)
def test_the_oldest_onnx_runtime_agrees(old_onnx, kind):
    decider = MODELS[kind]()
    rows = hard_rows(decider, 400)
    assert old_onnx(to_onnx(decider), inputs_of(decider, rows)) == decided(decider, rows)


def test_onnx_keeps_apart_branches_that_differ_only_in_missing_values(old_onnx):
    decider = twin_branches()
    rows = [[home, x] for home in (*"abcde", None) for x in (0, 1, None)]
    assert by_onnx(decider, rows) == old_onnx(to_onnx(decider), inputs_of(decider, rows)) == decided(decider, rows)


@pytest.mark.parametrize("kind", MODELS)
def test_a_second_pmml_engine_agrees(jpmml, kind):
    decider = MODELS[kind]()
    rows = hard_rows(decider, 200)
    found, expected = (
        from_pmml(jpmml(to_pmml(decider), inputs_of(decider, rows)), decider.classes),
        decided(decider, rows),
    )
    assert "errors" not in found
    if len(decider.classes) > 2:  # it divides them by their sum, which may miss 1 in the last digit
        np.testing.assert_allclose(found["probabilities"], expected.pop("probabilities"), rtol=1e-15)
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("kind", MODELS)
def test_sql_gives_every_output(engine, kind):
    decider = MODELS[kind]()
    assert_sql_agrees(engine, decider, hard_rows(decider, 100))


def test_the_hard_rows_meet_every_action_and_cause_for_review():
    deciders = [MODELS[kind]() for kind in ("codes", "rules 0", "rules 1")]
    answers = [Explainer(each).decide(row) for each in deciders for row in hard_rows(each, 100)]
    assert {each.action for each in answers} == {"approve", "refer", "decline"}
    assert {warning.code for each in answers for warning in each.warnings} == {
        *("unseen_category", "unseen_missing", "unseen_code", "out_of_range", "refer_band", "refer_rule")
    }


@FORMATS
@pytest.mark.parametrize("classes", [(False, True), (0, 1), (0.5, 2), ("it's", 'a "b" <&> \\')])
def test_awkward_names_stay_names_and_labels_keep_their_type(run, classes):
    names = ('<a href="x">', "a & b", "年収 %s", "two\nlines\\", "]]>")
    decider = random_model(1, classes, names=names, categories=('say "a"', "\\", "a  b", "R & <D>"))
    rows = hard_rows(decider, 200)
    found, expected = run(decider, rows), decided(decider, rows)
    assert found == expected
    assert isinstance(found["prediction"][0], bool | str) == isinstance(classes[0], bool | str)


@FORMATS
def test_an_output_gives_way_to_a_feature_of_its_name(run):
    found = run(stump(Column("action"), 5.0), [[5], [6]])
    assert found["action_"] == ["decline", "approve"]


def test_onnx_runs_a_tree_thousands_of_levels_deep():
    decider, rows = chain(2000), [[x] for x in (None, 0, 7, 8, 1001, 1999, 2000)]
    assert by_onnx(decider, rows) == decided(decider, rows)


@pytest.mark.slow
def test_a_scorecards_reason_codes_name_the_trees_furthest_below_their_mean():
    decider = random_card(2)
    model, rows = decider.model, hard_rows(decider, 200)
    info = {column.name: FeatureInfo(reason_code=f"R{at}") for at, column in enumerate(model.columns)}
    found = engines.pmml_answers(to_pmml(decider, feature_info=info), inputs_of(decider, rows))
    means = [
        np.average(np.take(own, tree.leaves), weights=tree.samples[tree.leaves])
        for tree, own in zip(model.arrays, model.card.points, strict=True)
    ]
    for row, code in zip(rows, found["reason_code_1"], strict=True):
        shortfalls = [
            mean - part.points for mean, part in zip(means, Explainer(decider).decide(row).parts, strict=True)
        ]
        assert (code and model.tree_of[int(code[1:])]) == (np.argmax(shortfalls) if max(shortfalls) > 0 else None)
    assert len(set(found["reason_code_1"])) > 2


@pytest.mark.parametrize(
    ("kind", "output", "cause"),
    [
        ("regression", "probability", "regression gives no probability"),
        ("three classes", "action", "no favorable label"),
        ("deep tree", "score", "a scorecard a score"),
        ("scorecard", "leaf", "Choose from prediction, probability, score, action"),
    ],
)
def test_an_output_that_a_model_lacks_is_refused(kind, output, cause):
    with pytest.raises(InputError, match=cause):
        to_sql(MODELS[kind](), output)


def test_a_name_that_xml_cannot_hold_is_refused():
    with pytest.raises(InputError, match="XML cannot hold"):
        to_pmml(stump(Column("a\x07b"), 1.0))


def test_onnx_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match=r"whytree\[onnx\]"):
        to_onnx(stump(Column("x"), 1.0))


def test_the_text_lists_the_policy():
    decider = stump(Column("income"), 5.0)
    rules = (
        rule("poor", ("income", "<", 2)),
        rule("odd", ("income", "in", [7, 9]), ("income", "is_present", None), action="refer"),
    )
    assert "Policy" not in to_text(decider)
    assert to_text(under(decider, *rules, refer_from=0.25)).splitlines()[-4:] == [
        "Policy, whatever the model says:",
        "  decline if income < 2  [rule poor]",
        "  refer if income in {7, 9} and income is present  [rule odd]",
        "  refer if the probability of good is at least 0.25 and under 0.5",
    ]
