"""Formulas, inputs and grades in each export. The runnable ones are run by independent engines."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests import engines
from tests.core.policy.test_rules import rule, under
from tests.core.random_cards import random_card
from tests.core.random_models import chain, stump
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.export.readable.card import printed_card
from whytree.core.analysis.export.readable.dot import to_dot
from whytree.core.analysis.export.readable.svg import to_svg
from whytree.core.analysis.export.readable.text import to_text
from whytree.core.analysis.export.runnable.onnx import to_onnx
from whytree.core.analysis.export.runnable.pmml import to_pmml
from whytree.core.analysis.export.runnable.sql import to_sql
from whytree.core.analysis.export.runnable.sql_formulas import with_derived_fields
from whytree.core.imports.pmml.elements import PmmlError
from whytree.core.imports.pmml.reader import read_pmml
from whytree.core.policy.grades import Grade
from whytree.core.schema.columns import Column
from whytree.core.schema.formulas import Formula
from whytree.core.schema.reading import Reading

engine, jpmml, old_onnx = engines.engine, engines.jpmml, engines.old_onnx

FLAG = Column("flag", "categorical", ("hit", "clear"))
READINGS = {"flag": Reading(type="categorical", labels=FLAG.categories, only_labels=True, declared=True)}
SENT = (Column("a"), Column("b"), Column("from", "date"), Column("to", "date"), FLAG)
FORMULAS = {
    "ratio": Formula("a / b", {"b": (-9.0, 9999.99)}),
    "of others": Formula("max(min(ratio, 1), years, -a) - ratio"),
    "years": Formula("(max(to, from) - from) / 365.25"),
    "in order": Formula("1 / 3 * a + 0.1 + b - 0.3 - -2 + 1 / b * a"),
    "nearly one": Formula("a * 1.00000001 + 1e-60"),
    "inner zero": Formula("min(1 / (1 / a), 5)"),
    "value 1": Formula("a - b"),
}
GRADES = (
    Grade("it's A", from_probability=0.9, terms={"apr": 7.9, "APR": "low", "secured": False}),
    Grade("B", from_probability=0, terms={"apr": 12}),
)
RULES = (
    rule("cap", ("ratio", ">", 0.5)),
    rule("floor", ("ratio", ">=", 0.4), ("flag", "in", ["hit"])),
    rule("no ratio", ("ratio", "is_missing", None), action="refer"),
    rule("level", ("value 1", "in", [0]), action="refer"),
)


def deciding(formulas=FORMULAS, rules=RULES):
    """A tree that approves a ratio over a quarter. A rule that seldom holds tests each other derived field."""
    others = [name for name in formulas if name != "ratio"]
    more = (rule(name, (name, "in", [123456]), action="refer") for name in others)
    columns = (*SENT, *map(Column, others))
    return under(stump(Column("ratio"), 0.25), *rules, *more, derived=formulas, columns=columns, grades=GRADES)


def applicants():
    """Ratios on the threshold and on each bound, and beside them, with zeros, codes and missing parts."""
    rng = np.random.default_rng(0)
    pairs = [(14400, 36000), (14399, 36000), (1, 4), (1, 2), (7, 20), (0, -3), (0, 0), (-2, -5), (3, 3), (1, 0)]
    pairs += [(math.nextafter(mark, side), 1) for mark in (0.25, 0.4, 0.5) for side in (0, 1)]
    pairs += [(1, -9), (4000, 9999.99), (None, 2), (2, None), (None, None), *rng.uniform(1, 9, (12, 2)).tolist()]
    dates = ["2024-02-29", "1969-12-31T23:59:59", "2021-03-01T10:20:30", "2000-01-01", None]
    days = lambda: [dates[at] for at in rng.integers(len(dates), size=2)]  # noqa: E731
    return [[*pair, *days(), flag] for pair in pairs for flag in ("hit", "clear", None)]


def verdicts(decider, rows):
    return [Explainer(decider).decide(decider.derivation.from_sent(list(row))) for row in rows]


def in_sql(engine, expression, rows, types=engines.TYPES):
    return engines.answers(engine, expression, {column.name: column.type for column in SENT}, rows, types)


@pytest.fixture(
    params=["onnx", "oldest onnx", pytest.param("pypmml", marks=pytest.mark.slow), "jpmml"],
)
def run(request):
    """Runs a decider's export on some rows, and gives each output, with None where it is missing."""
    if request.param in ("onnx", "pypmml"):
        answers = engines.onnx_answers if request.param == "onnx" else engines.pmml_answers
    else:
        answers = request.getfixturevalue("jpmml" if request.param == "jpmml" else "old_onnx")
    export = to_onnx if "onnx" in request.param else to_pmml

    def outputs(decider, rows):
        inputs = {
            column.name: [column.encode(value) if value and column.type == "date" else value for value in values]
            for column, values in zip(SENT, zip(*rows, strict=True), strict=True)
        }
        found = answers(export(decider, readings=READINGS), inputs)
        assert "errors" not in found
        return {name: [None if each == "" or each != each else each for each in own] for name, own in found.items()}

    return outputs


