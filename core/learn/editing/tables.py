"""A scorecard's table as an analyst gives it, and reading that against the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from difflib import get_close_matches
from itertools import pairwise
from numbers import Real
from typing import Literal, NoReturn, get_args, get_type_hints

import numpy as np

from whytree.core.analysis.explain.phrases import SECONDS_A_DAY, operand_of
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError
from whytree.core.kit.numbers import counted
from whytree.core.learn.editing.bands import Bands
from whytree.core.schema.columns import Column

MOST_BANDS = 100
MOST_POINTS = 1000
_LARGEST = 1e308
_END_OF_DAY = "T23:59:59"


# One feature's table of a scorecard, as an analyst gives it.
@dataclass(frozen=True)
class Table:
    """One feature's table in a scorecard. With neither `edges` nor `groups`, the feature keeps its bands.

    A date as an edge takes in its whole day. Categories in no group share one more row or, if they are too few, go with
    the typical one. Special codes get rows of their own, as far as their rows allow.

    Without `missing`, missing values have their own row if they are enough for a leaf, and otherwise go with the
    typical value. Where no training row lacks the feature, `neutral` and `worst` choose the band that is nearest to
    those points, and an applicant who lacks it is not referred.
    """

    edges: list[int | float | str] | None = field(
        default=None,
        metadata={"description": "Where a number's or date's bands meet, ascending. A value on an edge goes below."},
    )
    groups: list[list[str]] | None = field(default=None, metadata={"description": "The categories of each band."})
    direction: Literal["increasing", "decreasing", "none"] | None = field(
        default=None, metadata={"description": "Of the points, through the bands as listed. By default it is kept."}
    )
    points: list[int] | None = field(
        default=None,
        metadata={
            "description": "Your own for each band, within ±1,000. With `missing` as `own`, one more may follow."
        },
    )
    missing: Literal["own", "neutral", "worst"] | None = field(
        default=None,
        metadata={"description": "Missing values get fitted points, the bands' mean, or the lowest band's."},
    )

    @property
    def has_bands(self) -> bool:
        return self.edges is not None or self.groups is not None

    @property
    def is_pointed_by_hand(self) -> bool:
        """Whether any of its points are set by the analyst, and not by the fit."""
        return self.points is not None or self.missing in ("neutral", "worst")


def with_bands(table: Table, column: Column, bands: Bands) -> Table:
    """The same table, with these bands written as a request gives them."""
    if column.type == "categorical":
        return replace(table, groups=[[column.categories[at] for at in group] for group in bands.groups])
    edges = [operand_of(column, edge) for edge in bands.edges]
    return replace(table, edges=[each.removesuffix(_END_OF_DAY) if isinstance(each, str) else each for each in edges])


def read_bands(table: Table, column: Column, values: Floats) -> Bands:
    """The bands that a table gives. `values` are the column's training values, of which each band must have some."""
    if column.type == "categorical":
        if table.edges is not None:
            _refuse(column, "edges", f"{column.name!r} holds categories, so it has no edges. Give groups of them.")
        bands = _read_groups(table.groups or [], column)
    else:
        if table.groups is not None:
            _refuse(column, "groups", f"{column.name!r} holds no categories, so it has no groups. Give edges.")
        bands = _read_edges(table.edges or [], column)
    field = "groups" if bands.groups else "edges"
    if bands.count > MOST_BANDS:
        _refuse(column, field, f"{column.name!r} has {bands.count:,} bands, and the limit is {MOST_BANDS}. Merge some.")
    sizes = bands.sizes(column, values)
    if not sizes.all():
        remedy = "Merge it with another group" if bands.groups else "Remove or move an edge of that band"
        empty = _band_in_words(table, int(sizes.argmin()))
        _refuse(column, field, f"No training row has a value of {column.name!r} {empty}. {remedy}.")
    return bands


