"""Finding a model's training rows in another table, such as a later extract of the same loans."""

import math

import numpy as np

from whytree.core.kit.arrays import Bools, Floats

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # any large odd number spreads the bits
_STANDARD_ERRORS = 3


def repeats_training(X: Floats, trained: Floats) -> Bools:
    """The rows of `X` that equal a training row in every column.

    With few columns, strangers are often equal. So no row counts unless more are equal than chance explains, which is
    judged by how often one training row equals another.
    """
    known, copies = np.unique(_hashes(trained), return_counts=True)
    equal = np.isin(_hashes(X), known)
    by_chance = float((copies[copies > 1].sum() + 1) / (len(trained) + 1))  # never quite 0
    noise = math.sqrt(by_chance * (1 - by_chance) * (1 / len(X) + 2 / len(trained)))
    return equal if equal.mean() > by_chance + _STANDARD_ERRORS * noise else np.zeros(len(X), np.bool_)


def _hashes(X: Floats) -> np.ndarray:
    hashes = np.zeros(len(X), np.uint64)
    for column in X.T:
        bits = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)  # one spelling of NaN, and of zero
        hashes = (hashes ^ bits) * _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
    return hashes
