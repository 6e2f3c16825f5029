import math
import sqlite3
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

from tests import engines
from tests.core.policy.test_rules import rule, under
from tests.core.random_models import applicants, chain, encode, fan, model_from, random_model, stump, with_model
from tests.engines import TYPES, answers
from whytree.core.analysis.export.runnable.sql import to_sql
from whytree.core.analysis.export.runnable.sql_terms import number
from whytree.core.kit.feedback import InputError
from whytree.core.models.routing import CATEGORY, THRESHOLD
from whytree.core.schema.columns import Column, days_of, describe_column

engine = engines.engine


def evaluate(engine, decider, rows, types=TYPES):
    return answers(engine, to_sql(decider), {column.name: column.type for column in decider.columns}, rows, types)


def assert_agrees(engine, decider, rows, types=TYPES):
    found, expected = evaluate(engine, decider, rows, types), decider.predict(encode(decider, rows)).tolist()
    if decider.classes:
        assert found == [decider.classes[position] for position in expected]
    else:
        assert [float(answer) for answer in found] == expected


def with_leaf_numbers(decider):
    """So that a row in the wrong leaf cannot have the right answer."""
    return with_model(
        decider, tree=replace(decider.model.tree, value=np.arange(float(decider.model.tree.n_nodes))[:, None])
    )


@pytest.mark.parametrize("seed", range(6))
def test_sql_sends_nulls_unseen_categories_and_dates_to_the_right_leaf(engine, seed):
    decider = with_leaf_numbers(random_model(seed, classes=(), depth=14))
    assert_agrees(engine, decider, applicants(decider, seed, 120))


@pytest.mark.parametrize("seed", range(6))
def test_flat_rules_agree_with_nested_ones(engine, seed, monkeypatch):
    monkeypatch.setattr("whytree.core.analysis.export.runnable.sql._DEEPEST_NESTING", seed % 2)
    decider = with_leaf_numbers(random_model(seed, classes=()))
    assert_agrees(engine, decider, applicants(decider, seed, 120))


@pytest.mark.parametrize("classes", [(False, True), (-1, 0, 7), (0.5, 2), ("it's", 'a "b" \\ -- ;\n')])
def test_awkward_names_stay_names_and_labels_keep_their_type(engine, classes):
    names = ('select "x"', "a'; DROP TABLE t; --", "年収 %s $1 ?", "two\nlines\\", "/* CASE")
    decider = random_model(1, classes, names=names, categories=("O'Hara", "\\", "NULL", "a,\n%\u00a0b"))
    assert_agrees(engine, decider, applicants(decider, 1, 80))


def test_sqlite_gives_no_decision_from_a_table_that_lacks_a_column():
    query = f"SELECT {to_sql(stump(Column('income'), 5.0))} FROM (SELECT 9 AS %s)"
    engine = sqlite3.connect(":memory:")
    assert [engine.execute(query % name).fetchone()[0] for name in ("income", "salary")] == ["good", None]


def test_a_column_may_hold_its_own_name(engine):
    assert evaluate(engine, stump(Column("7"), 5.0), [[7]], {"numeric": "INTEGER"}) == ["good"]


def test_linear_leaves_agree_to_the_last_bit(engine):
    decider = random_model(0, classes=(), linear=True, depth=3)
    moments = ["1899-12-31", "1969-12-31T23:59:59", "2000-02-29", "2024-03-01T10:20:30", "2100-03-01", "2023-01-31"]
    rows = applicants(decider, 0, 60)
    assert_agrees(engine, decider, rows + [[*row[:4], moment] for row in rows[:10] for moment in moments])


@pytest.mark.parametrize("threshold", [16777216.5, 0.1, 0.1 + 0.2, 2.5e-9, 1.6e308, -0.0, 5e-324, -3e-310, 60000.0])
def test_the_doubles_either_side_of_a_threshold_are_told_apart(engine, threshold):
    values = [math.nextafter(threshold, -math.inf), threshold, math.nextafter(threshold, math.inf)]
    assert evaluate(engine, stump(Column("x"), threshold), [[value] for value in values]) == ["bad", "bad", "good"]


@pytest.mark.parametrize("type", ["INTEGER", "BIGINT", "NUMERIC(12, 2)"])
def test_whole_numbers_past_single_precision_are_told_apart(engine, type):
    decider = stump(Column("x"), 16777216.5)
    assert evaluate(engine, decider, [[16777216], [16777217]], {"numeric": type}) == ["bad", "good"]


