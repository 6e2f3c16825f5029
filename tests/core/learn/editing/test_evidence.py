"""A characteristic's figures, against a worked example and pandas."""

import math

import numpy as np
import pandas as pd
import pytest

from whytree.core.learn.editing.bands import Bands
from whytree.core.learn.editing.evidence import characteristic
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.schema.columns import Column


def rows_of(column, *cells):
    """Rows of one column, from (value, good rows, bad rows)."""
    values = [value for value, good, bad in cells for _ in range(good + bad)]
    y = [label for _, good, bad in cells for label in [0] * good + [1] * bad]
    return TrainingData(np.array(values, float)[:, None], (column,), np.array(y, np.int32), (0, 1), favorable=0)


def test_a_worked_example():
    column = Column("months", whole=True, codes=(-9.0, -8.0))
    data = rows_of(column, (6, 10, 10), (7, 40, 5), (30, 20, 1), (-9, 5, 2), (math.nan, 5, 2))
    found = characteristic(data, 0, Bands(edges=(6.0, 24.0)))
    assert [(band.text, band.kind, band.count) for band in found.bands] == [
        ("at most 6", "band", 20),
        ("7 to 24", "band", 45),
        ("more than 24", "band", 21),
        ("the code -9", "code", 7),
        ("missing", "missing", 7),
    ]
    assert [band.bad_rate for band in found.bands] == pytest.approx([1 / 2, 1 / 9, 1 / 21, 2 / 7, 2 / 7])
    assert [math.exp(band.weight_of_evidence) for band in found.bands] == pytest.approx([0.25, 2, 5, 0.625, 0.625])
    assert found.information_value == pytest.approx(0.5199 + 0.1733 + 0.3219 + 2 * 0.0176, abs=2e-4)


def test_weights_count_as_pandas_sums_them():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=500), "weight": random.integers(0, 4, 500) * 0.7})
    frame["good"] = random.random(500) < 1 / (1 + np.exp(-frame.x))
    y = frame.good.to_numpy(np.int32)
    data = TrainingData(frame[["x"]].to_numpy(), (Column("x"),), y, (0, 1), frame.weight.to_numpy(), favorable=1)
    found = characteristic(data, 0, Bands(edges=(-1.0, 0.0, 0.5)))
    band = pd.cut(frame.x, [-np.inf, -1, 0, 0.5, np.inf])
    shares = pd.crosstab(band, frame.good, frame.weight, aggfunc="sum", normalize="columns")
    evidence = np.log(shares[True] / shares[False])
    assert [each.weight_of_evidence for each in found.bands] == pytest.approx(evidence.tolist())
    assert found.information_value == pytest.approx(((shares[True] - shares[False]) * evidence).sum())
    assert [each.count for each in found.bands] == band[frame.weight > 0].value_counts(sort=False).tolist()


def test_a_band_of_one_outcome_has_a_finite_figure_of_the_right_sign():
    column = Column("job", "categorical", ("a", "b", "c", "d", "e"))
    data = rows_of(column, (0, 1, 0), (1, 0, 2), (2, 89, 7), (4, 10, 1))
    only_good, only_bad, _, empty, other = characteristic(data, 0, Bands(groups=((0,), (1,), (2,), (3,)))).bands
    assert only_good.weight_of_evidence == pytest.approx(math.log((1 / 100 + 0.5 / 10) / (0.5 / 10)))
    assert only_bad.weight_of_evidence == pytest.approx(math.log((0.5 / 100) / (2 / 10 + 0.5 / 100)))
    assert (empty.count, empty.bad_rate, empty.weight_of_evidence) == (0, None, 0)
    assert (other.text, other.kind, other.count) == ("other: e", "other", 11)
