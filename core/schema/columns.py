"""The column specification, and how values are encoded for a tree.

Rows reach a tree as a float64 matrix of shape (rows, columns), in either memory order. A number is itself, a
date is days since 1970-01-01 (with a fraction for the time of day), a category is its position in
`Column.categories` or `UNSEEN`, and a missing value of any kind is NaN. The only infinity is `ABSENT`.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import Literal, TypeAlias

import numpy as np

from whytree.core.kit.arrays import Floats

ColumnType: TypeAlias = Literal["numeric", "categorical", "date"]
Label: TypeAlias = bool | int | float | str
Value: TypeAlias = int | float | str | None
"""A cell as a person sees it: a number, a category's name, an ISO date, or None for missing."""

UNSEEN = -1.0
ABSENT = -math.inf
"""Fills a column that only rules test, in rows that lack it altogether. It meets no condition, not even is_missing."""
EPOCH = datetime(1970, 1, 1)
_SECONDS_A_DAY = 86400
EXACT = 2**53  # a float holds every whole number up to this


@dataclass(frozen=True)
class Column:
    """One feature of a model.

    `whole` says that every training value was a whole number (or a date with no time of day). `low`, `high` and
    `spread`, the standard deviation, describe the training values of a number or date. None of these four
    affects routing. `codes` are the values of a number that are not amounts, ascending, and those four leave them out.
    An amount outside `plausible` is far from any in training, and its decision is flagged for review. `single` says
    that the tool which made the model rounds a value to single precision, and affects only how thresholds are worded.
    `order` has categories from low to high, and leaves out any that stand outside it. `typical` is an encoded value:
    where it is set, a value that a node never saw goes the way that this one would.
    """

    name: str
    type: ColumnType = "numeric"
    categories: tuple[str, ...] = ()
    whole: bool = False
    low: float | None = None
    high: float | None = None
    spread: float = 1.0
    codes: tuple[float, ...] = ()
    plausible: tuple[float, float] | None = None
    single: bool = False
    order: tuple[str, ...] = ()
    typical: float | None = None

    @cached_property
    def ranks(self) -> Floats:
        """Each category's place in `order`, or NaN if it has none."""
        places = {category: place for place, category in enumerate(self.order)}
        return np.array([places.get(category, math.nan) for category in self.categories], np.float64)

    @property
    def is_ordered(self) -> bool:
        """Whether its values run from low to high, as numbers and dates do, so that it can have a direction."""
        return self.type != "categorical" or bool(self.order)

    @cached_property
    def positions(self) -> dict[str, float]:
        return {category: float(position) for position, category in enumerate(self.categories)}

    def encode(self, value: Value) -> float:
        """The number that stands for a value in a row of the matrix."""
        if value is None:
            return math.nan
        if self.type == "categorical":
            return self.positions.get(str(value), UNSEEN)
        if self.type == "date":
            return days_of(datetime.fromisoformat(str(value)))
        return float(value)

    def encode_all(self, values: Sequence[Value]) -> Floats:
        numbers = values if self.type == "numeric" else map(cache(self.encode), values)
        return np.fromiter(numbers, np.float64, len(values))

    def decode(self, encoded: float) -> Value:
        """The inverse of `encode`. An unseen category has no name, and decodes as None."""
        if not math.isfinite(encoded):
            return None
        if self.type == "categorical":
            return None if encoded == UNSEEN else self.categories[int(encoded)]
        return iso_date(encoded) if self.type == "date" else plain_number(encoded)


def days_of(moment: datetime) -> float:
    """A moment as days since 1970-01-01. Dates count to the second, so that one survives a trip through text."""
    return ((moment - EPOCH) // timedelta(seconds=1)) / _SECONDS_A_DAY


def iso_date(days: float) -> str:
    """An encoded date as ISO text, with its time of day unless that is midnight."""
    moment = EPOCH + timedelta(seconds=round(days * _SECONDS_A_DAY))
    return moment.isoformat().removesuffix("T00:00:00")


def plain_number(number: float) -> int | float:
    """A whole float as an int, so that JSON and labels show 60000.0 as people write it: 60000."""
    number = float(number)
    return int(number) if number.is_integer() and abs(number) <= EXACT else number


def label_key(label: Label) -> str:
    """A class label as the key of a JSON object."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def describe_column(
    name: str, type: ColumnType, values: Floats, categories: tuple[str, ...] = (), codes: tuple[float, ...] = ()
) -> Column:
    """The specification of a column whose encoded training values are `values`."""
    if type == "categorical":
        return Column(name, type, categories)
    present = values[np.isfinite(values)]
    present = present[~np.isin(present, codes)] if codes else present
    if present.size == 0:
        return Column(name, type, codes=codes)
    low = float(present.min())
    high = float(present.max())
    scale = max(abs(low), abs(high)) or 1.0  # squares of values near 1e308 would overflow
    spread = float(np.std(present / scale)) * scale
    whole = bool((present == np.floor(present)).all())
    return Column(name, type, (), whole, low, high, spread or 1.0, codes, _plausible(type, present, low, high))


def _plausible(type: ColumnType, values: Floats, low: float, high: float) -> tuple[float, float]:
    """The training range, widened by the span of its middle 98% or by half its own, whichever is more.

    An amount that was never negative has a nearer floor, a third of its least: a sum in thousands, or a rate as a
    fraction, is far too small though it is no distance away.
    """
    inner_low, inner_high = np.quantile(values[:: 1 + len(values) // 100_000], [0.01, 0.99], method="nearest").tolist()
    margin = max(inner_high - inner_low, high / 2 - low / 2)
    floor = max(low - margin, low / 3 if type == "numeric" and low >= 0 else -sys.float_info.max)
    return floor, min(high + margin, sys.float_info.max)
