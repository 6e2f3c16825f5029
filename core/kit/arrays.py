"""Names for the array types that cross module boundaries, and two ways to look at rows."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer]
Bools: TypeAlias = NDArray[np.bool_]


def flat_matrix(X: Floats) -> tuple[Floats, int, int]:
    """Give a matrix as its read-only values, with the steps to the next row and the next column.

    Kernels that take this are compiled once for both memory orders, and neither is copied.
    """
    X = np.asarray(X, np.float64)
    by_column = X.strides[0] < X.strides[1] and not X.flags.c_contiguous
    values = np.require(X.T if by_column else X, requirements=["C", "A"]).reshape(-1)
    values.flags.writeable = False
    if by_column:
        return values, 1, X.shape[0]
    return values, X.shape[1], 1


def alike(traits: Iterable[Ints | Bools], apart: Bools) -> tuple[list[int], Ints]:
    """Group the rows that agree in every trait: the first row of each group, and each row's group.

    A trait is a whole number from 0 to 2**31 for each row. A row that is marked `apart` gets a group of its own.
    """
    keys: Ints = np.zeros(len(apart), np.intp)
    keys[apart] = np.arange(np.count_nonzero(apart)) + 1
    for trait in traits:
        if most := int(trait.max()):
            if keys.max() >= 2**31:
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * (most + 1) + trait
    keys = keys.astype(np.min_scalar_type(keys.max()))  # NumPy sorts keys of up to 16 bits in linear time
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts.tolist(), groups
