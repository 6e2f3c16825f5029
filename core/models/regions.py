"""Sets of rows, as one constraint for each feature."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from whytree.core.schema.columns import UNSEEN


@dataclass(frozen=True, slots=True)
class Interval:
    """The numbers or dates with low < x <= high but for the special codes in `without`, and perhaps a missing value.

    With `only`, just those codes, and perhaps a missing value.
    """

    low: float = -math.inf
    high: float = math.inf
    missing: bool = True
    without: frozenset[float] = frozenset()
    only: frozenset[float] | None = None

    @property
    def has_amounts(self) -> bool:
        return self.only is None and self.low < self.high

    @property
    def excluded(self) -> list[float]:
        """The codes of `without` that lie within the bounds, ascending."""
        return sorted(code for code in self.without if self.low < code <= self.high)

    @property
    def has_values(self) -> bool:
        return self.has_amounts or bool(self.only)

    @property
    def is_empty(self) -> bool:
        return not (self.missing or self.has_values)

    def contains(self, encoded: float) -> bool:
        if encoded != encoded:
            return self.missing
        if self.only is not None:
            return encoded in self.only
        return self.low < encoded <= self.high and encoded not in self.without

    def __and__(self, other: "Constraint") -> "Interval":
        assert isinstance(other, Interval)
        missing = self.missing and other.missing
        if self.only is None and other.only is None:
            return Interval(max(self.low, other.low), min(self.high, other.high), missing, self.without | other.without)
        codes = (code for code in self.only or other.only or () if self.contains(code) and other.contains(code))
        return Interval(missing=missing, only=frozenset(codes))


@dataclass(frozen=True, slots=True)
class Categories:
    """Some of a column's categories, and perhaps any that the column does not list, and a missing value."""

    bits: int  # bit i stands for category i, so that thousands of categories take little room
    unseen: bool
    missing: bool

    @property
    def has_values(self) -> bool:
        return self.bits != 0 or self.unseen

    @property
    def is_empty(self) -> bool:
        return not (self.missing or self.has_values)

    @property
    def positions(self) -> list[int]:
        return list(set_bits(self.bits))

    def contains(self, encoded: float) -> bool:
        if encoded != encoded:
            return self.missing
        if encoded < 0:
            return self.unseen and encoded == UNSEEN
        return bool(self.bits >> int(encoded) & 1)

    def __and__(self, other: "Constraint") -> "Categories":
        assert isinstance(other, Categories)
        return Categories(self.bits & other.bits, self.unseen and other.unseen, self.missing and other.missing)


Constraint: TypeAlias = Interval | Categories
Region: TypeAlias = dict[int, Constraint]
"""By column position, in the order in which the path first tests them. Any other column may hold anything."""


def set_bits(bits: int) -> Iterator[int]:
    """The positions of the ones in `bits`, ascending."""
    digits = f"{bits:b}"[::-1]
    position = digits.find("1")
    while position >= 0:
        yield position
        position = digits.find("1", position + 1)


def narrowed(region: Region, feature: int, constraint: Constraint) -> Region:
    """The rows of a region whose value of `feature` also meets `constraint`."""
    return {**region, feature: region[feature] & constraint if feature in region else constraint}
