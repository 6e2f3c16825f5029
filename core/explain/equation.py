"""Linear leaves: their equations, and each feature's part in one row's prediction."""

import math
from collections.abc import Sequence

import numpy as np

from whytree.core.explain.phrases import Phrases
from whytree.core.explain.results import Equation, Term
from whytree.core.feedback import InputError
from whytree.core.model import Model

_DIGITS = 6


def slopes_of(model: Model, node: int) -> list[tuple[int, float, float]]:
    """(feature, slope, center) for each feature in the node's equation."""
    slope, center = model.tree.slope, model.tree.center
    if slope is None or center is None:
        return []
    return [(f, float(slope[node, f]), float(center[node, f])) for f in np.flatnonzero(slope[node]).tolist()]


def linear_parts(
    model: Model, leaf: int, slopes: Sequence[tuple[int, float, float]], row: Sequence[float]
) -> tuple[float, dict[int, float]]:
    """The prediction, summed in the order of `Tree.values_at`, and what each feature adds to the leaf's value."""
    prediction, parts = float(model.tree.value[leaf, 0]), {}
    for feature, slope, center in slopes:
        parts[feature] = 0.0 if math.isnan(row[feature]) else slope * (row[feature] - center)
        prediction += parts[feature]
        if not math.isfinite(prediction):
            name = model.columns[feature].name
            raise InputError(f"{name!r} is so large that the prediction overflows. Check its value.", name)
    return prediction, parts


def equation_of(model: Model, node: int, phrases: Phrases) -> Equation | None:
    if model.tree.slope is None:
        return None
    wording, slopes = phrases.wording, slopes_of(model, node)
    addends = [float(model.tree.value[node, 0]), *(-slope * center for _, slope, center in slopes)]
    intercept = sum(addends)
    is_rounding_error = abs(intercept) <= 1e-9 * max(map(abs, addends))
    text = phrases.rounded(0.0 if is_rounding_error else intercept, _DIGITS)
    for feature, slope, _ in slopes:
        column = model.columns[feature]
        template = wording.date_term if column.type == "date" else wording.term
        term = template.format(coefficient=phrases.rounded(abs(slope), _DIGITS), name=phrases.name(column))
        text += f" {'-' if slope < 0 else '+'} {term}"
    terms = [Term(model.columns[feature].name, slope, center) for feature, slope, center in slopes]
    return Equation(intercept, terms, wording.equation.format(terms=text))
