"""Putting every row into exactly one group: by category, by band of a number, or by several attributes at once.

Where an attribute is only estimated, a row belongs to each of its groups in part, by its probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from whytree.core.analysis.statistics.bins import rows_of_each
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import Column
from whytree.core.schema.unstated import is_unstated

Edge: TypeAlias = int | float | str
"""Where a band starts: a number, or an ISO date."""

MOST_NUMBERS = 20
MOST_CATEGORIES = 100
MOST_COMBINATIONS = 200
FEWEST_TO_CLEAR = 10  # rows. With fewer, an interval's lower end is too hopeful to rule a disparity out
SIZEABLE_ROWS = 100
SIZEABLE_SHARE = 0.02
JOINER = " & "


def is_set_aside(label: str) -> bool:
    """Whether a group is of no one kind of people, as "Race Not Available" and "Joint" are, or is crossed with one."""
    return any(is_unstated(part) or part.casefold() == "joint" for part in label.split(JOINER))


class Membership(NamedTuple):
    """A group's rows. Two groups with weights have the same rows, so that what they share can be allowed for."""

    rows: Ints | slice
    weight: Floats | None = None

    def mean(self, by_row: np.ndarray) -> float:
        return float(np.average(by_row[self.rows], weights=self.weight))


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups of one attribute, or of an intersection, and the group of each row."""

    columns: tuple[str, ...]  # several for an intersection
    labels: tuple[str, ...]
    missing: Bools  # by group: its rows lack a value, in any of the columns
    positions: Ints  # int16 by row: a position in `labels`
    bands: tuple[Edge, ...] | None = None

    @property
    def name(self) -> str:
        return JOINER.join(self.columns)

    @cached_property
    def set_aside(self) -> Bools:
        """The groups that lack a value, or whose value names no one kind of people."""
        return self.missing | np.array([is_set_aside(label) for label in self.labels], np.bool_)

    def sizes(self) -> Ints:
        """The rows in each group."""
        return np.bincount(self.positions, minlength=len(self.labels))

    def sums(self, by_row: Floats) -> np.ndarray:
        """Each group's sum of a figure that is given by row."""
        return np.bincount(self.positions, by_row, len(self.labels))

    def counts(self, cells: Ints, n_cells: int) -> np.ndarray:
        """How many of each group's rows lie in each cell, as (groups, cells)."""
        keys = self.positions * np.intp(n_cells) + cells
        return np.bincount(keys, minlength=len(self.labels) * n_cells).reshape(-1, n_cells)

    def membership(self, group: int) -> Membership:
        return Membership(self._members[group])

    @cached_property
    def _members(self) -> list[Ints]:
        return self.members()

    def members(self) -> list[Ints]:
        """Each group's rows."""
        return rows_of_each(self.positions, len(self.labels))

    def sizeable(self) -> Bools:
        """The groups that are large enough to be the default reference."""
        return ~self.set_aside & (self.sizes() >= max(SIZEABLE_ROWS, SIZEABLE_SHARE * len(self.positions)))

    def position(self, label: str, field: str = "reference") -> int:
        """The group that a caller named, which must have rows."""
        present = [name for name, size in zip(self.labels, self.sizes(), strict=True) if size]
        if label not in present:
            known = ", ".join(map(repr, present[:20])) + (" and others" if len(present) > 20 else "")
            message = f"No row has {label!r} as its {self.name}. Send one of {known} in {field}."
            raise InputError(message, field)
        return self.labels.index(label)

    def default_reference(self, rates: Floats) -> int:
        """The sizeable group with the highest rate, or else the largest. Those set aside are the last resort.

        The reference gets no verdict, so it is never the one group that is behind all others. The largest of those
        takes its place, unless it is so small that its own verdict leaves the matter open.
        """
        sizeable = self.sizeable()
        sizes = self.sizes()
        named = np.where(self.set_aside, 0, sizes)
        if not named.any():
            return int(np.argmax(sizes))
        chosen = int(np.argmax(np.where(sizeable, rates, -np.inf) if sizeable.any() else named))
        others = np.where(np.arange(len(named)) == chosen, 0, named)
        is_behind_all = others.max() >= FEWEST_TO_CLEAR and (rates[others > 0] > rates[chosen]).all()
        return int(np.argmax(others)) if is_behind_all else chosen


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimatedGrouping(Grouping):
    """Groups to which each row belongs in part, by its probabilities.

    Here `positions` divide the rows by whichever of the attributes are known for certain, and are all 0 if none is.

    An estimate can be crossed with known attributes, but not with another estimate.
    """

    shares: Floats  # (rows, estimated groups)
    parts: list[tuple[int, int]]  # by group: its column of `shares`, and its value in `positions`

    @cached_property
    def _sizes(self) -> Ints:
        return np.rint(self.sums(np.ones(len(self.positions)))).astype(np.int64)

    def sizes(self) -> Ints:
        """The size of each group, to the nearest person."""
        return self._sizes

    def sums(self, by_row: Floats) -> np.ndarray:
        by_position = [np.bincount(self.positions, share * by_row) for share in self.shares.T]
        return np.array([by_position[share][position] for share, position in self.parts])

    def counts(self, cells: Ints, n_cells: int) -> np.ndarray:
        keys = self.positions * np.intp(n_cells) + cells
        size = (int(self.positions.max()) + 1) * n_cells
        by_position = [np.bincount(keys, share, size).reshape(-1, n_cells) for share in self.shares.T]
        return np.array([by_position[share][position] for share, position in self.parts])

    def members(self) -> list[Ints]:
        raise TypeError("An estimated group has weights, not members.")

    def membership(self, group: int) -> Membership:
        share, position = self.parts[group]
        return Membership(slice(None), self.shares[:, share] * (self.positions == position) * (self.sizes()[group] > 0))


