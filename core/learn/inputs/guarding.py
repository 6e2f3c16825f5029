"""Putting rows under the safeguards: all that is settled before any direction is learned."""

from dataclasses import replace

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.ranks import commonest_in_order
from whytree.core.learn.inputs.safeguards import Safeguards
from whytree.core.schema.ages import age_sign
from whytree.core.schema.columns import Column

# The rows that a leaf needs, by the number of training rows. With more, a small file's tree would have too few leaves.
_LEAST_ROWS = {0: 1, 100: 5, 800: 10, 1600: 30}
_ORDINARY_ABSENCE = 1 / 3  # where this share of the rows lack a value, that is a fact about them and not silence


def safe_rows(n_rows: int) -> int:
    """The rows that the safeguards require of a leaf, with this many training rows."""
    return int(np.interp(n_rows, list(_LEAST_ROWS), list(_LEAST_ROWS.values())))


def with_safeguards(data: TrainingData) -> TrainingData:
    """Put `data` under the safeguards, if it has a favorable class. With three classes or more, only one can hold."""
    if data.favorable is None:
        return data
    least_rows = safe_rows(data.n_rows)
    if len(data.classes) != 2:
        return replace(data, safeguards=Safeguards(least_rows))
    signs = list(data.monotonic or [0] * len(data.columns))
    capped = []
    for at, column in enumerate(data.columns):
        if not signs[at] and column.name not in data.settled and column.is_ordered:
            signs[at] = age_sign(column)
        if column.name not in data.missing_is_meant and np.isnan(data.X[:, at]).mean() < _ORDINARY_ABSENCE:
            capped.append(column.name)
    return replace(with_typical_values(data), monotonic=tuple(signs), safeguards=Safeguards(least_rows, capped=capped))


def with_typical_values(data: TrainingData) -> TrainingData:
    """Give each feature its typical value: the median of its amounts, or its commonest category."""
    columns = (replace(column, typical=_typical(column, data.X[:, at])) for at, column in enumerate(data.columns))
    return replace(data, columns=tuple(columns))


def _typical(column: Column, values: Floats) -> float | None:
    present = values[~np.isnan(values) & ~np.isin(values, column.codes)]
    if not len(present):
        return None
    if column.type != "categorical":
        return float(np.quantile(present, 0.5, method="lower"))
    counts = np.bincount(present.astype(np.intp), minlength=len(column.categories))
    return float(commonest_in_order(column.ranks, counts) if column.order else counts.argmax())
