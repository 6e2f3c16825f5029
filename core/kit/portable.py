"""Arithmetic that gives the same bits on every processor. Whatever shapes a model uses these functions.

NumPy, the C library and BLAS each choose their code by the processor, so their `exp`, `log` and `@` differ in the last
digit from one machine to the next. Training magnifies that: a near tie goes the other way, and the model is another.
Everything here is made of addition, multiplication and division, which IEEE 754 fixes exactly, in a fixed order.
Each result is within a few units in the last place of the true one.
"""

import numpy as np
from numpy.typing import ArrayLike

from whytree.core.kit.arrays import Floats
from whytree.core.kit.jit import kernel

LN2 = 0.6931471805599453
# ln 2 in two parts. The first has so few digits that its product with any exponent is exact.
_LN2_HEAD = 0.693359375
_LN2_TAIL = -2.1219444005469058e-4
_ROOT_HALF = 0.7071067811865476
_LARGEST_POWER = 700.0
_LARGEST_EXPONENT = 1010  # of two, that `_LARGEST_POWER` gives
_POWERS_OF_TWO = np.ldexp(1.0, np.arange(-_LARGEST_EXPONENT, _LARGEST_EXPONENT + 1))


def exp(power: ArrayLike) -> Floats:
    """The exponential of each number. One beyond ±700 counts as ±700, so that the result is finite and above 0."""
    result = np.array(power, np.float64, order="C")
    _exponentiate(result.reshape(-1), _POWERS_OF_TWO)
    return result


@kernel
def _exponentiate(values: Floats, powers_of_two: Floats) -> None:
    for at in range(len(values)):
        if values[at] != values[at]:
            continue
        power = min(max(values[at], -_LARGEST_POWER), _LARGEST_POWER)
        exponent = np.rint(power * (1 / LN2))
        rest = power - exponent * _LN2_HEAD - exponent * _LN2_TAIL
        # Padé's approximation of order 6, which is exact to double precision where |rest| < ln(2) / 2.
        square = rest * rest
        even = 1 + square * (5 / 44 + square * (1 / 792 + square * (1 / 665280)))
        odd = rest * (1 / 2 + square * (1 / 66 + square * (1 / 15840)))
        values[at] = (1 + 2 * odd / (even - odd)) * powers_of_two[int(exponent) + _LARGEST_EXPONENT]


def log(number: ArrayLike) -> Floats:
    """The natural logarithm of each number, which must be finite and above 0."""
    mantissa, exponent = np.frexp(np.asarray(number, np.float64))
    is_low = mantissa < _ROOT_HALF
    mantissa = np.where(is_low, 2 * mantissa, mantissa)
    exponent = exponent - is_low
    # ln(m) = 2 atanh(s), whose series reaches double precision in eleven terms for m from sqrt(1/2) to sqrt(2).
    s = (mantissa - 1) / (mantissa + 1)
    square = s * s
    series = np.zeros_like(s)
    for divisor in range(21, 0, -2):
        series *= square
        series += 2 / divisor
    return exponent * _LN2_HEAD + (exponent * _LN2_TAIL + s * series)


def expit(log_odds: ArrayLike) -> Floats:
    """The probability that each of the log odds stands for."""
    return 1 / (1 + exp(np.negative(log_odds)))


def logit(probability: ArrayLike) -> Floats:
    """The log odds of each probability, which must lie strictly between 0 and 1."""
    return log(np.divide(probability, np.subtract(1, probability)))


def softplus(number: Floats) -> Floats:
    """The function ln(1 + exp(x)), which is max(x, 0) with its corner rounded off."""
    return np.maximum(number, 0) + log(1 + exp(-np.abs(number)))


def x_log_x(share: Floats) -> Floats:
    """Each share times its logarithm, which is 0 for a share of 0."""
    return share * log(np.where(share > 0, share, 1.0))


def dot(first: np.ndarray, second: np.ndarray) -> float:
    """The sum of the products of two vectors' entries."""
    return float((first * second).sum())


def chained(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For two boolean matrices, whether a step in the first and then one in the second lead from a row to a column."""
    return first.astype(np.bool_) @ second.astype(np.bool_)  # exact, so the same on any processor


def row_dots(matrix: np.ndarray, vector: np.ndarray) -> Floats:
    """The product of a matrix and a vector."""
    return (matrix * vector).sum(axis=1)
