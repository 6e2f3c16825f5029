"""Special codes: values of a number that are not amounts, such as -7 for "never late" or 999 for "never contacted".

Learners know nothing of them. They are given each coded feature as two: its amounts, in which a code is missing, and a
category that says which code a row has. `learn.shaping.codes` turns the tree that they grow back into one on the
original features.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo, code_meanings
from whytree.core.kit.arrays import Floats
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.finding_codes import find_codes
from whytree.core.schema.columns import Column


def codes_of(column: Column, values: Floats, info: FeatureInfo | None = None) -> tuple[float, ...]:
    """A column's special codes: those that `info` gives, or else those that are found in its values."""
    if info is not None and info.codes is not None:
        return tuple(sorted(code_meanings(info)))
    return find_codes(values, column.name) if column.type == "numeric" else ()


def with_codes(
    data: TrainingData, feature_info: Mapping[str, FeatureInfo], but_for: Collection[str] = ()
) -> TrainingData:
    """Add the special codes to every feature of `data` that has none yet, `but_for` those that are named."""
    columns = (
        column
        if column.name in but_for
        else replace(column, codes=column.codes or codes_of(column, data.X[:, at], feature_info.get(column.name)))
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
