"""Which changes a counterfactual may propose. Method 2 proposes only what an honest adviser would."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from whytree.core.analysis.explain.feature_info import FeatureInfo, permitted_range
from whytree.core.analysis.explain.proposals import stateable_ends
from whytree.core.kit.feedback import InputError
from whytree.core.models.regions import Categories, Constraint, Interval, set_bits
from whytree.core.schema.columns import UNSEEN, Column

_CACHED_ENDS = 8192
# A change that has no size, of category or from missing to present, counts as one standard deviation.
SWITCH_DISTANCE = 1.0
MISSING = -1
"""The key, among the positions of categories, that stands for a missing value."""


@dataclass(frozen=True)
class Latitude:
    """How advice may change one feature. It is worked out at training and stored, with values encoded."""

    sign: int = 0  # 1 if a number may be raised, and -1 if it may be lowered
    low: float = 0.0  # the range of the values that people commonly have
    high: float = 0.0
    values: list[float] = field(default_factory=list)  # all of those, ascending, if they are few
    codes: list[float] = field(default_factory=list)  # never proposed, and never changed
    when_missing: float | None = None  # what to propose for a missing number, if lacking one counts against people
    better: dict[int, list[int]] = field(default_factory=dict)  # for a category, the clearly better ones, nearest first


@dataclass(frozen=True)
class Guidance:
    """What training found about the features, by name, that explanations go by."""

    signs: dict[str, int] = field(default_factory=dict)  # 1 if more is better for the applicant, -1 if less is
    latitudes: dict[str, Latitude] = field(default_factory=dict)
    neutral: list[str] = field(default_factory=list)  # numbers that are never called too high or too low


def check_guidance(guidance: Guidance, columns: Sequence[Column]) -> None:
    """Refuse imported guidance that does not belong to these columns."""
    by_name = {column.name: column for column in columns}
    for name, latitude in guidance.latitudes.items():
        known = range(len(by_name[name].categories) if name in by_name else 0)
        proposed = [new for others in latitude.better.values() for new in others]
        if (
            name not in by_name
            or not all(new in known for new in proposed)
            or latitude.values != sorted(latitude.values)
        ):
            raise InputError(f"The guidance for {name!r} does not fit the model's features.")


def restated(guidance: Guidance, columns: Sequence[Column], feature_info: Mapping[str, FeatureInfo]) -> Guidance:
    """The same guidance within the limits of a new `feature_info`, where there are no rows to learn it from."""
    signs = {}
    latitudes = {}
    for column in columns:
        name = column.name
        info = feature_info.get(name, FeatureInfo())
        latitude = guidance.latitudes.get(name)
        if info.direction:
            signs[name] = 1 if info.direction == "increasing" else -1
        elif guidance.signs.get(name):
            signs[name] = guidance.signs[name]
        if info.direction and column.low is not None and column.high is not None:
            latitude = latitude or Latitude(0, column.low, column.high, [], list(column.codes))
            latitude = replace(latitude, sign=signs[name])
        if latitude and info.mutable is not False:
            least, most = permitted_range(column, info)
            low = latitude.low if info.min is None else least
            high = latitude.high if info.max is None else most
            values = [value for value in latitude.values if low <= value <= high]
            latitudes[name] = replace(latitude, low=low, high=high, values=values)
    directed = {name for name, info in feature_info.items() if info.direction}
    return Guidance(signs, latitudes, [name for name in guidance.neutral if name not in directed])


class AnyChange:
    """The changes that method 1 may propose: whatever `feature_info` does not forbid."""

    def __init__(self, columns: Sequence[Column], info: Mapping[str, FeatureInfo], protected: Collection[str]) -> None:
        self._columns = columns
        self._info = [info.get(column.name, FeatureInfo()) for column in columns]
        self.held = [at for at, own in enumerate(self._info) if columns[at].name in protected or own.mutable is False]
        self._ends = lru_cache(_CACHED_ENDS)(self._find_ends)

    def move(self, feature: int, old: float, wanted: Constraint) -> tuple[float, float] | None:
        """The nearest value to propose and its distance, or None if there is none in a permitted direction."""
        column = self._columns[feature]
        ends = self._ends(feature, wanted)
        if ends is None:
            return None
        lowest, highest = ends
        if column.type == "categorical":
            return lowest, SWITCH_DISTANCE
        if math.isnan(old):
            return next(end for end in (lowest, highest, column.low or 0.0) if math.isfinite(end)), SWITCH_DISTANCE
        new, direction = (lowest, "increasing") if old < lowest else (highest, "decreasing")
        if self._info[feature].direction not in (None, direction):
            return None
        return new, abs(new - old) / column.spread

    def _find_ends(self, feature: int, wanted: Constraint) -> tuple[float, float] | None:
        """The lowest and highest value that may be proposed."""
        if isinstance(wanted, Categories):
            first = next(set_bits(wanted.bits), None)
            return None if first is None else (float(first), float(first))
        column = self._columns[feature]
        return stateable_ends(column, wanted, *permitted_range(column, self._info[feature]))


class SensibleChange:
    """The changes that later methods may propose: what each feature's `Latitude` allows.

    One with none is left alone.
    """

    def __init__(self, columns: Sequence[Column], latitudes: Mapping[str, Latitude]) -> None:
        self._columns = columns
        self._latitudes = {at: latitudes[column.name] for at, column in enumerate(columns) if column.name in latitudes}
        self.held = [at for at in range(len(columns)) if at not in self._latitudes]
        self._ends = lru_cache(_CACHED_ENDS)(self._find_ends)

    def move(self, feature: int, old: float, wanted: Constraint) -> tuple[float, float] | None:
        """As `AnyChange.move`."""
        latitude = self._latitudes[feature]
        if isinstance(wanted, Categories):
            better = () if old == UNSEEN else latitude.better.get(MISSING if math.isnan(old) else int(old), ())
            return next(((float(new), SWITCH_DISTANCE) for new in better if wanted.contains(new)), None)
        if old in latitude.codes or (ends := self._ends(feature, wanted)) is None:
            return None
        if math.isnan(old):
            typical = latitude.when_missing
            return None if typical is None else (min(max(typical, ends[0]), ends[1]), SWITCH_DISTANCE)
        new = ends[0] if old < ends[0] else ends[1]
        return (new, abs(new - old) / self._columns[feature].spread) if latitude.sign * (new - old) > 0 else None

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
