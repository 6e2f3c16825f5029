"""Arrays and data frames as encoded rows. Frames are recognised by their methods, so that pandas stays optional.

Some messages keep the wording that scikit-learn's estimator checks look for.

NaN, None, NaT, pandas' NA and an empty category are missing, and a time with a zone becomes UTC. Infinity and sparse
matrices are refused. After a fit on a frame, a frame's columns are found by name, and extra ones are ignored.
"""

import math
from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.kit.threads import blocks, for_each, thread_count
from whytree.core.schema.columns import Column, ColumnType, label_key, plain_number

_CELLS_A_BLOCK = 1 << 20
_SMALL_CODES = 1 << 16
_SECOND = np.timedelta64(1, "s")
_DAY = np.timedelta64(1, "D")


def feature_names(X: Any) -> list[str] | None:
    """A frame's column names, if all are text."""
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def learn_columns(X: Any, categorical: Collection[str | int] = ()) -> tuple[Floats, tuple[Column, ...]]:
    """Encode the training rows, and describe their columns.

    `categorical` names, or numbers, columns to take as categories.
    """
    table = _as_table(X)
    names = feature_names(X) or [f"x{position}" for position in range(table.shape[1])]
    keys = [categorical] if isinstance(categorical, str) else categorical
    coded = {column_position(names, key, "categorical_features") for key in keys}
    if _is_numeric(table) and not coded:
        columns = tuple(Column(name) for name in names)
        return finite(table.astype(np.float64, copy=False), columns), columns
    encoded = np.empty(table.shape, order="F")
    described = []
    for position, name in enumerate(names):
        cells = _cells(table, position)
        kind = "categorical" if position in coded else _type_of(cells)
        if kind == "categorical":
            codes, seen = _factorize(cells)
            described.append(Column(name, kind, tuple(sorted({name for name in seen if name is not None}))))
            _recoding(seen, described[-1]).take(codes, out=encoded[:, position], mode="wrap")
        else:
            described.append(Column(name, kind))
            encoded[:, position] = _encode(cells, described[-1])
    return finite(encoded, described), tuple(described)


def encode_rows(X: Any, columns: Sequence[Column], *, by_name: bool, reader: str) -> Floats:
    """Encode rows for a model with `columns`.

    They have yet to pass `finite`. A frame's are found by name if `by_name`.
    """
    table = _as_table(X)
    positions: Sequence[int] = range(len(columns))
    if by_name and (names := feature_names(X)):
        positions = [column_position(names, column.name, "X") for column in columns]
    elif table.shape[1] != len(columns):
        raise InputError(
            f"X has {table.shape[1]} features, but {reader} is expecting {len(columns)} features as input.", "X"
        )
    if _is_numeric(table) and all(column.type == "numeric" for column in columns):
        return table.astype(np.float64, copy=False)
    encoded = np.empty((table.shape[0], len(columns)), order="F")
    for at, (position, column) in enumerate(zip(positions, columns, strict=True)):
        encoded[:, at] = _encode(_cells(table, position), column)
    return encoded


def column_position(names: Sequence[str], key: str | int, field: str) -> int:
    """The position of the column that `key` names or numbers. `field` is the option to blame if there is none."""
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and not isinstance(key, bool) and 0 <= key < len(names):
        return int(key)
    raise InputError(f"{field}: there is no column {key!r}. The columns are {', '.join(names[:20])}.", field)


def is_missing(cell: Any) -> bool:
    """Whether a cell is None, NaN, NaT or pandas' NA. All but the first are unequal to themselves, or will not say."""
    if cell is None:
        return True
    same = cell == cell
    return not isinstance(same, bool | np.bool_) or not same


