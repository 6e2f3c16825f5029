"""What the student's leaves are worth, as a convex function of their mean probability. See `Limits.curve`."""

import numpy as np

from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats

_STEPS = 2048
_ENTROPY_SHARE = 0.15  # keeps some interest in probabilities that few rows have
_BLUR = 0.3  # in log odds
_POINTS = np.arange(_STEPS + 2) / _STEPS
_INSIDE = np.clip(_POINTS, 0.5 / _STEPS, 1 - 0.5 / _STEPS)


def entropy_curve() -> Floats:
    """The curve p log p, which summed over many classes is the negated entropy."""
    return portable.x_log_x(_POINTS)


def ranking_curve(scores: Floats, weight: Floats, rng: np.random.Generator) -> Floats:
    """The curve whose gains are gains in AUC, for rows with these probabilities.

    AUC rises with the mean absolute difference between two rows' probabilities. So a leaf at p is worth the mean of
    |p - score|, whose second derivative is the density of the scores: detail pays where many rows crowd together.
    """
    inside = np.clip(scores, _INSIDE[0], _INSIDE[-1])
    blurred = 1 / (1 + (1 - inside) / inside * portable.exp(_BLUR * rng.standard_normal(len(scores))))
    density = np.bincount(np.rint(blurred * _STEPS).astype(np.intp), weight, len(_POINTS))
    variance = _INSIDE * (1 - _INSIDE)
    bend = (1 - _ENTROPY_SHARE) * density / portable.dot(density, variance) + _ENTROPY_SHARE / variance / _STEPS
    return np.concatenate([[0.0], np.cumsum(np.cumsum(bend))[:-1]]) / _STEPS
