"""An estimator's `y` and `sample_weight` as checked arrays."""

import sys
import warnings
from typing import Any

import numpy as np

from whytree.core.estimators.frames import distinct_values, is_missing
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import Label


def conventional(name: str, otherwise: type[Exception]) -> Any:
    """scikit-learn's exception of this name if the program has loaded it, and so might catch it."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, otherwise)


def target_vector(y: Any, n_rows: int) -> np.ndarray:
    """Check that `y` has one value, not missing, for each row, and give it as an array."""
    target = np.asarray(y)
    if target.dtype.kind == "U" and not isinstance(y, np.ndarray):  # NumPy made text of any NaN or number too
        cells = np.asarray(y, dtype=object)
        target = target if (target == cells).all() else cells
    if target.ndim == 2 and target.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, conventional("DataConversionWarning", UserWarning), stacklevel=3)
        target = target[:, 0]
    if target.shape != (n_rows,):
        raise InputError(f"y should be a 1d array with one value for each of the {n_rows} rows of X.", "y")
    if target.dtype.kind == "c":
        raise InputError("Complex data not supported, and y is complex.", "y")
    if target.dtype.kind == "f" and not np.isfinite(target).all():
        raise InputError("y holds NaN or infinity. Leave out the rows that have no target.", "y")
    if target.dtype.kind == "O" and any(is_missing(label) for label in set(target.tolist())):
        raise InputError("y has missing values. Leave out the rows that have no target.", "y")
    return target


def target_numbers(target: np.ndarray) -> Floats:
    """Give a regression's target as finite floats, or refuse it."""
    try:
        return target_vector(np.ascontiguousarray(target, np.float64), len(target))
    except (TypeError, ValueError):
        raise InputError("y must hold finite numbers. For labels, use TreeClassifier.", "y") from None


def sample_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Give `sample_weight` as a float for each row, or None if there is none."""
    if sample_weight is None:
        return None
    weight = np.array(np.asarray(sample_weight), np.float64)
    if weight.shape != (n_rows,):
        raise InputError(f"sample_weight must have one weight for each of the {n_rows} rows of X.", "weight")
    return weight


def encode_labels(target: np.ndarray) -> tuple[tuple[Label, ...], Ints]:
    """The classes in ascending order, and each row's position among them."""
    if target.dtype.kind == "f" and (target != np.floor(target)).any():
        raise InputError("y is continuous, and so has no classes. Use TreeRegressor.", "y")
    if target.dtype.kind != "O":
        labels, positions = distinct_values(target)
        return tuple(labels.tolist()), positions.astype(np.int32)
    try:
        labels = np.array(sorted(set(target.tolist())), object)
    except TypeError:
        raise InputError("Unknown label type: y mixes text and numbers. Give all labels one type.", "y") from None
    return tuple(labels.tolist()), np.searchsorted(labels, target).astype(np.int32)