def test_onnx_and_pmml_give_each_derived_field_the_action_the_grade_and_its_terms(run):
    decider = deciding()
    rows = applicants()
    found = run(decider, rows)
    told = verdicts(decider, rows)
    for name in FORMULAS:
        assert found[f"derived_{name}"] == [each.derived[name] for each in told], name
    assert found["action"] == [each.action for each in told]
    assert found["action"][:4] == ["decline", "approve", "approve", "approve"]  # 14400 / 36000 is 0.4
    assert found["grade"] == [each.grade for each in told]
    terms = set(zip(found["grade"], found["term_apr"], found["term_APR_"], found["term_secured"], strict=True))
    assert terms == {("it's A", 7.9, "low", "false"), ("B", 12, None, None), (None, None, None, None)}


def test_sql_gives_each_derived_field_the_action_the_grade_and_its_terms(engine):
    decider = deciding()
    rows = applicants()
    told = verdicts(decider, rows)
    for name in FORMULAS:
        assert in_sql(engine, with_derived_fields(decider, f'"{name}"'), rows) == [each.derived[name] for each in told]
    for output in ("action", "grade", "prediction", "leaf"):
        assert in_sql(engine, to_sql(decider, output, READINGS), rows) == [getattr(each, output) for each in told]
    for output, term in (("term_apr", "apr"), ("term_APR_", "APR")):
        found = in_sql(engine, to_sql(decider, output, READINGS), rows)
        assert found == [(each.terms or {}).get(term) for each in told]


def test_sql_divides_whole_numbers_as_doubles_and_ignores_a_column_of_a_derived_name(engine):
    types = engines.TYPES | {"numeric": "INTEGER"}
    columns = {column.name: column.type for column in SENT} | {"ratio": "numeric"}
    rows = [[14400, 36000, None, None, flag, 7] for flag in ("hit", "clear")]
    assert engines.answers(engine, to_sql(deciding(), "action"), columns, rows, types) == ["decline", "approve"]


def test_a_result_that_overflows_is_missing(run):
    found = run(deciding({"ratio": Formula("a * a - b * b")}, ()), [[1e200, b, None, None, None] for b in (1, 1e200)])
    assert found["derived_ratio"] == [None, None]


UNLISTED = [[1, 3, None, None, flag] for flag in ("clear", "Y")]


def test_onnx_and_pmml_refer_a_category_that_an_input_does_not_list(run):
    assert run(deciding(), UNLISTED)["action"] == ["approve", "refer"]


def test_sql_refers_a_category_that_an_input_does_not_list_and_predicts_nothing(engine):
    for output, expected in {"action": ["approve", "refer"], "prediction": ["good", None]}.items():
        assert in_sql(engine, to_sql(deciding(), output, READINGS), UNLISTED) == expected


