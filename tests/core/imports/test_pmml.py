"""PMML trees, against the JPMML engine and examples worked by hand."""

import codecs
import itertools
import math

import numpy as np
import pytest

from tests import engines
from tests.core.analysis.export.agreement import decided, hard_rows
from tests.core.imports.documents import (
    HOMES,
    LAST,
    NULL,
    STRATEGIES,
    TRUE,
    VALUES,
    among,
    answers,
    compound,
    document,
    either,
    every_row,
    field,
    node,
    random_document,
    simple,
    tag,
    values,
)
from tests.core.policy.test_rules import rule, under
from tests.core.random_models import random_model, stump
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.export.readable.text import to_text
from whytree.core.analysis.export.runnable.onnx import to_onnx
from whytree.core.analysis.export.runnable.pmml import to_pmml
from whytree.core.imports.imported import with_favorable
from whytree.core.imports.pmml import unfolding
from whytree.core.imports.pmml.elements import PmmlError
from whytree.core.imports.pmml.reader import read_pmml
from whytree.core.policy.document import fingerprint, from_document, to_document
from whytree.core.schema.columns import Column

jpmml = engines.jpmml
LOW = simple("x", "lessThan", 2)


def read(text):
    return read_pmml(text.encode()).decider


def assert_as_jpmml(jpmml, text, inputs):
    """A row that it gives no prediction, or refuses, must be flagged."""
    decider = read(text)
    outputs = [
        tag("OutputField", name=f"p{label}", optype="continuous", dataType="double", feature="probability", value=label)
        for label in decider.classes
    ]
    has_shares = decider.classes and "ScoreDistribution" in text
    found = jpmml(
        text.replace("</MiningSchema>", f"</MiningSchema>{tag('Output', *outputs) * bool(has_shares)}"), inputs
    )
    expected = list(zip(found["status"], *(found[f"p{each}"] for each in decider.classes if has_shares), strict=True))
    ours = [each and each[: len(expected[0])] for each in answers(decider, inputs)]
    assert ours == [None if each[0] is None else pytest.approx(each, abs=1e-12) for each in expected]
    return [each[0] for each in expected]


@pytest.mark.parametrize("target", ["string", "double"])
@pytest.mark.parametrize("no_true_child", [LAST, NULL])
@pytest.mark.parametrize("strategy", STRATEGIES[:4])
def test_random_trees_score_as_in_jpmml(jpmml, strategy, no_true_child, target):
    for seed in range(3):
        assert_as_jpmml(jpmml, random_document(seed, strategy, no_true_child, target), every_row())


INTERVAL = tag("Interval", closure="openClosed", leftMargin=0, rightMargin=3)
OUTLIERS = {"lowValue": 1, "highValue": 2.5}


@pytest.mark.parametrize(
    "treatment",
    [
        {},
        {"invalidValueTreatment": "asIs"},
        {"invalidValueTreatment": "asMissing"},
        {"invalidValueTreatment": "asMissing", "missingValueReplacement": True},
        {"invalidValueTreatment": "asValue", "invalidValueReplacement": True},
        {"missingValueTreatment": "returnInvalid"},
    ],
    ids=str,
)
def test_invalid_and_missing_values_are_treated_as_in_jpmml(jpmml, treatment):
    fields = {"x": field("x", "double", INTERVAL), "home": field("home", "string", *values(*HOMES))}
    mining = {
        name: {key: stand_in if given is True else given for key, given in treatment.items()}
        for name, stand_in in (("x", 2.5), ("home", "rent"))
    }
    by_home = node(among("home", HOMES[1:3]), "b"), node(among("home", HOMES[1:3], "isNotIn"), "c")
    root = node(TRUE, "d", node(LOW, "a"), node(simple("x", "greaterOrEqual", 2), "e", *by_home))
    text = document(root, fields, mining=mining, missingValueStrategy="lastPrediction")
    # JPMML looks at a field only when the path tests it, so these rows have an odd home only where it does.
    rows = [(x, home) for x in VALUES["x"] for home in (VALUES["home"] if x in (2, 2.5, 3) else HOMES)]
    assert len(set(assert_as_jpmml(jpmml, text, dict(zip(fields, zip(*rows, strict=True), strict=True))))) > 2


