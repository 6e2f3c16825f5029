"""A model's inputs: which values are valid, and what stands in for those that are not.

A field's values are cut into *cells*, within which nothing in the file tells values apart. For a number those lie
between the constants that it is compared with. A category is a cell, and one more holds all that the file never names.
The last cell is the missing value. A set of cells is the bits of an integer.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property, reduce
from operator import or_
from typing import TypeAlias
from xml.etree.ElementTree import Element

import numpy as np

from whytree.core.imports.imported import at_most_in_single
from whytree.core.imports.pmml.elements import PmmlError, choice, described, number, text
from whytree.core.models.gaps import Span
from whytree.core.models.regions import set_bits
from whytree.core.schema.columns import UNSEEN, Column, ColumnType, days_of, plain_number
from whytree.core.schema.reading import shown, tidy_label

Cells: TypeAlias = Callable[[], int]
"""Some of a field's cells. Call it only once the whole file has been read, and so all its constants are known."""

ORDERINGS = ("lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual")
_NUMBERS, _DATES = ("double", "float", "integer"), ("date", "dateTime")
_CLOSURES = ("closedClosed", "closedOpen", "openClosed", "openOpen")
_HALF_SECOND = 0.5 / 86400
_TRUTHS = {"true": "true", "1": "true", "false": "false", "0": "false"}


def read_field(data: Element, mining: Element, *, is_ordered: bool) -> "Field":
    """`is_ordered` says that some predicate asks whether it is less or greater."""
    data_type = choice(
        data,
        "dataType",
        ("string", "boolean", *_NUMBERS, *_DATES),
        "double" if data.get("optype") == "continuous" else "string",
    )
    is_continuous = mining.get("optype", data.get("optype")) == "continuous"
    if data_type in _DATES or (data_type in _NUMBERS and (is_continuous or is_ordered)):
        return Amounts(data, mining, data_type)
    return Labels(data, mining, data_type)


def runs(cells: int) -> list[tuple[int, int]]:
    """The first and last cell of each stretch."""
    return list(zip(set_bits(cells & ~(cells << 1)), set_bits(cells & ~(cells >> 1)), strict=True))


def stretch(first: int, last: int) -> int:
    return (1 << last + 1) - (1 << first) if first <= last else 0


class Field(ABC):
    def __init__(self, data: Element, mining: Element, data_type: str) -> None:
        self.name, self._data, self._mining, self._type = text(data, "name"), data, mining, data_type
        listed: dict[str, list[str]] = {"valid": [], "invalid": [], "missing": []}
        for value in data.iterfind("Value"):
            listed[choice(value, "property", listed, "valid")].append(text(value, "value"))
        self.missing_values, self._listed = tuple(filter(None, listed["missing"])), listed["valid"]
        self._valid = [self.among(self._listed, data)] * bool(self._listed) + self._intervals()
        self._invalid = self.among(listed["invalid"], data)
        self.is_required = mining.get("missingValueTreatment") == "returnInvalid"
        treatments = ("returnInvalid", "asIs", "asMissing", "asValue")
        self._treatment = choice(mining, "invalidValueTreatment", treatments, "returnInvalid")
        self._for_invalid = self._replacement("invalidValueReplacement") if self._treatment == "asValue" else None
        self._for_missing = (
            self._replacement("missingValueReplacement") if "missingValueReplacement" in mining.attrib else None
        )
        self._outliers = self._read_outliers()

    @property
    @abstractmethod
    def size(self) -> int:
        """Its cells, less that of the missing value."""

    @property
    @abstractmethod
    def column(self) -> Column: ...

    @abstractmethod
    def among(self, values: Sequence[str], element: Element) -> Cells: ...

    @abstractmethod
    def compared(self, operator: str, value: str, element: Element) -> Cells:
        """`operator` is one of ORDERINGS."""

    @abstractmethod
    def spans(self, feature: int, cells: int) -> list[Span]: ...

    def _intervals(self) -> list[Cells]:
        return []

    def _read_outliers(self) -> list[tuple[Cells, Cells | None]]:
        return []

    def _replacement(self, attribute: str) -> Cells:
        return self.among([text(self._mining, attribute)], self._mining)

    @cached_property
    def missing(self) -> int:
        return 1 << self.size

    @cached_property
    def present(self) -> int:
        return self.missing - 1

    @cached_property
    def _invalid_cells(self) -> int:
        valid = reduce(or_, (cells() for cells in self._valid), 0) if self._valid else self.present
        return self.present & ~valid | self._invalid()

    @cached_property
    def refused(self) -> int:
        """The values for which the file gives no prediction, whether or not the tree tests them."""
        return self._invalid_cells if self._treatment == "returnInvalid" else 0

    @cached_property
    def _stand_ins(self) -> list[tuple[int, int]]:
        """Sets of cells that predicates never see, each with the one that they see instead."""
        for_missing = (self._for_missing and self._for_missing()) or self.missing
        found = [(self.missing, for_missing)]
        if self._treatment in ("asMissing", "asValue"):
            found.append((self._invalid_cells, (self._for_invalid and self._for_invalid()) or for_missing))
        treated = reduce(or_, (cells for cells, _ in found))
        return found + [(cells() & ~treated, limit() if limit else for_missing) for cells, limit in self._outliers]

    def seen_as(self, cells: int) -> int:
        """The values that, once they have been treated, lie in `cells`."""
        found = cells
        for replaced, stand_in in self._stand_ins:
            found = found | replaced if cells & stand_in else found & ~replaced
        return found

    @cached_property
    def unknown(self) -> int:
        """The values that predicates take for missing."""
        return self.seen_as(self.missing)

    @cached_property
    def unusual(self) -> int:
        """The missing value, and those that are replaced."""
        return reduce(or_, (cells for cells, _ in self._stand_ins))