def longest(operations):
    """Formulas of so many operations, in each shape that would grow or nest too fast if it were written plainly."""
    return {
        "ratio": Formula(f"min({', '.join(['a', 'b'] * (operations // 2))})"),
        "chain": Formula("a" + " + b" * operations),
        "signs": Formula("-" * operations + "a"),
        "nested": Formula("a + b / (" * 10 + "to - from" + ")" * 10),
    }


def test_the_longest_formulas_run_in_sql(engine):
    decider = deciding(longest(100), ())
    rows = applicants()[::9]
    told = verdicts(decider, rows)
    total = with_derived_fields(decider, '"ratio" + "chain" + "signs" + "nested"')
    parts = [list(each.derived.values()) for each in told]
    assert in_sql(engine, total, rows) == [None if None in own else own[0] + own[1] + own[2] + own[3] for own in parts]


@pytest.mark.parametrize("export", [to_sql, to_pmml, to_onnx])
def test_an_export_grows_only_as_fast_as_its_formulas(export):
    assert len(export(deciding(longest(100), ()))) < 2.1 * len(export(deciding(longest(50), ())))


def test_the_grade_of_a_deep_tree_on_a_formula_fits_in_each_parser(engine):
    decider = under(chain(40), derived={"x": Formula("a - b")}, columns=SENT, grades=GRADES)
    rows = [[a, 1, None, None, None] for a in (None, *range(42), 999)]
    assert in_sql(engine, to_sql(decider, "grade"), rows) == [each.grade for each in verdicts(decider, rows)]


@pytest.mark.parametrize("policy", [{"grades": GRADES}, {"derived": {"x": Formula("a / b")}, "columns": SENT}])
def test_pmml_with_formulas_or_grades_is_not_imported_as_a_plain_tree(policy):
    with pytest.raises(PmmlError, match="/export gives"):
        read_pmml(to_pmml(under(stump(Column("x"), 1.0), **policy)).encode())


def test_the_text_states_the_inputs_the_formulas_and_the_grades():
    lines = to_text(deciding({"ratio": FORMULAS["ratio"]}, RULES[:1]), READINGS).splitlines()
    assert lines[2].endswith("grade it's A]") and "grade" not in lines[1]
    assert lines[lines.index("Inputs and derived fields:") + 1 :] == [
        "  The input flag is one of {hit, clear}. Any other value is refused.",
        "  Work out ratio = a / b. It is missing if b is -9 or 9999.99.",
        "  Round no result. It is missing if a part is missing, or if a divisor is zero.",
        "",
        "Policy, whatever the model says:",
        "  decline if ratio > 0.5  [rule cap]",
        "",
        "Grades:",
        "  An applicant who is not declined gets the first of these grades that they reach.",
        "  Grade it's A, where the probability of good is at least 0.9: apr 7.9, APR low, secured false.",
        "  Grade B, for all the rest: apr 12.",
    ]


@pytest.mark.parametrize("export", [to_text, to_dot, to_svg])
@pytest.mark.parametrize("model", [lambda: stump(Column("x"), 1.0), lambda: random_card(7)], ids=["tree", "card"])
def test_each_readable_export_states_the_whole_policy(export, model):
    policy = {"derived": {"r": Formula("a / b")}, "columns": (*SENT, Column("r")), "grades": GRADES}
    written = export(under(model(), rule("cap", ("r", "in", [2])), **policy), readings=READINGS)
    assert all(words in written for words in ("{hit, clear}", "r = a / b", "decline if r in {2}", "rest: apr 12"))


def test_a_card_gives_the_score_at_which_a_grade_by_probability_starts():
    card = random_card(7)
    middle = len(card.model.values) // 2
    start = card.model.values[middle - 1 : middle + 1, card.favorable].mean()
    graded = under(card, grades=(replace(GRADES[1], from_probability=start),))
    assert f"Grade B, from a score of {card.model.score_at(middle)}: apr 12." in printed_card(graded).instructions
