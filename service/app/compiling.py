"""`whytree compile`: fill the cache of compiled code by fitting a small tree of every kind."""

from dataclasses import replace

import numpy as np

from whytree.core.learn.exact import grow, restate, threshold_gains
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import CRITERIA, Params
from whytree.core.learn.selection.fit import Tune, fit_model
from whytree.core.schema.columns import Column

_ROWS = 600


def compile_kernels() -> None:
    X = np.random.default_rng(0).random((_ROWS, 2))
    numbers = TrainingData(X, (Column("a"), Column("b")), X.mean(axis=1))
    labels = [replace(numbers, y=(numbers.y * n).astype(np.int32), classes=tuple(range(n))) for n in (2, 3)]
    for data in (*labels, numbers):
        for criterion in CRITERIA[data.task]:
            params = Params(criterion=criterion, max_depth=1)
            tree = grow(data, params)
            restate(tree, data, params)
            threshold_gains(data, params, data.model_of(tree), node=0, feature=0)
        fit_model(data, None, Tune(max_leaves=4))
    fit_model(replace(labels[0], favorable=1), None, Tune(max_leaves=4))  # with directions to keep
    fit_model(replace(labels[0], favorable=1), None, Tune(max_splits=4), family="scorecard")
    for matrix in (X, np.asfortranarray(X), X[::2]):  # Numba compiles once for each layout
        tree.apply(matrix)