class Amounts(Field):
    """Cell i holds the numbers or dates above cut i - 1 and at most cut i."""

    def __init__(self, data: Element, mining: Element, data_type: str) -> None:
        self._constants: set[float] = set()
        self._margins: list[float] = []
        super().__init__(data, mining, data_type)

    @cached_property
    def cuts(self) -> list[float]:
        return sorted(filter(math.isfinite, self._constants))

    @property
    def size(self) -> int:
        return len(self.cuts) + 1

    @property
    def column(self) -> Column:
        """Tools write the range of their training rows as the valid one."""
        is_bounded = self._margins and all(map(math.isfinite, self._margins))
        low, high = (min(self._margins), max(self._margins)) if is_bounded else (None, None)
        kind: ColumnType = "date" if self._type in _DATES else "numeric"
        return Column(self.name, kind, (), self._type in ("integer", "date"), low, high, single=self._type == "float")

    def among(self, values: Sequence[str], element: Element) -> Cells:
        points = [self._between(*self._around(value, element)) for value in values]
        return lambda: reduce(or_, (cells() for cells in points), 0)

    def compared(self, operator: str, value: str, element: Element) -> Cells:
        under, over = self._around(value, element)
        cut = under if operator in ("lessThan", "greaterOrEqual") else over
        return self._between(-math.inf, cut) if operator.startswith("less") else self._between(cut, math.inf)

    def spans(self, feature: int, cells: int) -> list[Span]:
        ends = [None, *self.cuts, None]
        return [Span(feature, ends[first], ends[last + 1]) for first, last in runs(cells)]

    def _around(self, written: str, element: Element) -> tuple[float, float]:
        """The values that count as equal to a constant are above the first of these, and at most the second."""
        if self._type in _DATES:
            try:
                days = days_of(datetime.fromisoformat(written.strip()))
            except (TypeError, ValueError):
                raise PmmlError(
                    f"{described(element)} has {shown(written)} where a date with no time zone belongs."
                ) from None
            return days - _HALF_SECOND, days + (1 - _HALF_SECOND if self._type == "date" else _HALF_SECOND)
        value = number(written, element)
        if self._type == "float" and abs(value) < float(np.finfo(np.float32).max):
            single = float(np.float32(value))
            return at_most_in_single(math.nextafter(single, -math.inf)), at_most_in_single(single)
        return (value if math.isinf(value) else math.nextafter(value, -math.inf)), value

    def _between(self, low: float, high: float) -> Cells:
        self._constants |= {low, high}

        def cell_after(cut: float) -> int:
            return 0 if cut == -math.inf else bisect_left(self.cuts, cut) + 1

        return lambda: stretch(cell_after(low), cell_after(high) - 1)

    def _intervals(self) -> list[Cells]:
        found = []
        for interval in self._data.iterfind("Interval") if self._type in _NUMBERS else ():
            closure = choice(interval, "closure", _CLOSURES)
            left, right = interval.get("leftMargin", "-INF"), interval.get("rightMargin", "INF")
            self._margins += [number(left, self._data), number(right, self._data)]
            low = self._around(left, self._data)[closure.startswith("open")]
            found.append(self._between(low, self._around(right, self._data)[closure.endswith("Closed")]))
        return found

    def _read_outliers(self) -> list[tuple[Cells, Cells | None]]:
        mining = self._mining
        how = choice(mining, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
        return [
            (
                self.compared(side, text(mining, limit), mining),
                self._replacement(limit) if how == "asExtremeValues" else None,
            )
            for side, limit in (("lessThan", "lowValue"), ("greaterThan", "highValue"))
            if how != "asIs" and limit in mining.attrib
        ]


class Labels(Field):
    """Cell i holds category i, and the one after them every other."""

    def __init__(self, data: Element, mining: Element, data_type: str) -> None:
        self._spellings: dict[str, str] = {}
        super().__init__(data, mining, data_type)
        if data_type == "boolean" and not self._valid:
            self._valid = [self.among(["false", "true"], data)]

    @cached_property
    def column(self) -> Column:
        return Column(self.name, "categorical", tuple(sorted(self._spellings)))

    @property
    def size(self) -> int:
        return len(self.column.categories) + 1

    @property
    def unlisted(self) -> int:
        return self.missing >> 1

    def among(self, values: Sequence[str], element: Element) -> Cells:
        names = {
            self._category(value, element) for value in values if value.strip() and value not in self.missing_values
        }
        return lambda: sum(1 << int(self.column.positions[name]) for name in names)

    def compared(self, operator: str, value: str, element: Element) -> Cells:
        if self._type == "boolean":  # R takes false and true for 0 and 1, and cuts between them
            cut = number(value, element)
            at = sum(each <= cut if operator in ("lessOrEqual", "greaterThan") else each < cut for each in (0, 1))
            return self.among(["false", "true"][slice(at) if operator.startswith("less") else slice(at, 2)], element)
        if self._mining.get("optype", self._data.get("optype")) != "ordinal" or value not in self._listed:
            why = f"but {self.name!r} is not an ordinal field that lists it"
            raise PmmlError(f"{described(element)} asks whether a value is {operator} {shown(value)}, {why}.")
        at = self._listed.index(value) + (operator in ("lessOrEqual", "greaterThan"))
        return self.among(self._listed[:at] if operator.startswith("less") else self._listed[at:], element)

    def codes(self, cells: int) -> list[int]:
        """As a tree lists them, ascending."""
        return [int(UNSEEN)] * bool(cells & self.unlisted) + list(set_bits(cells & self.unlisted - 1))

    def spans(self, feature: int, cells: int) -> list[Span]:
        return [Span(feature, code - 1.0, float(code)) for code in self.codes(cells)]

    def _category(self, written: str, element: Element) -> str:
        """As a request's value is read: 4.0 is 4, and padding is no part of a name."""
        if self._type in _NUMBERS:
            written = str(plain_number(number(written, element)))
        elif self._type == "boolean":
            written = _TRUTHS.get(written.strip().lower(), written)
        name = tidy_label(written)
        if self._spellings.setdefault(name, written) != written:
            both = f"{shown(self._spellings[name])} and {shown(written)}"
            raise PmmlError(f"{described(self._data)} has the values {both}, which whytree reads as one.")
        return name
