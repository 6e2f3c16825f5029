"""What training should warn of in its data."""

from collections.abc import Sequence

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import Notice
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.leaks import one_sided
from whytree.core.schema.columns import Column, Label
from whytree.core.schema.names import names_identifier, names_record_number
from whytree.service.datasets.schemas import DatasetColumn

_SAMPLE_ROWS = 20_000
_FEWEST_ROWS = 30  # in fewer, a column can match the target by chance
_BINS = 64
_GIVES_AWAY = 0.9  # the share of the target's variance that one column explains, on rows that it was not fitted to
_GIVES_AWAY_BY_MISSING = 0.25
_RARE_ROWS = 10
_RARE_SHARE = 0.01
_IF_A_LEAK = "If it is only known after the outcome, add it to `exclude`."
_ALL_BUT_DISTINCT = 0.9
_OFTEN_DISTINCT = 0.2  # as a customer's number is, where each has a few loans
_MANY_VALUES = 100


def identifies_rows(column: DatasetColumn, rows: int) -> bool:
    """Whether training should leave the column out unless asked. One row cannot be told from any other.

    The name is read again, since an earlier release may have stored the data set, and knew fewer names.
    """
    if column.identifier or column.type == "date":
        return column.identifier and rows > 1
    known = [column.min, column.max, *(dict(column.quantiles).values() if column.quantiles else ())]
    if any(isinstance(value, float) and not value.is_integer() for value in known):
        return False
    present = rows - column.missing
    if names_record_number(column.name) and column.distinct >= max(_MANY_VALUES, _OFTEN_DISTINCT * present):
        return True
    return names_identifier(column.name) and column.distinct >= _ALL_BUT_DISTINCT * present > 1


def training_warnings(data: TrainingData) -> list[Notice]:
    """The warnings about constant columns, columns that give the target away, and very rare classes."""
    rows = np.random.default_rng(0).choice(data.n_rows, min(data.n_rows, _SAMPLE_ROWS), replace=False)
    target = _target_matrix(data, rows)
    warnings = []
    for index, column in enumerate(data.columns):
        values = data.X[:, index][rows]
        if _is_constant(values) and _is_constant(data.X[:, index]):
            message = f"The column {column.name!r} is the same in every training row, so no split can use it."
            warnings.append(Notice("constant_column", message, column.name))
        elif len(rows) >= _FEWEST_ROWS:
            leak = _leak_on_one_side(column, values, data.y[rows], data.classes) or _leak(column, values, target)
            warnings += [leak] if leak else []
    return warnings + _rare_classes(data)


def _is_constant(values: Floats) -> bool:
    return bool(np.isnan(values).all() or (values == values[0]).all())


def _target_matrix(data: TrainingData, rows: Ints) -> Floats:
    """The target as (rows, outputs): an indicator for each of the commonest classes, or a number's rank.

    A rank keeps outliers from deciding the figure.
    """
    y = data.y[rows]
    if data.classes:
        return (y[:, None] == np.argsort(-np.bincount(y))[:20]).astype(np.float64)
    return np.searchsorted(np.sort(y), y)[:, None] / len(y)


def _leak_on_one_side(column: Column, values: Floats, y: Ints, classes: Sequence[Label]) -> Notice | None:
    found = one_sided(column, values, y) if len(classes) == 2 else None
    if found is None:
        return None
    how_many = "all" if found.of_class == found.rows else f"{found.of_class:,} of the"
    message = (
        f"The column {column.name!r} gives the target away: {how_many} {found.rows:,} rows in which it"
        f" {found.condition} are {classes[found.label]!r}. {_IF_A_LEAK}"
    )
    return Notice("target_leak", message, column.name)


def _leak(column: Column, values: Floats, target: Floats) -> Notice | None:
    missing = np.isnan(values)
    if missing.any() and (share := _explained(missing.astype(np.intp), target)) >= _GIVES_AWAY_BY_MISSING:
        message = f"Whether {column.name!r} is missing explains {share:.0%} of the target by itself. {_IF_A_LEAK}"
        return Notice("target_leak_by_missing", message, column.name)
    if (share := _explained(_groups(column, values, missing, target), target)) >= _GIVES_AWAY:
        message = f"The column {column.name!r} gives the target away: it explains {share:.0%} of it by itself."
        return Notice("target_leak", f"{message} {_IF_A_LEAK}", column.name)
    return None


def _groups(column: Column, values: Floats, missing: Bools, target: Floats) -> Ints:
    """Each row's category or range of values, numbered from 1; 0 for missing."""
    present = values[~missing]
    edges = np.unique(present)
    bins = min(_BINS, len(values) // 8)
    if column.type != "categorical" and len(edges) > bins:
        # Cutting at each class's extremes too finds a clean boundary that lies inside a quantile's range.
        members = [present[output[~missing] == 1] for output in target.T]
        extremes = [(own.min(), np.nextafter(own.max(), np.inf)) for own in members if own.size]
        edges = np.union1d(np.sort(present)[:: max(1, len(present) // bins)], np.ravel(extremes))
    return np.where(missing, 0, np.searchsorted(edges, values, side="right") + 1)


def _explained(groups: Ints, target: Floats) -> float:
    """The share of the target's variance that the mean of the other rows in each row's group explains."""
    others = np.bincount(groups)[groups] - 1
    residual = total = 0.0
    for output in target.T:
        centred = output - output.mean()
        predicted = (np.bincount(groups, centred)[groups] - centred) / np.maximum(others, 1)
        residual += float(np.square(centred - predicted).sum())
        total += float(np.square(centred).sum())
    return 1 - residual / total if total else 0.0


def _rare_classes(data: TrainingData) -> list[Notice]:
    if not data.classes:
        return []
    counts = np.bincount(data.y, minlength=len(data.classes))
    even_share = data.n_rows / len(data.classes)
    rare = [
        f"{label!r} ({count:,})"
        for label, count in zip(data.classes, counts.tolist(), strict=True)
        if count < 2 * _RARE_SHARE * even_share or (count < _RARE_ROWS and count < even_share / 5)
    ]
    if not rare:
        return []
    listed = ", ".join(rare[:10]) + (f" and {len(rare) - 10} more" if len(rare) > 10 else "")
    message = (
        f"Very few of the {data.n_rows:,} training rows have the class {listed}. The tree may never predict such a"
        " class, and its metrics are uncertain. Add rows, merge classes, or set `class_weight`."
    )
    return [Notice("rare_class", message)]
