"""Linear leaves, which predict their value plus slope × (x − center) for each of some features.

This words their equations, and finds each feature's part in one row's prediction. A missing value counts as the center.
"""

import math
from collections.abc import Sequence

from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import Equation, SegmentAnswer, Term
from whytree.core.kit.feedback import InputError
from whytree.core.models.model import Model

_DIGITS = 6


def linear_parts(model: Model, answer: SegmentAnswer, row: Sequence[float]) -> tuple[float, dict[int, float]]:
    """The prediction, summed in the order of `Model.values_at`, and what each feature adds to the leaf's value."""
    prediction = float(answer.prediction)
    parts = {}
    for feature, slope, center in answer.slopes:
        parts[feature] = 0.0 if math.isnan(row[feature]) else slope * (row[feature] - center)
        prediction += parts[feature]
        if not math.isfinite(prediction):
            name = model.columns[feature].name
            raise InputError(f"{name!r} is so large that the prediction overflows. Check its value.", name)
    return prediction, parts


def equation_of(model: Model, segment: int, phrases: Phrases) -> Equation | None:
    """A linear leaf's equation, or None if the model has no linear leaves."""
    if not model.has_equations:
        return None
    wording = phrases.wording
    slopes = model.slopes(segment)
    addends = [float(model.values[segment, 0]), *(-slope * center for _, slope, center in slopes)]
    intercept = sum(addends)
    is_rounding_error = abs(intercept) <= 1e-9 * max(map(abs, addends))  # the text hides it, and the field keeps it
    text = phrases.rounded(0.0 if is_rounding_error else intercept, _DIGITS)
    for feature, slope, _ in slopes:
        column = model.columns[feature]
        template = wording.date_term if column.type == "date" else wording.term
        term = template.format(coefficient=phrases.rounded(abs(slope), _DIGITS), name=phrases.name(column))
        text += f" {'-' if slope < 0 else '+'} {term}"
    terms = [Term(model.columns[feature].name, slope, center) for feature, slope, center in slopes]
    return Equation(intercept, terms, wording.equation.format(terms=text))
