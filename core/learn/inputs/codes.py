"""Special codes: values of a number that are not amounts, such as -7 for "never late" or 999 for "never contacted".

Learners know nothing of them. They are given each coded feature as two: its amounts, in which a code is missing, and a
category that says which code a row has. `learn.shaping.codes` turns the tree that they grow back into one on the
original features.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo, code_meanings
from whytree.core.kit.arrays import Floats
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.schema.columns import Column

_MOST_CODES = 5  # at each end
_LEAST_ROWS = 10
_LEAST_SHARE = 0.001
_LEAST_AMOUNTS = 3
_FAR = 10  # times the amounts' whole range
_LIKE_A_CODE = re.compile(r"9+\d|(\d)\1{2,}\d?|255")


def find_codes(values: Floats) -> tuple[float, ...]:
    """Find a number's special codes, ascending.

    They are a few much-repeated whole numbers that lie beyond a gap from all the rest. Zero is never one.
    """
    distinct, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
    enough = max(_LEAST_ROWS, _LEAST_SHARE * sizes.sum())
    found: list[float] = []
    # The top comes first, since a code there would hide the amounts' range from the test at the bottom.
    for inward in (slice(None, None, -1), slice(None)):
        kept = ~np.isin(distinct, found)
        ordered = distinct[kept][inward]
        counts = sizes[kept][inward]
        for size in range(min(_MOST_CODES, len(ordered) - _LEAST_AMOUNTS), 0, -1):
            if counts[:size].sum() >= max(enough, 3 * size) and _stand_apart(ordered[:size], ordered[size:]):
                found += ordered[:size].tolist()
                break
    return tuple(sorted(found))


def _stand_apart(codes: Floats, amounts: Floats) -> bool:
    """Whether `codes` lie far enough from the amounts to be special. Both run from the outside in."""
    if not (codes == np.floor(codes)).all() or not codes.all():
        return False
    gap = abs(codes[-1] / 2 - amounts[0] / 2)
    extent = abs(amounts[-1] / 2 - amounts[0] / 2)
    if codes.max() < 0 <= amounts.min():  # unless they run on into the amounts, as -2 and -1 do into 0, 1 and 2
        whole = (amounts == np.floor(amounts)).all()
        return not (whole and 2 * gap in (1, np.abs(np.diff(amounts)).min()))
    like_codes = all(_LIKE_A_CODE.fullmatch(f"{abs(code):.0f}") for code in codes)
    if like_codes:
        return bool(gap >= extent)
    return bool(gap / _FAR >= extent and len(codes) == 1)


def codes_of(column: Column, values: Floats, info: FeatureInfo | None = None) -> tuple[float, ...]:
    """A column's special codes: those that `info` gives, or else those that are found in its values."""
    if info is not None and info.codes is not None:
        return tuple(sorted(code_meanings(info)))
    return find_codes(values) if column.type == "numeric" else ()


def with_codes(data: TrainingData, feature_info: Mapping[str, FeatureInfo]) -> TrainingData:
    """Add the special codes to every feature of `data` that has none yet."""
    columns = (
        replace(column, codes=column.codes or codes_of(column, data.X[:, at], feature_info.get(column.name)))
        for at, column in enumerate(data.columns)
    )
    return replace(data, columns=tuple(columns))


def spread_codes(data: TrainingData) -> TrainingData:
    """Set special codes apart: each becomes missing in its feature, and a category of the same name says which it was.

    Those columns come last. Their first category is for rows with no code, and the rest are the codes in order.
    """
    coded = [at for at, column in enumerate(data.columns) if column.codes and column.type == "numeric"]
    if not coded:
        return data
    X = np.zeros((data.n_rows, len(data.columns) + len(coded)), order="F")
    X[:, : len(data.columns)] = data.X
    columns = [replace(column, codes=()) for column in data.columns]
    for at in coded:
        column = data.columns[at]
        for category, code in enumerate(column.codes, 1):
            rows = data.X[:, at] == code
            X[rows, at] = np.nan
            X[rows, len(columns)] = category
        columns.append(Column(column.name, "categorical", ("", *map(str, column.codes)), codes=column.codes))
    signs = data.monotonic
    if signs:
        signs = (*signs, *(0 for _ in coded))
    return replace(data, X=X, columns=tuple(columns), monotonic=signs)
