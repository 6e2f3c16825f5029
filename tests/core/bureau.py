"""Trees grown on a synthetic bureau file, explained as the service would, and every row that they can tell apart."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from tests.synthetic import bureau_file
from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import learn_trends
from whytree.core.learn.inputs.finding_codes import find_codes
from whytree.core.learn.inputs.guidance import learn_guidance
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.selection.fit import Fit, Tune, fit_model
from whytree.core.policy.policy import Decider, Policy
from whytree.core.schema.columns import describe_column


class Grown(NamedTuple):
    data: TrainingData
    fit: Fit
    decider: Decider
    guidance: Guidance
    explainer: Explainer


def as_data(frame, target="status", **fields):
    """With "good" as the favorable label, and the codes that are found."""
    columns, X = [], []
    for name, cells in frame.drop(columns=target).items():
        if cells.dtype.kind in "if":
            X.append(cells.to_numpy(float))
            columns.append(describe_column(name, "numeric", X[-1], codes=find_codes(X[-1])))
        else:
            categories, positions = np.unique(cells.to_numpy(str), return_inverse=True)
            X.append(positions.astype(float))
            columns.append(describe_column(name, "categorical", X[-1], tuple(categories.tolist())))
    y = (frame[target] == "good").to_numpy(np.int32)
    return TrainingData(np.array(X).T, tuple(columns), y, ("bad", "good"), favorable=1, **fields)


def grown(seed, leaves=None):
    """By the automatic search or, with `leaves`, as told and so with no direction and much noise."""
    return _grown(seed, leaves)


@cache
def _grown(seed, leaves):
    data = as_data(bureau_file(3000, seed))
    choice = (Params(max_leaf_nodes=leaves, min_samples_leaf=5), None) if leaves else (None, Tune(folds=2))
    fit = fit_model(data, *choice, seed=seed)
    decider, guidance = Decider(fit.model, Policy(1, 0.6)), learn_guidance(data, learn_trends(data), {}, {}, ())
    return Grown(data, fit, decider, guidance, Explainer(decider, guidance=guidance))


def amounts(model, feature):
    """One on each side of every threshold, ascending."""
    cuts = model.tree.thresholds(feature)
    beside = {0.5, *cuts, *(math.nextafter(cut, math.inf) for cut in cuts)}
    return sorted(beside - set(model.columns[feature].codes))


def cells(model, feature):
    """Encoded values that between them take every branch in every way."""
    column = model.columns[feature]
    own = range(len(column.categories)) if column.categories else amounts(model, feature)
    return [*own, *column.codes, math.nan]


def any_rows(model, count, seed=0):
    """Values in any combination, however unlike the training rows."""
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.choice(cells(model, feature), count) for feature in range(len(model.columns))])


def typed(model, row):
    return [column.decode(value) for column, value in zip(model.columns, row, strict=True)]


def varied(row, options):
    """`row` with every combination of the `options`, which are lists by feature."""
    grids = np.meshgrid(*options.values(), indexing="ij")
    X = np.tile(np.asarray(row, float), (grids[0].size if grids else 1, 1))
    for feature, grid in zip(options, grids, strict=True):
        X[:, feature] = grid.ravel()
    return X