def estimate_groups(name: str, labels: Sequence[str], shares: Floats) -> EstimatedGrouping:
    """Groups from each row's probability of each label. `shares` is (rows, labels), and a missing one counts as 0."""
    parts = [(at, 0) for at in range(len(labels))]
    missing = np.zeros(len(labels), np.bool_)
    positions = np.zeros(len(shares), np.int16)
    return EstimatedGrouping((name,), tuple(labels), missing, positions, shares=np.nan_to_num(shares), parts=parts)


def group_rows(column: Column, values: Floats, bands: Sequence[Edge] | None = None) -> Grouping:
    """A group for each band, or else for each value that occurs, and one for the rows that have no value."""
    absent = np.isnan(values)
    if bands is not None:
        edges = check_bands(column, bands)
        positions = np.searchsorted(edges, values, side="right")
        return _with_missing(column, _band_labels(column, edges), positions, absent, tuple(bands))
    distinct = np.unique(values[~absent])
    check_distinct(column, len(distinct))
    labels = [str(column.decode(value)) for value in distinct]
    return _with_missing(column, labels, np.searchsorted(distinct, values), absent)


def group_anyhow(column: Column, values: Floats, bands: Sequence[Edge] | None = None) -> Grouping:
    """As `group_rows`, but it takes any attribute: many numbers are cut at their quartiles, rare categories pooled."""
    absent = np.isnan(values)
    distinct, sizes = np.unique(values[~absent], return_counts=True)
    if bands is not None or len(distinct) <= MOST_NUMBERS:
        return group_rows(column, values, bands)
    if column.type != "categorical":
        edges = np.unique(np.quantile(values[~absent], [0.25, 0.5, 0.75], method="higher"))
        positions = np.searchsorted(edges, values, side="right")
        return _with_missing(column, _band_labels(column, edges), positions, absent)
    kept = np.sort(distinct[np.argsort(-sizes, kind="stable")[: MOST_NUMBERS - 1]])
    labels = [str(column.decode(value)) for value in kept]
    positions = np.where(np.isin(values, kept), np.searchsorted(kept, values), len(kept))
    return _with_missing(column, [*labels, _unused("other", labels)], positions, absent)


def intersect(parts: Sequence[Grouping]) -> Grouping:
    """A group for each combination that occurs."""
    if any(isinstance(part, EstimatedGrouping) for part in parts):
        return _intersect_estimated(parts)
    first, *others = parts
    columns = first.columns
    labels = first.labels
    missing = first.missing
    positions = first.positions
    for other in others:
        width = len(other.labels)
        combined = positions.astype(np.int32) * width + other.positions
        occurs = np.bincount(combined) > 0
        left, right = np.divmod(np.flatnonzero(occurs), width)
        columns += other.columns
        _check_combinations(columns, len(left))
        labels = tuple(labels[a] + JOINER + other.labels[b] for a, b in zip(left, right, strict=True))
        missing = missing[left] | other.missing[right]
        positions = (np.cumsum(occurs) - 1).astype(np.int16)[combined]
    return Grouping(columns, labels, missing, positions)


