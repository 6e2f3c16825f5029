import itertools
from datetime import date

import numpy as np
import pytest

from whytree.core.analysis.fairness.age import age_features, check_age
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.selection.cutoffs import decide
from whytree.core.learn.selection.fit import fit_model
from whytree.core.schema.columns import describe_column

BANDS = ("25-54", "55-64", "65-74", "8888", "<25")
AGES = {"<25": [20], "25-54": [40], "55-64": [58, 63], "65-74": [70]}


def approving(name, type, values, approved, categories=()):
    """A tree that approves just some values of its one column, and the rows that it was grown on."""
    X = np.repeat(np.array(values, float), 3)[:, None]
    column = describe_column(name, type, X[:, 0], categories)
    data = TrainingData(X, (column,), np.repeat(np.array(approved, np.intp), 3), ("bad", "good"), None, 1)
    return decide(fit_model(data, Params(), None).model, data, cutoff=0.5), X


def test_the_check_of_bands_agrees_with_trying_every_age():
    for approved in list(itertools.product([0, 1], repeat=5))[1:-1]:
        decider, X = approving("applicant_age", "categorical", range(5), approved, BANDS)
        by_age = {age: approved[BANDS.index(band)] for band, ages in AGES.items() for age in ages}
        holds = all(by_age[young] <= by_age[old] for young in (20, 40, 58) for old in (63, 70))
        check = check_age(decider, 0, X, [0.0])
        assert (check.holds, check.rows_affected) == (holds, 0 if holds else len(X)), approved
        if example := check.counterexample:
            assert [approved[BANDS.index(side.age)] for side in (example.younger, example.older)] == [1, 0]


@pytest.mark.parametrize(
    ("name", "type", "young_and_old", "categories"),
    [
        ("applicant_age_above_62", "categorical", [0, 1], ("No", "Yes")),
        ("is_senior", "numeric", [0, 1], ()),
        ("age_under_25", "numeric", [1, 0], ()),
        ("DAYS_BIRTH", "numeric", [-9000, -27000], ()),
        ("birth_year", "numeric", [date.today().year - 25, date.today().year - 75], ()),
        ("Geburtsdatum", "date", [11_000, -9000], ()),
        ("edad", "categorical", [0, 1], ("18 a 61 años", "62 años o más")),
    ],
)
def test_age_is_checked_in_each_of_its_forms(name, type, young_and_old, categories):
    for approved, holds in (([0, 1], True), ([1, 0], False)):
        decider, X = approving(name, type, young_and_old, approved, categories)
        assert age_features(decider) == [0] and check_age(decider, 0, X, [0.0]).holds == holds


def test_the_age_of_an_account_is_not_checked():
    assert age_features(approving("account_age", "numeric", [20, 80], [1, 0])[0]) == []
