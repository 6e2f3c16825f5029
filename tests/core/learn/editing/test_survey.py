"""The evidence on every feature: which bands it takes, and the correlations."""

import numpy as np
import pandas as pd
import pytest

from whytree.core.learn.editing.evidence import Tally, weighed
from whytree.core.learn.editing.plain_bands import starting_bands
from whytree.core.learn.editing.survey import Survey, survey
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.shaping.rebuild import build_tree
from whytree.core.policy.policy import Decider, Policy
from whytree.core.schema.columns import Column

ROWS = 30_000
ZIPS = tuple(f"{at:03d}xx" for at in range(800))


def surveyed(bad, *features):
    """The survey of a tree with no split, from (column, values)."""
    columns, values = zip(*features, strict=True)
    data = TrainingData(np.column_stack(values).astype(float), columns, bad.astype(np.int32), (0, 1), favorable=0)
    tree, _ = build_tree(data, None, lambda *_: None)
    return survey(Decider(data.model_of(tree), Policy(favorable=0)), data, {})


def information_value(found, name):
    return weighed(name, found.tallies[name]).information_value


def test_many_categories_are_strong_only_if_they_truly_differ():
    random = np.random.default_rng(0)
    noise, real = random.integers(0, 800, (2, ROWS))
    bad = random.random(ROWS) < np.where(real % 2, 0.5, 0.05)
    found = surveyed(bad, (Column("noise", "categorical", ZIPS), noise), (Column("real", "categorical", ZIPS), real))
    assert information_value(found, "noise") < 0.02
    assert information_value(found, "real") > 1
    assert [sum(line.rows for line in lines) for lines in found.tallies.values()] == [ROWS, ROWS]


def test_a_new_table_starts_from_the_bands_of_the_evidence():
    random = np.random.default_rng(0)
    bad = random.random(ROWS) < 0.2
    features = [(Column("zip", "categorical", ZIPS), random.integers(0, 800, ROWS)), (Column("x"), random.random(ROWS))]
    found = surveyed(bad, *features)
    for column, values in features:
        data = TrainingData(values[:, None].astype(float), (column,), bad.astype(np.int32), (0, 1), favorable=0)
        sizes = starting_bands(data, 0).sizes(column, data.X[:, 0])
        assert sizes.tolist() == [line.rows for line in found.tallies[column.name]]


def test_a_category_outside_the_order_is_not_put_with_the_highest():
    order = tuple(f"{years} years" for years in range(12))
    random = np.random.default_rng(0)
    column = Column("work", "categorical", ("unknown", *order), order=order)
    found = surveyed(random.random(2000) < 0.2, (column, random.integers(0, 13, 2000)))
    *bands, last = found.tallies["work"]
    assert bands[0].text == "0 years" and (last.text, last.kind) == ("other: unknown", "other")


def test_numbers_and_categories_are_correlated_by_rank_where_both_are_present():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"late": random.integers(0, 5, 3000), "other": random.integers(0, 3, 3000)})
    frame["grade"] = np.where(random.random(3000) < 0.8, frame.late * 3 % 5, random.integers(0, 5, 3000))
    bad = pd.Series(random.random(3000) < 0.1 + 0.1 * frame.late)
    frame["other"] = frame.other.where(random.random(3000) < 0.7)
    found = surveyed(
        bad.to_numpy(),
        (Column("other", codes=(-9.0,)), frame.other.fillna(-9)),
        (Column("constant"), np.ones(3000)),
        (Column("late"), frame.late),
        (Column("grade", "categorical", tuple("abcde")), frame.grade),
    )
    expected = frame.assign(grade=-bad.groupby(frame.grade).transform("mean")).corr("spearman")
    assert found.pairs[0][:2] == ("late", "grade") and len(found.pairs) == 3
    for first, second, correlation in found.pairs:
        assert correlation == pytest.approx(expected[first][second], abs=1e-3)


def test_tallies_that_cannot_be_true_are_refused():
    with pytest.raises(ValueError, match="does not add up"):
        Survey({"income": [Tally("missing", "missing", 3, -1.0, 4.0)]}, [])