def _intersect_estimated(parts: Sequence[Grouping]) -> EstimatedGrouping:
    columns = tuple(name for part in parts for name in part.columns)
    estimated, *more = (part for part in parts if isinstance(part, EstimatedGrouping))
    if more:
        message = (
            f"{estimated.name} and {more[0].name} are both estimated, and their probabilities do not say how they go "
            "together. Give a column of probabilities for each combination, as one attribute."
        )
        raise InputError(message, "intersections")
    certain = [part for part in parts if part is not estimated]
    known = intersect(certain)
    positions, examples = (each.tolist() for each in np.unique(known.positions, return_index=True))
    _check_combinations(columns, len(estimated.labels) * len(positions))
    groups = sorted(
        ([share if part is estimated else part.positions[row] for part in parts], share, position)
        for share in range(len(estimated.labels))
        for position, row in zip(positions, examples, strict=True)
    )
    labels = tuple(JOINER.join(part.labels[at] for part, at in zip(parts, own, strict=True)) for own, _, _ in groups)
    missing = known.missing[[position for _, _, position in groups]]
    pairs = [(share, position) for _, share, position in groups]
    return EstimatedGrouping(columns, labels, missing, known.positions, shares=estimated.shares, parts=pairs)


def _check_combinations(columns: Sequence[str], count: int) -> None:
    if count > MOST_COMBINATIONS:
        message = (
            f"{JOINER.join(columns)} has {count:,} combinations, and an audit compares at most "
            f"{MOST_COMBINATIONS}. Use fewer bands, or leave it out of intersections."
        )
        raise InputError(message, "intersections")


def check_bands(column: Column, bands: Sequence[Edge]) -> Floats:
    """Refuse bands that do not fit the column, and return their edges, encoded."""
    field = f"bands.{column.name}"
    if column.type == "categorical":
        raise InputError(f"{column.name!r} is categorical, so it has no bands. Remove it from bands.", field)
    wanted = 'dates such as "1963-01-01"' if column.type == "date" else "numbers"
    refusal = InputError(f"The bands of {column.name!r} must be 1 to {MOST_NUMBERS} rising {wanted}.", field)
    if not 1 <= len(bands) <= MOST_NUMBERS or any(isinstance(e, str) != (column.type == "date") for e in bands):
        raise refusal
    try:
        edges = np.array([column.encode(edge) for edge in bands])
    except (ValueError, TypeError, OverflowError):
        raise refusal from None
    if not (np.isfinite(edges).all() and (edges[1:] > edges[:-1]).all()):
        raise refusal
    return edges


def check_distinct(column: Column, distinct: int) -> None:
    """Refuse to make a group of each of too many values."""
    if column.type == "categorical":
        if distinct > MOST_CATEGORIES:
            message = (
                f"{column.name!r} has {distinct:,} categories, and an audit compares at most {MOST_CATEGORIES}. "
                "Choose another attribute, or upload a data set in which they are merged."
            )
            raise InputError(message, "protected")
    elif distinct > MOST_NUMBERS:
        example = '["1963-01-01", "2000-01-01"]' if column.type == "date" else "[25, 62]"
        message = (
            f"{column.name!r} has {distinct:,} different values, too many to be a group each. "
            f'Send the values at which its bands start, such as "bands": {{"{column.name}": {example}}}.'
        )
        raise InputError(message, f"bands.{column.name}")


def _band_labels(column: Column, edges: Floats) -> list[str]:
    below, onward = ("before", "and later") if column.type == "date" else ("under", "and over")
    shown = [column.decode(edge) for edge in edges]
    middle = [f"{low} to {below} {high}" for low, high in pairwise(shown)]
    return [f"{below} {shown[0]}", *middle, f"{shown[-1]} {onward}"]


def _unused(word: str, labels: Sequence[str]) -> str:
    """A label of our own that no real value has."""
    label = f"({word})"
    while label in labels:
        label = f"({label})"
    return label


def _with_missing(
    column: Column, labels: list[str], positions: Ints, absent: Bools, bands: tuple[Edge, ...] | None = None
) -> Grouping:
    named = len(labels)
    if absent.any():
        positions = np.where(absent, named, positions)
        labels = [*labels, _unused("missing", labels)]
    return Grouping((column.name,), tuple(labels), np.arange(len(labels)) >= named, positions.astype(np.int16), bands)
