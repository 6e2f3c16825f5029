"""Coarse bins of one feature."""

from bisect import bisect_left

import numpy as np
import pytest

from whytree.core.analysis.statistics.bins import bin_rows
from whytree.core.schema.columns import ABSENT, Column


@pytest.mark.parametrize(("rows", "marks"), [(50, 10), (3000, 0), (3000, 10), (3000, 300)])
def test_a_number_is_in_the_first_bin_whose_mark_is_at_least_it(rows, marks):
    values = np.random.default_rng(0).integers(-2, marks + 2, rows).astype(np.float64)
    values[:2] = ABSENT, np.nan
    expected = [marks + 1 if np.isnan(value) else bisect_left(range(marks), value) for value in values]
    assert bin_rows(Column("amount"), np.arange(float(marks)), values).tolist() == expected
