"""Counterfactuals: the nearest permitted changes that move a row into a favorable leaf's region."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import islice

from whytree.core.analysis.explain.feature_info import FeatureInfo, permitted_range
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.proposals import stateable_ends
from whytree.core.analysis.explain.results import Counterfactual
from whytree.core.models.model import Change, OpenLeaves
from whytree.core.models.regions import Categories, Constraint, set_bits
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Value

_CACHED_ENDS = 8192
# A change that has no size, of category or from missing to present, counts as one standard deviation.
_SWITCH_DISTANCE = 1.0


class Counterfactuals:
    def __init__(
        self, decider: Decider, phrases: Phrases, feature_info: Mapping[str, FeatureInfo], protected: Collection[str]
    ) -> None:
        self._decider, self._columns, self._phrases = decider, decider.columns, phrases
        self._info = [feature_info.get(column.name, FeatureInfo()) for column in decider.columns]
        self._frozen = [
            feature
            for feature, column in enumerate(decider.columns)
            if column.name in protected or not self._info[feature].mutable
        ]
        self._approval = decider.model.goal(decider.approves)
        self._ends = lru_cache(_CACHED_ENDS)(self._find_ends)

    def find(self, values: Sequence[Value], row: Sequence[float], open_to: OpenLeaves) -> list[Counterfactual]:
        """Nearest first: by the number of changes, then by distance. None changes all that an earlier one does."""
        changes = self._approval.nearest(open_to, row, self._frozen, self._move)
        return [self._worded(change, values) for change in islice(changes, self._phrases.wording.most_counterfactuals)]

    def _move(self, feature: int, old: float, wanted: Constraint) -> tuple[float, float] | None:
        """The nearest value to propose and its distance, or None if there is none in a permitted direction."""
        column, ends = self._columns[feature], self._ends(feature, wanted)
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

    def _worded(self, change: Change, values: Sequence[Value]) -> Counterfactual:
        phrases, wording = self._phrases, self._phrases.wording
        changes, clauses = {}, []
        for feature, encoded in change.values.items():
            column = self._columns[feature]
            changes[column.name] = new = column.decode(encoded)
            template = wording.change_from_missing if values[feature] is None else wording.change
            clauses.append(
                template.format(
                    name=phrases.name(column),
                    new=phrases.value(column, new),
                    old=phrases.value(column, values[feature]),
                )
            )
        text = wording.counterfactual.format(changes=phrases.listed(clauses, wording.both))
        prediction = self._decider.prediction_at(change.segment)
        return Counterfactual(changes, prediction, text, change.segment, change.distance)