def check_table(table: Table, column: Column, values: Floats) -> None:
    """Refuse a table that does not fit a column and its training values. Points are counted only against its bands."""
    n_bands = read_bands(table, column, values).count if table.has_bands else None
    for option in ("direction", "missing"):
        choices = get_args(get_args(get_type_hints(Table)[option])[0])
        if getattr(table, option) not in (None, *choices):
            _refuse(column, option, f"The {option} of {column.name!r} must be one of {', '.join(choices)}.")
    if table.missing == "own" and not np.isnan(values).any():
        message = f"No training row lacks {column.name!r}, so a row of its own would be empty. Choose neutral or worst."
        _refuse(column, "missing", message)
    if table.points is None or n_bands is None:
        return
    if len(table.points) not in (n_bands, n_bands + (table.missing == "own")):
        message = (
            f"The table of {column.name!r} has {counted(n_bands, 'band')}, but points for {len(table.points)}. Give one"
            " for each band, in order."
        )
        _refuse(column, "points", message)
    if not all(_is_number(each) and each == int(each) and abs(each) <= MOST_POINTS for each in table.points):
        message = f"The points of {column.name!r} must be whole numbers from {-MOST_POINTS:,} to {MOST_POINTS:,}."
        _refuse(column, "points", message)
    if table.direction in ("increasing", "decreasing") and not follows(table.points[:n_bands], table.direction):
        message = f"The points of {column.name!r} are not {table.direction}. Change them, or the direction."
        _refuse(column, "points", message)


def follows(points: Sequence[float], direction: str) -> bool:
    """Whether some points, in the order of their bands, are `increasing` or `decreasing`."""
    sign = 1 if direction == "increasing" else -1
    return all(sign * (later - earlier) >= 0 for earlier, later in pairwise(points))


def read_threshold(column: Column, given: object) -> float | None:
    """A threshold as it is encoded, or None if it does not suit the column. A bare date takes in its whole day."""
    if column.type != "date":
        return float(given) if _is_number(given) else None  # type: ignore[arg-type]
    try:
        return column.encode(date.fromisoformat(given).isoformat()) + (1 - 1 / SECONDS_A_DAY)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        try:
            return column.encode(given) if isinstance(given, str) else None
        except (TypeError, ValueError):
            return None


def threshold_wanted(column: Column) -> str:
    """What a threshold of this column must be, in words."""
    return 'a date such as "2024-01-31"' if column.type == "date" else "a finite number"


def unknown_category(column: Column, category: object) -> str:
    """The sentences that say that a column has no such category."""
    near = get_close_matches(str(category), column.categories, n=1)
    advice = f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(map(repr, column.categories[:20]))}."
    return f"{column.name!r} has no category {str(category)[:80]!r}. {advice}"


def _read_edges(given: Sequence[int | float | str], column: Column) -> Bands:
    edges: list[float] = []
    for edge in given[: MOST_BANDS + 1]:
        if (encoded := read_threshold(column, edge)) is None:
            _refuse(column, "edges", f"Each edge of {column.name!r} must be {threshold_wanted(column)}, not {edge!r}.")
        if edges and encoded <= edges[-1]:
            message = (
                f"The edges of {column.name!r} must ascend, but {edge} follows {given[len(edges) - 1]}. Sort them."
            )
            _refuse(column, "edges", message)
        edges.append(encoded)
    return Bands(edges=tuple(edges))


def _read_groups(given: Sequence[Sequence[str]], column: Column) -> Bands:
    if not given or not all(given) or any(isinstance(group, str) for group in given):
        _refuse(column, "groups", f"The groups of {column.name!r} must be lists that each name a category or more.")
    seen = set()
    for category in (category for group in given for category in group):
        if category not in column.positions:
            _refuse(column, "groups", unknown_category(column, category))
        if category in seen:
            _refuse(column, "groups", f"The groups of {column.name!r} name {category!r} twice. Keep it in one.")
        seen.add(category)
    return Bands(groups=tuple(tuple(int(column.positions[category]) for category in group) for group in given))


def _band_in_words(table: Table, band: int) -> str:
    if table.groups:
        return f"among {', '.join(map(repr, table.groups[band][:8]))}"
    edges = table.edges or []
    bounds = [f"over {edges[band - 1]}"] if band else []
    bounds += [f"up to {edge}" for edge in edges[band : band + 1]]
    return " and ".join(bounds) or "at all"


def _is_number(given: object) -> bool:
    return isinstance(given, Real) and not isinstance(given, bool) and abs(given) < _LARGEST  # type: ignore[operator]


def _refuse(column: Column, option: str, message: str) -> NoReturn:
    raise InputError(message, f"tables.{column.name}.{option}")
