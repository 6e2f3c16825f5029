"""Checking a fit's data and parameters, and turning them into what the kernels take."""

import math
from dataclasses import dataclass

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.learn.exact.kernels import layout
from whytree.core.learn.exact.kernels.layout import Buckets, FitJob, FitRows, FitRules
from whytree.core.learn.exact.monotonic import signs_of
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import (
    Params,
    check_class_weight,
    check_monotonic,
    check_params,
    features_for,
    rows_for,
)

MAX_ROWS = 2**30
MAX_REGRESSORS = 100  # a row costs their square, for every feature at every level
_LIGHTEST = 1e-30  # of the heaviest weight; lighter rows are raised to this, so that products stay above zero
_UNLIMITED = 2**31 - 1


@dataclass(frozen=True)
class FitPlan:
    """A fit's rows and rules. Weights are divided by `weight_unit`, a power of two."""

    index: Ints
    weight: Floats | None  # by position in `index`
    weight_unit: float
    rules: FitRules


def regressors_of(data: TrainingData) -> Ints:
    """The positions of the columns that a linear leaf regresses on: all but categories."""
    return np.flatnonzero([column.type != "categorical" for column in data.columns])


def plan_fit(data: TrainingData, params: Params, rows: Bools | None = None) -> FitPlan:
    """Choose a fit's rows and rules, or raise `InputError` if no tree can be grown. Rows of weight 0 are left out."""
    params = check_params(params, data.task)
    check_monotonic(data.columns, data.monotonic, len(data.classes), params)
    _check_data(data, params)
    index = np.arange(data.n_rows, dtype=np.uint32) if rows is None else np.flatnonzero(rows)
    weight = _weights(data, params, index)
    weight_unit = 1.0
    if weight is not None:
        if not weight.all():
            index = index[weight > 0]
            weight = weight[weight > 0]
        if (weight == 1).all():
            weight = None
        else:
            weight_unit = math.ldexp(1.0, math.frexp(weight.max())[1] - 1)
            weight = np.maximum(weight / weight_unit, _LIGHTEST)
    if len(index) == 0:
        raise InputError("No row has a weight above zero, so there is nothing to learn from.", "weight")
    return FitPlan(index, weight, weight_unit, _rules(data, params, len(index), weight))


def check_shape(data: TrainingData) -> None:
    """Refuse arrays whose shapes disagree. Kernels do not check bounds, so all that they index with is checked here."""
    if data.X.shape != (data.n_rows, len(data.columns)) or data.y.ndim != 1:
        raise InputError(
            f"X has shape {data.X.shape}, but there are {data.n_rows} targets and {len(data.columns)} columns."
        )
    if not 0 < data.n_rows <= MAX_ROWS:
        raise InputError(f"A tree needs from 1 to {MAX_ROWS:,} rows, not {data.n_rows:,}.")
    if data.weight is not None and data.weight.shape != data.y.shape:
        raise InputError(f"There are {data.n_rows} rows, but weights of shape {data.weight.shape}.", "weight")


def _check_data(data: TrainingData, params: Params) -> None:
    check_shape(data)
    low = data.y.min()
    high = data.y.max()
    is_valid = 0 <= low <= high < len(data.classes) if data.classes else np.isfinite([low, high]).all()
    if not is_valid:
        raise InputError("Every target must be one of the classes, or for regression a finite number.", "target")
    if params.criterion == "r2" and (found := len(regressors_of(data))) > MAX_REGRESSORS:
        message = (
            f"criterion r2 fits at most {MAX_REGRESSORS} numeric features, not {found}. Use fewer, or squared_error."
        )
        raise InputError(message, "params.criterion")


def _weights(data: TrainingData, params: Params, index: Ints) -> Floats | None:
    """The weights of the rows at `index`, times their classes' weights. None if neither is given."""
    weight = None
    if data.weight is not None:
        weight = np.asarray(data.weight, np.float64)[index]
        if not ((weight >= 0) & (weight < np.inf)).all():
            raise InputError("Weights must be finite and not negative.", "weight")
    if params.class_weight is None:
        return weight
    labels = data.y[index]
    by_class = np.ones(len(data.classes))
    if params.class_weight == "balanced":
        totals = np.bincount(labels, weight, len(by_class))
        np.divide(totals.sum() / max(np.count_nonzero(totals), 1), totals, out=by_class, where=totals > 0)
    for label, factor in check_class_weight(params, data.classes).items():
        by_class[label] = factor
    with np.errstate(over="ignore"):
        weight = by_class[labels] if weight is None else by_class[labels] * weight
    if not np.isfinite(weight).all():
        raise InputError("class_weight times the sample weights is too large for a number.", "params.class_weight")
    return weight


def _rules(data: TrainingData, params: Params, n_rows: int, weight: Floats | None) -> FitRules:
    weighted = weight is not None
    min_weight = -math.inf
    min_leaf = min(rows_for(params.min_samples_leaf, n_rows, 1), _UNLIMITED)
    if weight is None:
        min_leaf = max(min_leaf, rows_for(params.min_weight_fraction_leaf, n_rows, 1))
    elif params.min_weight_fraction_leaf:
        min_weight = params.min_weight_fraction_leaf * float(weight.sum()) * (1 - layout.TIE)
    n_sums = len(data.classes) if len(data.classes) > 2 else 1
    return FitRules(
        criterion=getattr(layout, str(params.criterion).upper()),
        categorical_split=getattr(layout, params.categorical_split.upper()),
        n_classes=len(data.classes),
        n_sums=n_sums,
        width=1 + n_sums + weighted,
        count_slot=1 + n_sums if weighted else layout.WEIGHT,
        min_leaf=min_leaf,
        min_weight=min_weight,
        min_split=min(rows_for(params.min_samples_split, n_rows, 2), _UNLIMITED),
        max_depth=min(params.max_depth or _UNLIMITED, _UNLIMITED),
        max_leaves=min(params.max_leaf_nodes or 0, _UNLIMITED),
        max_features=features_for(params, len(data.columns)),
        min_decrease=params.min_impurity_decrease,
        purity=params.purity or math.inf,
        root_unit=1.0,
        root_impurity=math.nan,  # until the root is described; no comparison with it holds
    )


def make_job(data: TrainingData, buckets: Buckets, plan: FitPlan) -> FitJob:
    """Allocate a job whose root, at depth 0, holds the plan's rows."""
    size = len(plan.index)
    rows = FitRows(np.empty(2 * size, np.uint32), np.empty(2 * size), np.empty(0 if plan.weight is None else 2 * size))
    target = data.y if size == data.n_rows else data.y[plan.index]
    order = np.argsort(target, kind="stable") if plan.rules.criterion == layout.ABSOLUTE_ERROR else slice(None)
    rows.index[:size] = plan.index[order]
    rows.target[:size] = target[order]
    if plan.weight is not None:
        rows.weight[:size] = plan.weight[order]
    return FitJob(buckets, rows, plan.rules, np.arange(len(data.columns)), signs_of(data), np.zeros(1, np.bool_))
