"""A model's inputs: which values are valid, and what stands in for those that are not.

A field's values are cut into *cells*, within which nothing in the file tells values apart. For a number those lie
between the constants that it is compared with. A category is a cell, and one more holds all that the file never names.
The last cell is the missing value. A set of cells is the bits of an integer.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import TypeAlias
from xml.etree.ElementTree import Element

from whytree.core.imports.pmml.elements import choice, text
from whytree.core.models.gaps import Span
from whytree.core.models.regions import set_bits
from whytree.core.schema.columns import Column

Cells: TypeAlias = Callable[[], int]
"""Some of a field's cells. Call it only once the whole file has been read, and so all its constants are known."""

ORDERINGS = ("lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual")


def runs(cells: int) -> list[tuple[int, int]]:
    """The first and last cell of each stretch."""
    return list(zip(set_bits(cells & ~(cells << 1)), set_bits(cells & ~(cells >> 1)), strict=True))


def stretch(first: int, last: int) -> int:
    """The set of the cells from `first` to `last`, both included."""
    return (1 << last + 1) - (1 << first) if first <= last else 0


class Field(ABC):
    """One input of the model, and how the file treats its missing, invalid and outlying values."""

    def __init__(self, data: Element, mining: Element, data_type: str) -> None:
        self.name = text(data, "name")
        self._data = data
        self._mining = mining
        self._type = data_type
        listed: dict[str, list[str]] = {"valid": [], "invalid": [], "missing": []}
        for value in data.iterfind("Value"):
            listed[choice(value, "property", listed, "valid")].append(text(value, "value"))
        self.missing_values = tuple(filter(None, listed["missing"]))
        self._listed = listed["valid"]
        self._valid = [self.among(self._listed, data)] if self._listed else []
        self._valid += self._intervals()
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
        """The number of its cells, less that of the missing value."""

    @property
    @abstractmethod
    def column(self) -> Column:
        """The field as a model's column."""

    @abstractmethod
    def among(self, values: Sequence[str], element: Element) -> Cells:
        """The cells of the values that `element` lists."""

    @abstractmethod
    def compared(self, operator: str, value: str, element: Element) -> Cells:
        """The cells that pass a comparison with `value`. `operator` is one of ORDERINGS."""

    @abstractmethod
    def spans(self, feature: int, cells: int) -> list[Span]:
        """Some cells as ranges of encoded values."""

    def _intervals(self) -> list[Cells]:
        return []

    def _read_outliers(self) -> list[tuple[Cells, Cells | None]]:
        return []

    def _replacement(self, attribute: str) -> Cells:
        return self.among([text(self._mining, attribute)], self._mining)

    @cached_property
    def missing(self) -> int:
        """The set that holds only the missing value's cell."""
        return 1 << self.size

    @cached_property
    def present(self) -> int:
        """The set of all the other cells."""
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
        for_missing = self.missing
        if self._for_missing:
            for_missing = self._for_missing() or self.missing
        found = [(self.missing, for_missing)]
        if self._treatment in ("asMissing", "asValue"):
            for_invalid = self._for_invalid() if self._for_invalid else 0
            found.append((self._invalid_cells, for_invalid or for_missing))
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
