"""Names for the array types that cross module boundaries."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer]
Bools: TypeAlias = NDArray[np.bool_]


def flat_matrix(X: Floats) -> tuple[Floats, int, int]:
    """A matrix as its read-only values, with the steps to the next row and the next column.

    Kernels that take this are compiled once for both memory orders, and neither is copied.
    """
    X = np.asarray(X, np.float64)
    by_column = X.flags.f_contiguous and not X.flags.c_contiguous
    values = np.require(X.T if by_column else X, requirements=["C", "A"]).reshape(-1)
    values.flags.writeable = False
    return (values, 1, X.shape[0]) if by_column else (values, X.shape[1], 1)
