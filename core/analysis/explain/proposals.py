"""The values that a counterfactual may propose: ones that a person could state, such as 60,001 or 0.35."""

import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

from whytree.core.analysis.explain.phrases import SECONDS_A_DAY
from whytree.core.models.regions import Interval
from whytree.core.schema.columns import Column

_FINER_STEPS = 20


def stateable_ends(column: Column, interval: Interval, least: float, most: float) -> tuple[float, float] | None:
    """The lowest and highest values to propose in `interval` and in [least, most]; an open end is infinite.

    They are multiples of the coarsest of the column's steps that has one there. None if no step has.
    """
    low = least if math.isinf(interval.low) else max(math.nextafter(interval.low, math.inf), least)
    high = min(interval.high, most)
    if not interval.has_amounts or low > high or low == math.inf:
        return None
    for step in _steps(column):
        lowest = _first_multiple(low, step)
        highest = -_first_multiple(-high, step)
        if lowest <= highest:
            return lowest, highest
    return None if column.whole or column.type == "date" else (low, high)


def _steps(column: Column) -> Iterator[Fraction]:
    """Whole numbers and days if the column holds only those; else from about a hundredth of its spread, down."""
    if column.whole or column.type == "date":
        yield Fraction(1)
        if not column.whole:
            yield Fraction(1, SECONDS_A_DAY)
        return
    coarsest = min(0, Decimal(repr(column.spread)).adjusted() - 2)
    for exponent in range(coarsest, coarsest - _FINER_STEPS, -1):
        yield Fraction(10) ** exponent


def _first_multiple(bound: float, step: Fraction) -> float:
    """The lowest multiple of `step` that, once it is a float, is at least `bound`."""
    if math.isinf(bound):
        return bound
    count = math.ceil(Fraction(bound) / step)
    below = (count - 1) * step  # 0.1 is a little less than the float 0.1, yet reads as it
    return bound if float(below) == bound else float(count * step)
