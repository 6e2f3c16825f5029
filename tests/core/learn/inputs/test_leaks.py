import numpy as np
import pytest

from whytree.core.learn.inputs.leaks import one_sided
from whytree.core.schema.columns import Column

RNG = np.random.default_rng(0)
BAD = RNG.random(2000) < 0.2
SOME_BAD = BAD & (RNG.random(2000) < 0.4)
AMOUNTS = RNG.lognormal(7, 1, 2000).round()
NUMBER = Column("x")
CATEGORY = Column("x", "categorical", ("a", "b", "collections"))


@pytest.mark.parametrize(
    ("column", "values", "condition"),
    [
        (NUMBER, SOME_BAD * AMOUNTS, "is not 0"),
        (NUMBER, np.where(SOME_BAD, AMOUNTS, np.nan), "has a value"),
        (NUMBER, np.where(SOME_BAD, np.nan, AMOUNTS), "is missing"),
        (NUMBER, np.where(SOME_BAD, 0, AMOUNTS), "is 0"),
        (NUMBER, np.where(SOME_BAD, 15 + AMOUNTS, 15 * (RNG.random(2000) < 0.1)), "is over 15"),
        (CATEGORY, np.where(SOME_BAD, 2, RNG.integers(0, 2, 2000)), "is 'collections'"),
    ],
)
def test_values_that_only_one_class_has_are_found(column, values, condition):
    found = one_sided(column, values.astype(float), BAD.astype(int))
    assert (found.condition, found.label, found.rows) == (condition, 1, SOME_BAD.sum())


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (NUMBER, RNG.normal(2 * BAD)),  # a strong predictor
        (NUMBER, RNG.poisson(np.where(BAD, 2, 0.05))),
        (NUMBER, np.where(SOME_BAD, RNG.uniform(300, 550, 2000), RNG.uniform(550, 850, 2000))),  # a past cutoff
        (NUMBER, BAD & (np.cumsum(BAD) < 10)),  # too few to tell
        (CATEGORY, np.where(~BAD & (AMOUNTS > 1000), 1, 0)),  # a kind of loan that never goes bad
        (Column("x", "categorical", tuple(map(str, range(700)))), RNG.integers(0, 700, 2000)),
    ],
)
def test_an_honest_column_is_no_leak(column, values):
    assert one_sided(column, values.astype(float), BAD.astype(int)) is None
