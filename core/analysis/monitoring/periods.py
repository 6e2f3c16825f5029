"""Putting dated rows into months, quarters or years."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from whytree.core.analysis.statistics.bins import rows_of_each
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import InputError

Every: TypeAlias = Literal["month", "quarter", "year"]

MOST_PERIODS = 600
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True, eq=False)
class Periods:
    """The period in which each row falls."""

    labels: list[str]  # every period from the first row's to the last row's, with any that are empty
    positions: Ints  # int16 by row: a position in `labels`, or one past the last if the row has no date

    @classmethod
    def none(cls, n_rows: int) -> "Periods":
        return cls([], np.zeros(n_rows, np.int16))

    def members(self) -> list[Ints]:
        """Each period's rows."""
        return rows_of_each(self.positions, len(self.labels) + 1)[:-1]  # the last are those with no date


def periods_of(days: Floats, every: Every) -> Periods:
    """Put each of some encoded dates into its month, quarter or year."""
    dated = ~np.isnan(days)
    if not dated.any():
        return Periods.none(len(days))
    whole = np.floor(days[dated]).astype(np.int64)
    calendar = np.arange(whole.min(), whole.max() + 1).astype("datetime64[D]")  # far fewer days than rows
    numbers = calendar.astype("datetime64[M]").astype(np.int64) // _MONTHS[every]
    first = int(numbers[0])
    last = int(numbers[-1])
    if last - first >= MOST_PERIODS:
        message = (
            f"The dates run from {calendar[0]} to {calendar[-1]}, which is {last - first + 1:,} {every}s, and the "
            f"limit is {MOST_PERIODS}. Choose longer periods, or correct any date that is a mistake."
        )
        raise InputError(message, "by.every")
    positions = np.full(len(days), last - first + 1, np.int16)
    positions[dated] = (numbers - first)[whole - whole.min()]
    return Periods([_label(number * _MONTHS[every], every) for number in range(first, last + 1)], positions)


def _label(months: int, every: Every) -> str:
    year, month = divmod(1970 * 12 + months, 12)
    within_year = {"month": f"-{month + 1:02}", "quarter": f"-Q{month // 3 + 1}", "year": ""}
    return f"{year:04}{within_year[every]}"


def first_day(period: str) -> float:
    """The encoded date on which a period begins, from its label."""
    year, _, part = period.partition("-")
    month = 3 * int(part[1]) - 2 if part.startswith("Q") else int(part or 1)
    return float(np.datetime64(f"{year}-{month:02}-01").astype(np.int64))