def test_every_engine_reads_back_the_very_double_that_was_written(engine):
    rng = np.random.default_rng(0)
    of_any_size = rng.integers(0, 0x7FE0 << 48, 2000).view(np.float64)
    values = [*of_any_size.tolist(), *rng.normal(0, 100, 2000).tolist(), *rng.normal(0, 100, 2000).round(6).tolist()]
    for start in range(0, len(values), 500):
        part = values[start : start + 500]
        read = engine.execute(f"SELECT {', '.join(map(number, part))}").fetchone()
        assert [float(value) for value in read] == part


@pytest.mark.parametrize("moment", ["2022-01-08T23:59:59", "2022-01-08T00:00:00", "2022-01-08T12:30:00"])
def test_dates_agree_to_the_second_however_they_are_stored(engine, moment):
    moment = datetime.fromisoformat(moment)
    decider = stump(Column("opened", "date"), days_of(moment))
    for type in ("TIMESTAMP", "TEXT"):
        rows = [[(moment + timedelta(seconds=seconds)).isoformat()] for seconds in (-1, 0, 1)]
        assert_agrees(engine, decider, rows, {"date": type})
    assert_agrees(engine, decider, [["2022-01-07"], ["2022-01-08"], ["2022-01-09"]], {"date": "DATE"})


YES_NO_COLUMNS = {
    "true and false": (Column("owner", "categorical", ("false", "true")), ["false", "true"]),
    "0 and 1 as categories": (Column("owner", "categorical", ("0", "1")), ["0", "1"]),
    "0 and 1 as numbers": (describe_column("owner", "numeric", np.array([0.0, 1.0])), [0, 1]),
    "a number with no known range": (Column("owner"), [0, 1]),
}
HELD_AS = [
    ("BOOLEAN", False, True),
    ("INTEGER", 0, 1),
    ("DOUBLE PRECISION", 0.0, 1.0),
    ("TEXT", "false", "true"),
    ("TEXT", "FALSE", "True"),
    ("TEXT", "0", "1"),
]


@pytest.mark.parametrize("kind", YES_NO_COLUMNS)
def test_a_yes_no_column_decides_alike_however_the_table_holds_it(engine, kind):
    column, (no, yes) = YES_NO_COLUMNS[kind]
    split = (0, CATEGORY, {0: 0, 1: 1}, -1) if column.categories else (0, THRESHOLD, 0.5, -1)
    model = model_from([column], [[0], [1]], [0, 1], lambda _, depth: None if depth else split)
    in_arrears = replace(column, name="in_arrears")
    decider = under(model, rule("arrears", ("in_arrears", "in", [yes])), columns=(in_arrears,))
    for type, no, yes in HELD_AS:
        rows = [[no, no], [yes, no], [yes, yes], [yes, None], [None, no]]
        found = answers(
            engine, to_sql(decider, "action"), {"owner": "flag", "in_arrears": "flag"}, rows, {"flag": type}
        )
        assert found == ["decline", "approve", "decline", "approve", "refer"], (type, yes)


def test_a_tree_thousands_of_levels_deep(engine):
    assert_agrees(engine, chain(2000), [[x] for x in (None, 0, 7, 8, 9, 1001, 1998, 1999, 2000)])


def test_a_split_with_thousands_of_branches(engine):
    assert_agrees(engine, fan(2000), [[name] for name in (None, "z00000", "z00001", "z01998", "z01999", "new")])


def test_a_rule_with_too_many_features_for_one_chain_of_ands(engine):
    width = 120
    decider = model_from(
        [Column(f"x{feature}") for feature in range(width)],
        np.eye(width + 1, width),
        np.arange(width + 1) % 2,
        lambda rows, depth: (depth, THRESHOLD, 0.5, -1) if len(rows) > 1 else None,
    )
    assert_agrees(engine, decider, np.eye(width + 1, width)[-3:].tolist())


def test_a_tree_with_no_split_is_still_a_case_expression(engine):
    decider = model_from([Column("x")], [[0]], [1], lambda *_: None)
    assert to_sql(decider).startswith("CASE")
    assert evaluate(engine, decider, [[None]]) == ["good"]


def test_a_name_that_sql_cannot_hold_is_refused():
    with pytest.raises(InputError, match="NUL"):
        to_sql(stump(Column("a\0b"), 1.0))
