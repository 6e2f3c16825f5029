"""Leaks on one side: values that only one class has, as only bad loans have recoveries.

A column leaks so if only one of two classes has a value in it, lacks a value, has certain categories, has one
much-repeated amount, or departs from the other's usual amount. One row in 100 may be of the other class. The rows must
be a twentieth of the smaller class or a quarter of the larger (three quarters, for categories), and too many for
chance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.schema.columns import Column

_LEAST_STRAYS_EXPECTED = 15  # rows of the other class that chance alone would have put among them
_PURITY = 100  # for each row of the other class, both as a count and as a share of each class
_SMALL_PART = 0.05
_LARGE_PART = 0.25
_MOST_PART = 0.75
_MANY_VALUES = 20
_MOST_NAMED = 3


@dataclass(frozen=True)
class OneSided:
    """The rows that meet a condition, of which all or nearly all are of one class."""

    condition: str  # such as "is not 0"
    label: int  # the position of that class
    rows: int
    of_class: int


def one_sided(column: Column, values: Floats, y: Ints) -> OneSided | None:
    """Values of a column that only one of two classes has, if they mark a good part of that class.

    A plain threshold is not tried, since a past policy's cutoff leaves just such a range, and is no leak.
    """
    for label in np.argsort(np.bincount(y, minlength=2)).tolist():
        members = y == label
        share = members.mean()
        if not 0 < share < 1:
            return None
        for condition, rows, least_part in _conditions(column, values, members):
            own = int((rows & members).sum())
            strays = int(rows.sum()) - own
            part = own / members.sum()
            is_pure = own >= _PURITY * strays and part >= _PURITY * strays / (~members).sum()
            is_large = part >= (least_part if share <= 0.5 else max(least_part, _LARGE_PART))
            if is_pure and is_large and own * (1 - share) >= _LEAST_STRAYS_EXPECTED:
                return OneSided(condition, label, own + strays, own)
    return None


def _conditions(column: Column, values: Floats, members: Bools) -> Iterator[tuple[str, Bools, float]]:
    """Each condition to try for the class of `members`: its words, its rows, and the least part that it must mark."""
    present = ~np.isnan(values)
    yield "has a value", present, _SMALL_PART
    yield "is missing", ~present, _SMALL_PART
    if not (present & members).any():
        return
    distinct, positions, sizes = np.unique(values[present], return_inverse=True, return_counts=True)
    own = np.bincount(positions, members[present])
    if column.type == "categorical":
        by_chance = members.mean() ** sizes * len(distinct)
        pure = distinct[(own >= _PURITY * (sizes - own)) & (by_chance < 0.001)]
        names = " or ".join(repr(column.decode(value)) for value in pure[:_MOST_NAMED])
        # Some kinds of loan, such as those secured on cash, never go bad. That is no leak unless it is most of them.
        least_part = _SMALL_PART if members.mean() <= 0.5 else _MOST_PART
        yield f"is {names}{' or the like' if len(pure) > _MOST_NAMED else ''}", np.isin(values, pure), least_part
        return
    if len(distinct) > _MANY_VALUES and sizes[own.argmax()] >= _MANY_VALUES * np.median(sizes):
        spike = distinct[own.argmax()]
        yield f"is {column.decode(spike)}", values == spike, _SMALL_PART
    others = values[present & ~members]
    usual = distinct[(sizes - own).argmax()]
    if len(others) and (others == usual).mean() >= 0.5:
        yield f"is not {column.decode(usual)}", present & (values != usual), _SMALL_PART
        if len(distinct) > _MANY_VALUES:
            yield f"is over {column.decode(others.max())}", values > others.max(), _LARGE_PART
