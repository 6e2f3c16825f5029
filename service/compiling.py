"""`whytree compile`: fill the cache of compiled code by fitting a tiny tree of every kind."""

from dataclasses import replace

import numpy as np

from whytree.core.columns import Column
from whytree.core.data import TrainingData
from whytree.core.grow import grow, restate, threshold_gains
from whytree.core.params import CRITERIA, Params


def compile_kernels() -> None:
    X = np.arange(16.0).reshape(-1, 1)
    numbers = TrainingData(X, (Column("x"),), X[:, 0] ** 2)
    labels = [replace(numbers, y=np.arange(16, dtype=np.int32) % n, classes=tuple(range(n))) for n in (2, 3)]
    for data in (*labels, numbers):
        for criterion in CRITERIA[data.task]:
            params = Params(criterion=criterion, max_depth=1)
            tree = grow(data, params)
            restate(tree, data, params)
            threshold_gains(data, params, tree, node=0, feature=0)
    # Numba compiles once for each layout of a matrix.
    wide = np.zeros((4, 4))
    for matrix in (wide, np.asfortranarray(wide), wide[::2, ::2]):
        tree.apply(matrix)
