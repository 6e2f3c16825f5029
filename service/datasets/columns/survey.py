"""What a column's own cells show about it, before the file's other columns are consulted."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from whytree.core.schema.columns import plain_number
from whytree.core.schema.dates import DATE_ORDERS, Date, DateOrder, parse_date
from whytree.core.schema.numbers import DECIMAL_MARKS, DecimalMark, Number, parse_number
from whytree.core.schema.reading import unpadded
from whytree.service.datasets.columns.naming import NamedColumn
from whytree.service.datasets.markers import is_marker_among_numbers
from whytree.service.datasets.storage.cells import Cells, Texts

_FIRST_LOOK = 300
# A program that writes a power of ten gives it a sign or a point, as in 1e+05 and 1.0E7. 10E1 is a branch or a seat.
_is_code = re.compile(r"0[0-9]+|[0-9]{16,}|[0-9]+E[0-9]+|[0-9]{2,}e[0-9]+").fullmatch
_is_yy_mm_dd = re.compile(r"\d\d-\d\d-\d\d(?!\d)").match


@dataclass
class ColumnSurvey:
    """One column's cells, tried as numbers and as dates. Each finding is worked out when it is first asked for."""

    column: NamedColumn
    cells: Cells
    texts: Texts
    keep_values: list[str]
    spellings: dict[str, list[str]] = field(init=False, default_factory=dict)  # each unpadded text, as stored
    counts: Counter[str] = field(init=False, default_factory=Counter)  # by unpadded text, without the given markers

    def __post_init__(self) -> None:
        for stored, count in self.texts.counts.items():
            text = unpadded(stored)
            if text and text not in self.column.markers:
                self.spellings.setdefault(text, []).append(stored)
                self.counts[text] += count

    @property
    def stored_numbers(self) -> int:
        return self.cells.count_numbers(self.column.position)

    @cached_property
    def number_counts(self) -> dict[str, int]:
        """How often each stored number occurs, for a column that is not read as numbers."""
        values = self.cells.numbers(self.column.position) if self.stored_numbers else np.empty(0)
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        return {
            str(plain_number(value)): count for value, count in zip(distinct.tolist(), counts.tolist(), strict=True)
        }

    @cached_property
    def markers(self) -> list[str]:
        """The texts that would mean missing if this were a column of numbers or dates."""
        return [text for text in self.counts if is_marker_among_numbers(text) and text not in self.keep_values]

    @cached_property
    def candidates(self) -> list[str]:
        """The texts that do not mean missing, and so may be numbers or dates. The commonest comes first."""
        markers = set(self.markers)
        return [text for text in self.counts if text not in markers]

    def rows_of(self, texts: Iterable[str]) -> int:
        return sum(self.counts[text] for text in texts)

    @cached_property
    def numbers(self) -> dict[DecimalMark, dict[str, Number]]:
        """The texts that are numbers under each decimal mark."""
        promising = self.stored_numbers or any(
            parse_number(text, mark) for text in self.candidates[:_FIRST_LOOK] for mark in DECIMAL_MARKS
        )
        texts = self.candidates if promising else []
        return {
            mark: {text: number for text in texts if (number := parse_number(text, mark))} for mark in DECIMAL_MARKS
        }

    @cached_property
    def not_numbers(self) -> list[str]:
        return [text for text in self.candidates if text not in self.numbers["."] and text not in self.numbers[","]]

    @cached_property
    def decimal_proofs(self) -> dict[DecimalMark, str]:
        """For each mark, a text that is a number under it alone: 1.5 proves the point, and 1.500 nothing."""
        return {
            mark: proof
            for mark, other in (DECIMAL_MARKS, DECIMAL_MARKS[::-1])
            if (proof := next((text for text in self.numbers[mark] if text not in self.numbers[other]), None))
        }

    @cached_property
    def doubtful_number(self) -> str | None:
        """A text that is one number under the point and another under the comma."""
        by_comma = self.numbers[","]
        return next(
            (text for text, number in self.numbers["."].items() if by_comma.get(text, number).value != number.value),
            None,
        )

    @cached_property
    def has_fractions(self) -> bool:
        values = self.cells.numbers(self.column.position, range(min(self.cells.rows, 10_000)))
        return bool((values % 1 > 0).any())

    @cached_property
    def written_code(self) -> str | None:
        """A value that a number could not stand for: one with a leading zero, one too long to be exact, or 10E1."""
        found = next(filter(_is_code, self.numbers["."]), None)
        return None if found is None or self.decimal_proofs or self.has_fractions else found

    @cached_property
    def dates(self) -> dict[DateOrder, dict[str, Date]]:
        """The texts that are dates in each order of day, month and year."""
        first = self.candidates[:_FIRST_LOOK]
        texts = self.candidates if any(parse_date(text, order) for text in first for order in DATE_ORDERS) else []
        plain = {text: date for text in texts if (date := parse_date(text))}
        rest = [text for text in texts if text not in plain]
        # Year first is in question only for 24-01-31. With slashes or points, it would make every date doubtful.
        orders = DATE_ORDERS if rest and _is_yy_mm_dd(rest[0]) else DATE_ORDERS[:2]
        return {order: plain | {text: date for text in rest if (date := parse_date(text, order))} for order in orders}

    @cached_property
    def not_dates(self) -> list[str]:
        return [text for text in self.candidates if not any(text in dates for dates in self.dates.values())]

    @cached_property
    def date_orders(self) -> list[DateOrder]:
        """The orders that read every one of the column's dates."""
        count = len(self.candidates) - len(self.not_dates)
        return [order for order, dates in self.dates.items() if len(dates) == count]
