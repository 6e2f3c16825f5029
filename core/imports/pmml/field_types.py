"""The two kinds of input, amounts and labels, and how each cuts its values into the cells of `fields.py`."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property, reduce
from operator import or_
from xml.etree.ElementTree import Element

import numpy as np

from whytree.core.imports.imported import at_most_in_single
from whytree.core.imports.pmml.elements import PmmlError, choice, described, number, text
from whytree.core.imports.pmml.fields import Cells, Field, runs, stretch
from whytree.core.models.gaps import Span
from whytree.core.models.regions import set_bits
from whytree.core.schema.columns import UNSEEN, Column, ColumnType, days_of, plain_number
from whytree.core.schema.reading import shown, tidy_label

_NUMBERS = ("double", "float", "integer")
_DATES = ("date", "dateTime")
_CLOSURES = ("closedClosed", "closedOpen", "openClosed", "openOpen")
_HALF_SECOND = 0.5 / 86400
_TRUTHS = {"true": "true", "1": "true", "false": "false", "0": "false"}


def read_field(data: Element, mining: Element, *, is_ordered: bool) -> "Field":
    """Read one input from its <DataField> and its <MiningField>.

    `is_ordered` says that some predicate asks whether it is less or greater.
    """
    default_type = "double" if data.get("optype") == "continuous" else "string"
    data_type = choice(data, "dataType", ("string", "boolean", *_NUMBERS, *_DATES), default_type)
    is_continuous = mining.get("optype", data.get("optype")) == "continuous"
    if data_type in _DATES or (data_type in _NUMBERS and (is_continuous or is_ordered)):
        return Amounts(data, mining, data_type)
    return Labels(data, mining, data_type)


class Amounts(Field):
    """A field of numbers or dates. Cell i holds those above cut i - 1 and at most cut i."""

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
        """The field as a model's column. Tools write the range of their training rows as the valid one."""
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
            left = interval.get("leftMargin", "-INF")
            right = interval.get("rightMargin", "INF")
            self._margins += [number(left, self._data), number(right, self._data)]
            under_left, over_left = self._around(left, self._data)
            under_right, over_right = self._around(right, self._data)
            low = over_left if closure.startswith("open") else under_left
            high = over_right if closure.endswith("Closed") else under_right
            found.append(self._between(low, high))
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
    """A field of categories. Cell i holds category i, and the one after them every other."""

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
            truths = ["false", "true"]
            return self.among(truths[:at] if operator.startswith("less") else truths[at:], element)
        if self._mining.get("optype", self._data.get("optype")) != "ordinal" or value not in self._listed:
            why = f"but {self.name!r} is not an ordinal field that lists it"
            raise PmmlError(f"{described(element)} asks whether a value is {operator} {shown(value)}, {why}.")
        at = self._listed.index(value) + (operator in ("lessOrEqual", "greaterThan"))
        return self.among(self._listed[:at] if operator.startswith("less") else self._listed[at:], element)

    def positions(self, cells: int) -> list[int]:
        """The positions of the categories in `cells`, as a tree lists them, ascending."""
        listed = list(set_bits(cells & self.unlisted - 1))
        return [int(UNSEEN), *listed] if cells & self.unlisted else listed

    def spans(self, feature: int, cells: int) -> list[Span]:
        return [Span(feature, position - 1.0, float(position)) for position in self.positions(cells)]

    def _category(self, written: str, element: Element) -> str:
        """A category's name, as a request's value is read: 4.0 is 4, and padding is no part of a name."""
        if self._type in _NUMBERS:
            written = str(plain_number(number(written, element)))
        elif self._type == "boolean":
            written = _TRUTHS.get(written.strip().lower(), written)
        name = tidy_label(written)
        if self._spellings.setdefault(name, written) != written:
            both = f"{shown(self._spellings[name])} and {shown(written)}"
            raise PmmlError(f"{described(self._data)} has the values {both}, which whytree reads as one.")
        return name
