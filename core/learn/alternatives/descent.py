"""A minimiser of smooth convex functions within bounds, by Birgin, Martínez and Raydan's spectral projected gradient.

SciPy's minimisers call BLAS, so where they stop depends on the processor.
"""

from collections.abc import Callable

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.kit.portable import dot

_MOST_STEPS = 200
_MOST_HALVINGS = 30
_FLAT = 1e-5  # a slope that counts as none
_REMEMBERED = 10  # a step need only improve on the worst of so many values, which lets it cross a narrow valley
_LEAST_DECREASE = 1e-4  # as a share of what the slope promises
_STRIDES = 1e-6, 1e3


def minimise(function: Callable[[Floats], tuple[float, Floats]], start: Floats, low: Floats, high: Floats) -> Floats:
    """Search from `start` for the lowest point between `low` and `high`.

    `function` gives its value and its gradient.
    """
    point = best = start
    value, gradient = function(point)
    values = [value]
    stride = 0.1
    for _ in range(_MOST_STEPS):
        if np.abs(np.clip(point - gradient, low, high) - point).max() < _FLAT:
            break
        step = np.clip(point - stride * gradient, low, high) - point
        for _ in range(_MOST_HALVINGS):
            value, next_gradient = function(point + step)
            if value <= max(values[-_REMEMBERED:]) + _LEAST_DECREASE * dot(gradient, step):
                break
            step = step / 2
        curvature = dot(step, next_gradient - gradient)
        stride = float(np.clip(dot(step, step) / curvature, *_STRIDES)) if curvature > 0 else _STRIDES[1]
        point = point + step
        gradient = next_gradient
        if value < min(values):
            best = point
        values.append(value)
    return best