def test_an_invalid_value_is_flagged_even_off_the_path():
    decider = read(either(LOW, {"x": field("x"), "n": field("n", "double", INTERVAL)}))
    answer = Explainer(decider).decide([1, 4])
    assert (answer.prediction, answer.needs_review) == ("good", True)
    assert [(each.code, each.column) for each in answer.warnings] == [("no_prediction", "n")]


@pytest.mark.parametrize("how", ["asIs", "asMissingValues", "asExtremeValues"])
def test_outliers_are_treated_as_in_jpmml(jpmml, how):
    tests = simple("x", "lessThan", 1), simple("x", "equal", 1), simple("x", "lessOrEqual", 2.5), TRUE
    root = node(TRUE, "e", *map(node, tests, "abcd"))
    mining = {"x": {"outliers": how, **OUTLIERS}}
    assert_as_jpmml(jpmml, document(root, mining=mining, missingValueStrategy="lastPrediction"), every_row())


@pytest.mark.parametrize("kind", ["double", "float"])
@pytest.mark.parametrize("operator", ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual", "equal"])
def test_values_beside_a_threshold_go_as_in_jpmml(jpmml, operator, kind):
    single = np.float32(0.1)
    marks = [0.1, float(single), *((float(single) + float(np.nextafter(single, np.float32(to)))) / 2 for to in (0, 1))]
    x = [math.nextafter(mark, side) for mark in marks for side in (0, mark, 1)]
    found = assert_as_jpmml(jpmml, either(simple("x", operator, 0.1), {"x": field("x", kind)}), {"x": x})
    assert set(found) == {"good", "bad"}


@pytest.mark.parametrize("types", [("float", "double"), ("double", "float"), ("double", "float", "double")], ids=str)
@pytest.mark.parametrize("operator", ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"])
@pytest.mark.parametrize("threshold", [0.1, 0.7])  # one is just under its nearest float, and one just over
def test_a_field_that_is_only_cast_goes_as_in_jpmml(jpmml, types, operator, threshold):
    names = ["x", "once", "twice"][: len(types)]
    casts = [
        tag("DerivedField", tag("FieldRef", field=before), name=name, optype="continuous", dataType=kind)
        for before, name, kind in zip(names, names[1:], types[1:], strict=False)
    ]
    test = simple(names[-1], operator, threshold)
    text = either(test, {"x": field("x", types[0])}, extra=tag("LocalTransformations", *casts))
    floats = [float(np.nextafter(np.float32(threshold), np.float32(to))) for to in (0, threshold, 1)]
    marks = [threshold, *floats, *(sum(pair) / 2 for pair in itertools.pairwise(floats))]
    x = [math.nextafter(mark, side) for mark in marks for side in (0, mark, 1)]
    assert set(assert_as_jpmml(jpmml, text, {"x": x})) == {"good", "bad"}


def test_functions_and_derived_fields_that_the_tree_does_not_test_are_ignored():
    unused = tag("TransformationDictionary", tag("DefineFunction", name="tidy"), DERIVED)
    assert fingerprint(read(either(LOW).replace("<TreeModel", unused + "<TreeModel"))) == fingerprint(read(either(LOW)))


@pytest.mark.parametrize("operator", ["and", "or"])
def test_a_predicate_over_many_fields_takes_one_split_for_each(operator):
    names = [f"x{n}" for n in range(200)]
    test = compound(operator, *(simple(name, "lessThan", 1) for name in names))
    decider = read(either(test, {name: field(name) for name in names}))
    assert decider.model.n_splits == 200
    inputs = {name: [0, 1, 0, 0, None] for name in names} | {"x150": [0, 1, 1, None, 0]}
    mixed = "bad" if operator == "and" else "good"
    assert [each[0] for each in answers(decider, inputs)] == ["good", "bad", mixed, mixed, mixed]


def test_a_long_predicate_that_must_tell_missing_from_false_gets_a_limited_amount_of_work(monkeypatch):
    monkeypatch.setattr(unfolding, "SPARE_TESTS", 20_000)
    names = [f"x{n}" for n in range(40)]
    test = compound("and", *(simple(name, "lessThan", 1) for name in names))
    text = either(test, {name: field(name) for name in names}, missingValueStrategy="nullPrediction")
    imported = read_pmml(text.encode())
    assert "missing_values_limited" in {warning.code for warning in imported.warnings}
    assert imported.decider.model.n_splits < 1000
    inputs = {name: [0, 0, 0] for name in names} | {"x30": [0, 1, None]}
    assert [each and each[0] for each in answers(imported.decider, inputs)] == ["good", "bad", None]
    monkeypatch.setattr(unfolding, "SPARE_TESTS", 100)
    with pytest.raises(PmmlError, match="Use shorter ones"):
        read(text)


def test_a_long_list_of_equalities_is_one_test(monkeypatch):
    monkeypatch.setattr(unfolding, "SPARE_TESTS", 100)
    decider = read(either(compound("or", *(simple("home", "equal", f"z{n}") for n in range(2000)))))
    found = answers(decider, {"x": [0] * 3, "n": [0] * 3, "home": ["z1999", "z2000", None]})
    assert [each[0] for each in found] == ["good", "bad", "bad"]


@pytest.mark.parametrize("policy", ["decline", "refer", "band"])
def test_an_export_with_a_policy_is_sent_to_the_versions_own_file(policy):
    decider = stump(Column("x"), 5.0)
    rules = [] if policy == "band" else [rule("large", ("x", ">", 9), action=policy)]
    with pytest.raises(PmmlError, match=r"\{version\}/export"):
        read(to_pmml(under(decider, *rules, refer_from=0.2 if policy == "band" else None)))


def test_ordinals_and_booleans_go_as_in_jpmml(jpmml):
    grade = tag("DataField", *values("low", "mid", "high"), name="grade", optype="ordinal", dataType="string")
    test = compound("and", simple("grade", "greaterOrEqual", "mid"), simple("owner", "equal", "true"))
    rows = itertools.product(["low", "mid", "high", "top", None], ["true", "false", None])
    inputs = dict(zip(("grade", "owner"), zip(*rows, strict=True), strict=True))
    found = assert_as_jpmml(jpmml, either(test, {"grade": grade, "owner": field("owner", "boolean")}), inputs)
    assert found.count("good") == 2


@pytest.mark.parametrize(("operator", "expected"), [("lessThan", ["good", "bad"]), ("greaterOrEqual", ["bad", "good"])])
def test_a_boolean_is_compared_with_a_number_as_r_does(operator, expected):
    decider = read(either(simple("owner", operator, 0.5), {"owner": field("owner", "boolean")}))
    assert [each[0] for each in answers(decider, {"owner": ["false", "true"]})] == expected


def test_a_leaf_with_no_rows_gives_its_score():
    empty = tag("ScoreDistribution", value="good", recordCount=0, confidence="NaN")
    decider = read(either(LOW + empty, {"x": field("x")}))
    assert answers(decider, {"x": [1]}) == [("good", 0, 1)]


def test_a_regressions_target_is_limited_and_rescaled_as_in_jpmml(jpmml):
    targets = tag("Targets", tag("Target", field="status", max=5, rescaleFactor=2, rescaleConstant=0.5))
    text = document(node(TRUE, None, node(LOW, 1), node(TRUE, 9)), target="double", extra=targets)
    assert set(assert_as_jpmml(jpmml, text, every_row())) == {2.5, 10.5}


@pytest.mark.parametrize(
    ("strategy", "without_x", "without_both"),
    [
        # 40 of the 100 rows are under 2. A renter among those reaches (9, 1), and the other 60 are (12, 48).
        ("weightedConfidence", 0.4 * 0.1 + 0.6 * 0.8, 0.4 * (0.25 * 0.1 + 0.75 * 0.5) + 0.6 * 0.8),
        ("aggregateNodes", (1 + 48) / 70, (1 + 15 + 48) / 100),
    ],
)
def test_the_strategies_that_mix_nodes_give_the_worked_figures(strategy, without_x, without_both):
    """No engine at hand has these two."""

    def counted(test, bad, good, *children):
        return node(test, "good" if good > bad else "bad", *children, counts={"bad": bad, "good": good})

    homes = counted(simple("home", "equal", "rent"), 9, 1), counted(simple("home", "notEqual", "rent"), 15, 15)
    root = counted(TRUE, 36, 64, counted(LOW, 24, 16, *homes), counted(simple("x", "greaterOrEqual", 2), 12, 48))
    inputs = {"x": [1, None, None], "n": [0] * 3, "home": ["rent", "rent", None]}
    found = answers(read(document(root, missingValueStrategy=strategy)), inputs)
    assert [each[2] for each in found] == pytest.approx([0.1, without_x, without_both])
    assert [each[0] for each in found] == ["bad", "good", "good"]


def test_a_score_wins_over_the_likeliest_class_with_or_without_a_favorable_label():
    leaves = node(LOW, "bad", counts={"bad": 3, "good": 7}), node(TRUE, "good", counts={"bad": 1, "good": 9})
    decider = read(document(node(TRUE, None, *leaves), {"x": field("x")}))
    favoring = with_favorable(decider, 1)
    for each in (decider, favoring):
        assert answers(each, {"x": [1, 2]}) == [("bad", 0.3, 0.7), ("good", 0.1, 0.9)]
    assert favoring.cutoff == 0.71 and not favoring.relabelled


def test_a_leaf_with_no_prediction_is_marked_in_the_text():
    root = node(TRUE, "bad", node(LOW, "bad"), node(simple("x", "greaterThan", 3), "good"))
    lines = to_text(read(document(root, {"x": field("x")}))).splitlines()
    assert ["x ≤ 3" in line for line in lines if "for review" in line] == [True]


def test_a_path_quotes_the_files_own_bound():
    explainer = Explainer(read(either(simple("x", "lessThan", 2.45))), wording=Wording(shortest_bounds=True))
    texts = [explainer.decide([x, 0, "own"]).path[0].text for x in (1, 2.45)]
    assert texts == ["x is less than 2.45", "x is at least 2.45"]


def test_rows_past_the_room_for_surrogates_are_flagged_and_never_answered_wrongly(jpmml, monkeypatch):
    names = "abcdef"

    def grown(test, depth):
        turn = names[depth:] + names[:depth]
        sides = ([simple(name, side, depth + 1) for name in turn] for side in ("lessThan", "greaterOrEqual"))
        below = [grown(compound("surrogate", *side), depth + 1) for side in sides] if depth < 3 else []
        return node(test, next(scores), *below)

    scores = itertools.count()
    text = document(grown(TRUE, 0), {name: field(name) for name in names}, target="double", noTrueChildStrategy=LAST)
    rows = list(itertools.product([0, 5, None], repeat=6))
    inputs = dict(zip(names, zip(*rows, strict=True), strict=True))
    expected = assert_as_jpmml(jpmml, text, inputs)
    monkeypatch.setattr(unfolding, "SPARE_NODES", 0)
    imported = read_pmml(text.encode())
    assert "missing_values_limited" in {warning.code for warning in imported.warnings}
    found = answers(imported.decider, inputs)
    assert None in found
    for row, ours, theirs in zip(rows, found, expected, strict=True):
        assert ours == (theirs,) or (ours is None and None in row)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_imported_tree_is_stored_and_exported_with_its_gaps(strategy):
    decider, inputs = read(random_document(3, strategy, NULL)), every_row()
    expected = answers(decider, inputs)
    assert None in expected
    assert answers(from_document(to_document(decider)), inputs) == expected
    found = engines.onnx_answers(to_onnx(decider), inputs)
    rows = zip(found["needs_review"], found["prediction"], found["probabilities"], strict=True)
    assert [None if flagged else (label, *shares) for flagged, label, shares in rows] == expected


@pytest.mark.parametrize("classes", [("bad", "good"), (0, 1), (False, True), ()])
def test_an_exported_tree_comes_back_with_the_same_predictions(classes):
    original = random_model(2, classes, depth=7, features=range(4))
    rows = [[*row[:4], None] for row in hard_rows(original, 300)]
    before, after = decided(original, rows), decided(read(to_pmml(original)), rows)
    assert (after["prediction"], after.get("probabilities")) == (before["prediction"], before.get("probabilities"))


def test_a_tree_thousands_of_levels_deep_is_read():
    levels = "".join(f"<Node>{TRUE}{node(simple('x', 'lessThan', at), at)}" for at in range(3000))
    decider = read(document(levels + node(TRUE, -1) + "</Node>" * 3000, {"x": field("x")}, target="double"))
    assert answers(decider, {"x": [-1, 1500.5, 3000, None]}) == [(0,), (1501,), (-1,), (-1,)]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: f'<?xml version="1.0" encoding="UTF-16"?>{text}'.encode("utf-16"),
        lambda text: f'\r\n<?xml version="1.0" encoding="windows-1252"?>\r\n{text}'.encode("cp1252"),
        lambda text: text.replace(' xmlns="http://www.dmg.org/PMML-4_4"', "").encode(),
        lambda text: text.replace(TRUE, f"<!-- a note --><Extension><Node/></Extension>{TRUE}").encode(),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(saved):
    text = either(simple("home", "equal", "café"))
    assert fingerprint(read_pmml(saved(text)).decider) == fingerprint(read(text))


DERIVED = tag("DerivedField", tag("Apply", tag("FieldRef", field="x"), function="exp"), name="grown")
ROUNDED = tag("DerivedField", tag("FieldRef", field="x"), name="grown", dataType="integer")
CIRCULAR = tag("DerivedField", tag("FieldRef", field="grown"), name="grown")
GROWN = simple("grown", "lessThan", 2)
REFUSED = {
    "<MiningModel>": either(LOW).replace("TreeModel", "MiningModel"),
    "<Scorecard>": either(LOW).replace("TreeModel", "Scorecard"),
    "tests <DerivedField name='grown'>": either(GROWN, extra=tag("LocalTransformations", DERIVED)),
    "Transformations cannot": either(GROWN, extra=tag("LocalTransformations", ROUNDED)),
    "already transformed": either(GROWN, extra=tag("LocalTransformations", CIRCULAR)),
    "holds <Regression>": document(node(TRUE, 1, tag("Regression")), target="double"),
    "isScorable": either(LOW, isScorable="false"),
    "missingValueStrategy='guess'": either(LOW, missingValueStrategy="guess"),
    "operator='like'": either(simple("x", "like", 2)),
    "tests 'y'": either(simple("y", "equal", 2)),
    "'many' where a number belongs": either(simple("x", "equal", "many")),
    "not an ordinal field": either(simple("home", "lessThan", "own")),
    "dataType='time'": either(LOW, {"x": field("x", "time")}),
    "has no predicate": document(node("", "good")),
    "fewer than two classes": document(node(TRUE, "good")),
    "not well-formed": either(LOW)[:-9],
    "root is 'html'": "<html/>",
    "XML entity": '<!DOCTYPE PMML [<!ENTITY a "b">]>' + either(LOW),
    "within 100 others": either('<CompoundPredicate booleanOperator="or">' * 101 + LOW + "</CompoundPredicate>" * 101),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_a_tree_cannot_say_is_refused_by_name(cause):
    with pytest.raises(PmmlError, match=cause):
        read(REFUSED[cause])
