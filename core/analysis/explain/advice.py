"""Which changes a counterfactual may propose, which is only what an honest adviser would, and how large each is."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from whytree.core.analysis.explain.proposals import stateable_ends
from whytree.core.kit.feedback import InputError
from whytree.core.models.regions import Categories, Constraint, Interval
from whytree.core.schema.columns import EXACT, UNSEEN, Column

CACHED_ENDS = 8192
_SWITCH_DISTANCE = 1 / 3  # of a change between categories in no order: the mean distance between two people
_GIVING_DISTANCE = 0.1  # of giving a value that was missing, if a middling one will do
_REQUEST_WEIGHT = 0.25
MISSING = -1
"""The key, among the positions of categories, that stands for a missing value."""


@dataclass(frozen=True)
class Latitude:
    """How advice may change one feature. It is worked out at training and stored, with values encoded."""

    sign: int = 0  # 1 if a number or an ordered category may be raised, and -1 if it may be lowered
    low: float = 0.0  # the range of the values that people commonly have
    high: float = 0.0
    values: list[float] = field(default_factory=list)  # all of those, ascending, if they are few
    codes: list[float] = field(default_factory=list)  # never proposed, and never changed
    when_missing: float | None = None  # what to propose for a missing number, if lacking one counts against people
    better: dict[int, list[int]] = field(default_factory=dict)  # for a category, the clearly better ones, nearest first
    # The rest came with method 3.
    is_request: bool = False  # the applicant chooses it, as with the loan's amount and term
    least_step: float = 0.0  # where it can be helped, a change of a large amount is no smaller
    quantiles: list[float] = field(default_factory=list)  # distinct and ascending; or the ordered categories
    shares_below: list[float] = field(default_factory=list)  # of people, for each of those; equals count as half

    def share_below(self, value: float) -> float:
        """The share of people who have less than this amount. With no quantiles, they count as evenly spread."""
        amounts = self.quantiles or [self.low, self.high]
        shares = self.shares_below or [0.0, 1.0]
        above = bisect_right(amounts, value)
        if above in (0, len(amounts)):
            return shares[0 if above == 0 else -1]
        below = above - 1
        part = (value / 2 - amounts[below] / 2) / (amounts[above] / 2 - amounts[below] / 2 or 1.0)  # cannot overflow
        return shares[below] + part * (shares[above] - shares[below])


@dataclass(frozen=True)
class ColumnWords:
    """How a column is spoken of to an applicant. It is stored, so that a later dictionary changes no old decision."""

    name: str
    # An amount can be too high or low, and a length too long or short. A flag is yes or no. A group is a category
    # that is neither high nor low, and so is a number that only stands for a group, which is never quoted.
    kind: Literal["amount", "length", "flag", "group"] = "amount"
    series: str | None = None  # the name that it shares with others, as PAY_AMT1 does with PAY_AMT2
    decimals: int | None = None  # to which an applicant's amount is rounded
    codes: list[float] = field(default_factory=list)  # even those that the model takes for amounts
    order: list[str] = field(default_factory=list)  # of its categories, if the model itself knows none
    unit: Literal["", "%"] = ""  # written after each of its amounts


@dataclass(frozen=True)
class Guidance:
    """What training found about the features, by name, that explanations go by."""

    signs: dict[str, int] = field(default_factory=dict)  # 1 if more is better for the applicant, -1 if less is
    latitudes: dict[str, Latitude] = field(default_factory=dict)
    neutral: list[str] = field(default_factory=list)  # features that are never called too high or too low
    # The rest came with method 3.
    words: dict[str, ColumnWords] = field(default_factory=dict)
    misworded: list[str] = field(default_factory=list)  # features whose `reason` could be given on the wrong side
    just_passing: dict[str, float] = field(default_factory=dict)  # a scorecard's mean contributions at its cutoff
    just_reaching: dict[str, dict[str, float]] = field(default_factory=dict)  # the same at the start of each grade


def check_guidance(guidance: Guidance, columns: Sequence[Column]) -> None:
    """Refuse imported guidance that does not belong to these columns."""
    by_name = {column.name: column for column in columns}
    for name, latitude in guidance.latitudes.items():
        if name not in by_name or not _fits(latitude, by_name[name]):
            raise InputError(f"The guidance for {name!r} does not fit the model's features.")
    for name, words in guidance.words.items():
        if name not in by_name or not words.name.strip() or not 0 <= (words.decimals or 0) <= 400:
            raise InputError(f"The words for {name!r} do not fit the model's features.")


def _fits(latitude: Latitude, column: Column) -> bool:
    known = range(len(column.categories))
    proposed = [new for others in latitude.better.values() for new in others]
    return (
        all(new in known for new in proposed)
        and latitude.values == sorted(latitude.values)
        and len(latitude.quantiles) == len(latitude.shares_below)
        and 0 <= latitude.least_step <= EXACT
        and all(0 <= share <= 1 for share in latitude.shares_below)
        and (column.type == "categorical" or latitude.quantiles == sorted(latitude.quantiles))
    )


class SensibleChange:
    """The changes that advice may propose: what each feature's `Latitude` allows. One with none is left alone."""

    def __init__(self, columns: Sequence[Column], latitudes: Mapping[str, Latitude]) -> None:
        self._columns = columns
        self._latitudes = {at: latitudes[column.name] for at, column in enumerate(columns) if column.name in latitudes}
        self.held = [at for at in range(len(columns)) if at not in self._latitudes]
        self.requests = {at for at, latitude in self._latitudes.items() if latitude.is_request}
        self._ends = lru_cache(CACHED_ENDS)(self._find_ends)
        self._share_below = lru_cache(CACHED_ENDS)(self._find_share_below)

    def move(self, feature: int, old: float, wanted: Constraint) -> tuple[float, float] | None:
        """The nearest value to propose and its distance, or None if there is none in a permitted direction."""
        latitude = self._latitudes[feature]
        if isinstance(wanted, Categories):
            better = () if old == UNSEEN else latitude.better.get(MISSING if math.isnan(old) else int(old), ())
            category = next((float(each) for each in better if wanted.contains(each)), None)
            return None if category is None else (category, self.distance(feature, old, category))
        if old in latitude.codes or (ends := self._ends(feature, wanted)) is None:
            return None
        if math.isnan(old):
            if latitude.when_missing is None:
                return None
            new = min(max(latitude.when_missing, ends[0]), ends[1])
            return new, self.distance(feature, old, new)
        new = ends[0] if old < ends[0] else ends[1]
        if latitude.sign * (new - old) <= 0:
            return None
        if abs(new - old) < latitude.least_step:  # nobody is told to pay 1 instead of 0
            further = float(round(old + latitude.sign * latitude.least_step))
            new = further if ends[0] <= further <= ends[1] and further not in latitude.codes else new
        return new, self.distance(feature, old, new)

    def distance(self, feature: int, old: float, new: float) -> float:
        """The size of a change. One to what is asked for counts for less, since the applicant has only to choose it."""
        weight = _REQUEST_WEIGHT if feature in self.requests else 1.0
        return weight * self._share_passed(feature, old, new)

    def _share_passed(self, feature: int, old: float, new: float) -> float:
        """The share of people whom a change takes the applicant past."""
        end = self._share_below(feature, new)
        if end is not None and math.isnan(old):
            return _GIVING_DISTANCE + abs(end - 0.5)
        start = None if end is None else self._share_below(feature, old)
        return _SWITCH_DISTANCE if start is None or end is None else abs(end - start)

    def _find_share_below(self, feature: int, value: float) -> float | None:
        """Where a value stands among people, or None for a category that has no place in an order."""
        latitude = self._latitudes[feature]
        if self._columns[feature].type != "categorical":
            return latitude.share_below(value)
        return dict(zip(latitude.quantiles, latitude.shares_below, strict=True)).get(value)

    def _find_ends(self, feature: int, wanted: Interval) -> tuple[float, float] | None:
        latitude = self._latitudes[feature]
        column = self._columns[feature]
        if latitude.values:
            held = [value for value in latitude.values if wanted.contains(value)]
            return (held[0], held[-1]) if held else None
        ends = stateable_ends(column, wanted, latitude.low, latitude.high)
        while ends and (ends[0] in latitude.codes or ends[1] in latitude.codes):  # a code that lies among the amounts
            lowest = math.nextafter(ends[0], math.inf) if ends[0] in latitude.codes else ends[0]
            highest = math.nextafter(ends[1], -math.inf) if ends[1] in latitude.codes else ends[1]
            ends = stateable_ends(column, wanted, lowest, highest)
        return ends