def _as_table(X: Any) -> Any:
    if hasattr(X, "nnz"):
        raise TypeError("Sparse input is not supported. Pass X.toarray().")
    if hasattr(X, "columns"):
        if len(set(X.columns)) != len(X.columns):
            raise InputError("X has two columns of the same name. Rename one.", "X")
        if len({isinstance(name, str) for name in X.columns}) > 1:
            raise InputError("Only some of X's column names are text. Make all of them text.", "X")
        table = X
    else:
        table = np.asarray(X)
        if table.dtype.kind in "US" and not isinstance(X, np.ndarray):  # NumPy made text of the numbers too
            table = np.asarray(X, dtype=object)
    if len(table.shape) != 2:
        message = f"X must have two dimensions, not {len(table.shape)}. Reshape your data to (rows, features)."
        raise InputError(message, "X")
    for size, what in zip(table.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise InputError(f"X has 0 {what}(s) (shape={table.shape}) while a minimum of 1 is required.", "X")
    return table


def _is_numeric(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "biuf"


def _cells(table: Any, position: int) -> Any:
    if isinstance(table, np.ndarray):
        return table[:, position]
    cells = table[table.columns[position]]
    return cells.dt.start_time if str(cells.dtype).startswith("period") else cells


def _type_of(cells: Any) -> ColumnType:
    if str(cells.dtype).lower().startswith(("categor", "str")):
        return "categorical"
    values = np.asarray(cells)
    if values.dtype.kind == "M":
        return "date"
    if values.dtype.kind != "O":
        return "categorical" if values.dtype.kind in "US" else "numeric"
    if any(isinstance(cell, str) for cell in values):
        return "categorical"
    return "date" if any(isinstance(cell, date) for cell in values) else "numeric"


def _encode(cells: Any, column: Column) -> Floats:
    if column.type == "categorical":
        codes, names = _factorize(cells)
        return _recoding(names, column).take(codes)
    zoned = getattr(cells.dtype, "tz", None)
    values = np.asarray(cells.dt.tz_convert(None) if zoned else cells)
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported, and {column.name!r} is complex.", "X")
    if values.dtype.kind == "O":
        values = np.where([is_missing(cell) for cell in values], np.array(None), values)
    if values.dtype.kind in ("biuf" if column.type == "date" else "M") and not np.isnan(values).all():
        was, now = ("dates", "numbers") if column.type == "date" else ("numbers", "dates")
        raise InputError(f"{column.name!r} held {was} in training, and now holds {now}.", "X")
    try:
        if column.type == "date":
            return (values.astype("datetime64[s]") - np.datetime64(0, "s")) / _DAY
        return values / _SECOND if values.dtype.kind == "m" else values.astype(np.float64, copy=False)
    except ValueError as error:
        raise InputError(
            f"{column.name!r} is {'a date' if column.type == 'date' else 'numeric'}: {error}.", "X"
        ) from None


def _factorize(cells: Any) -> tuple[Ints, list[str | None]]:
    """Each cell as a position in a list of names. A missing cell has the name None, or the position -1."""
    if hasattr(cells, "factorize"):
        codes, distinct = cells.factorize()
    elif isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        distinct, codes = distinct_values(cells)
        if cells.dtype.kind != "b":
            return codes, list(map(_number_name, distinct.tolist()))
    else:
        distinct = {}
        codes = np.array([distinct.setdefault(cell, len(distinct)) for cell in np.asarray(cells).tolist()])
    return codes, [_category_name(cell) for cell in distinct]


def distinct_values(values: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The distinct values in ascending order with NaN last, and each value's position among them."""
    values = np.ascontiguousarray(values)
    if values.dtype.kind in "if" and (top := np.fmax.reduce(values)) < _SMALL_CODES and np.fmin.reduce(values) >= 0:
        missing = values != values
        filled = np.where(missing, top + 1, values) if missing.any() else values
        codes = filled.astype(np.intp, copy=False)
        if values.dtype.kind == "i" or (codes == filled).all():  # small whole numbers are counted, not sorted
            occurs = np.bincount(codes) > 0
            found = np.flatnonzero(occurs)
            distinct = found if found[-1] == top else np.append(found[:-1], np.nan)
            places = codes if occurs.all() else (np.cumsum(occurs) - 1).take(codes)
            return distinct.astype(values.dtype), places
    distinct = np.unique(values)
    return distinct, np.searchsorted(distinct, values)


def _category_name(cell: Any) -> str | None:
    """2, 2.0 and "2" are one category."""
    if is_missing(cell) or cell == "":
        return None
    if isinstance(cell, bool | np.bool_):
        return label_key(bool(cell))
    return _number_name(float(cell)) if isinstance(cell, float | np.floating) else str(cell)


def _number_name(number: float) -> str | None:
    return None if number != number else str(plain_number(number) if isinstance(number, float) else number)


def _recoding(names: list[str | None], column: Column) -> Floats:
    """Each name's encoded value, and last that of a missing cell."""
    return np.array([*map(column.encode, names), math.nan])


def finite(X: Floats, columns: Sequence[Column]) -> Floats:
    """Return X, or refuse it if it holds an infinity."""
    if _holds_infinity(X):
        name = columns[int(np.isinf(X).any(axis=0).argmax())].name
        raise InputError(f"{name!r} holds infinity. Use a finite number, or NaN for a missing value.", "X")
    return X


def _holds_infinity(X: Floats) -> bool:
    """Whether X holds an infinity. It is checked in blocks and on threads, since one plain pass is a tenth of a fit."""
    if X.size <= _CELLS_A_BLOCK:
        return bool(np.isinf(X).any())
    lines = X.T if X.flags.f_contiguous else X
    found: list[bool] = []
    parts = blocks(len(lines), max(1, _CELLS_A_BLOCK // lines.shape[1]))
    for_each(lambda part: found.append(bool(np.isinf(lines[part]).any())), parts, thread_count(None))
    return any(found)
