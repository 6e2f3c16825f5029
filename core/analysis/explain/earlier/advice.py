"""Which changes methods 1 and 2 may propose, and how they measure one: in standard deviations."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from whytree.core.analysis.explain.advice import CACHED_ENDS, SensibleChange
from whytree.core.analysis.explain.feature_info import FeatureInfo, permitted_range
from whytree.core.analysis.explain.proposals import stateable_ends
from whytree.core.models.regions import Categories, Constraint, set_bits
from whytree.core.schema.columns import Column

_SWITCH_DISTANCE = 1.0  # of a change that has no size: of category, or from missing to present


class AnyChange:
    """The changes that method 1 may propose: whatever `feature_info` does not forbid."""

    def __init__(self, columns: Sequence[Column], info: Mapping[str, FeatureInfo], protected: Collection[str]) -> None:
        self._columns = columns
        self._info = [info.get(column.name, FeatureInfo()) for column in columns]
        self.held = [at for at, own in enumerate(self._info) if columns[at].name in protected or own.mutable is False]
        self._ends = lru_cache(CACHED_ENDS)(self._find_ends)

    def move(self, feature: int, old: float, wanted: Constraint) -> tuple[float, float] | None:
        """The nearest value to propose and its distance, or None if there is none in a permitted direction."""
        column = self._columns[feature]
        ends = self._ends(feature, wanted)
        if ends is None:
            return None
        lowest, highest = ends
        if column.type == "categorical":
            return lowest, _SWITCH_DISTANCE
        if math.isnan(old):
            return next(end for end in (lowest, highest, column.low or 0.0) if math.isfinite(end)), _SWITCH_DISTANCE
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


class ChangeInDeviations(SensibleChange):
    """The changes that method 2 may propose: what each feature's `Latitude` allows."""

    def distance(self, feature: int, old: float, new: float) -> float:
        column = self._columns[feature]
        if column.type == "categorical" or math.isnan(old):
            return _SWITCH_DISTANCE
        return abs(new - old) / column.spread
