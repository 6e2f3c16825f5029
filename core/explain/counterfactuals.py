"""Counterfactuals: the nearest permitted changes that move a row into a favorable leaf's region."""

import math
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from whytree.core.columns import Value
from whytree.core.explain.feature_info import FeatureInfo, permitted_range
from whytree.core.explain.leaf_sets import LeafSets
from whytree.core.explain.paths import prediction_at
from whytree.core.explain.phrases import Phrases
from whytree.core.explain.proposals import stateable_ends
from whytree.core.explain.regions import Categories, Constraint, Regions, set_bits
from whytree.core.explain.results import Counterfactual
from whytree.core.model import Model

_CACHED_LEAVES = 8192
# A change that has no size, of category or from missing to present, counts as one standard deviation.
_SWITCH_DISTANCE = 1.0


class _Target(NamedTuple):
    """What a leaf asks of one feature, and the lowest and highest value that may be proposed to meet it."""

    feature: int
    allowed: Constraint
    ends: tuple[float, float] | None


class _Candidate(NamedTuple):
    distance: float
    leaf: int
    changes: dict[int, float]


class Counterfactuals:
    def __init__(
        self,
        model: Model,
        regions: Regions,
        leaf_sets: LeafSets,
        phrases: Phrases,
        feature_info: Mapping[str, FeatureInfo],
        protected: Collection[str],
    ) -> None:
        self._model, self._regions, self._leaf_sets, self._phrases = model, regions, leaf_sets, phrases
        self._info = [feature_info.get(column.name, FeatureInfo()) for column in model.columns]
        self._frozen = {
            feature
            for feature, column in enumerate(model.columns)
            if column.name in protected or not self._info[feature].mutable
        }
        self._favorable = leaf_sets.where(model.decision == model.favorable)
        self._targets = lru_cache(_CACHED_LEAVES)(self._find_targets)
        self._ends = lru_cache(_CACHED_LEAVES)(self._find_ends)

    def find(self, values: Sequence[Value], row: Sequence[float], open_to: Mapping[int, int]) -> list[Counterfactual]:
        """Nearest first: by the number of changes, then by distance. None changes all that an earlier one does."""
        wanted, found = self._phrases.wording.most_counterfactuals, list[Counterfactual]()
        remaining = self._favorable
        for feature in self._frozen.intersection(open_to):
            remaining &= open_to[feature]
        closed_to = {feature: remaining & ~leaves for feature, leaves in open_to.items() if remaining & ~leaves}
        for layer in _by_number_closed(list(closed_to.values()), remaining):
            offered = set()
            for candidate in sorted(self._candidates(layer & remaining, row)):
                if (features := frozenset(candidate.changes)) in offered:
                    continue
                offered.add(features)
                found.append(self._worded(candidate, values))
                if len(found) == wanted:
                    return found
                needing_all = remaining
                for feature in features:
                    needing_all &= closed_to[feature]
                remaining &= ~needing_all
            remaining &= ~layer
            if not remaining:
                break
        return found

    def _candidates(self, leaves: int, row: Sequence[float]) -> Iterator[_Candidate]:
        for position in set_bits(leaves):
            leaf, distance, changes = self._leaf_sets.leaves[position], 0.0, {}
            for feature, allowed, ends in self._targets(leaf):
                if allowed.contains(row[feature]):
                    continue
                move = ends and self._move(feature, row[feature], *ends)
                if not move:
                    break
                changes[feature] = move[0]
                distance += move[1]
            else:
                yield _Candidate(min(distance, sys.float_info.max), leaf, changes)

    def _move(self, feature: int, old: float, lowest: float, highest: float) -> tuple[float, float] | None:
        """The nearest value to propose and its distance, or None if it lies in a forbidden direction."""
        column = self._model.columns[feature]
        if column.type == "categorical":
            return lowest, _SWITCH_DISTANCE
        if math.isnan(old):
            return next(end for end in (lowest, highest, column.low or 0.0) if math.isfinite(end)), _SWITCH_DISTANCE
        new, direction = (lowest, "increasing") if old < lowest else (highest, "decreasing")
        if self._info[feature].direction not in (None, direction):
            return None
        return new, abs(new - old) / column.spread

    def _find_targets(self, leaf: int) -> list[_Target]:
        region, trained = self._regions.of(leaf), self._regions.of(leaf, trained=True)
        return [_Target(feature, allowed, self._ends(feature, trained[feature])) for feature, allowed in region.items()]

    def _find_ends(self, feature: int, trained: Constraint) -> tuple[float, float] | None:
        """Only a category that the leaf's path saw in training is proposed: any other would be flagged for review."""
        if isinstance(trained, Categories):
            first = next(set_bits(trained.bits), None)
            return None if first is None else (float(first), float(first))
        column = self._model.columns[feature]
        return stateable_ends(column, trained, *permitted_range(column, self._info[feature]))

    def _worded(self, candidate: _Candidate, values: Sequence[Value]) -> Counterfactual:
        phrases, wording = self._phrases, self._phrases.wording
        changes, clauses = {}, []
        for feature, encoded in candidate.changes.items():
            column = self._model.columns[feature]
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
        prediction = prediction_at(self._model, candidate.leaf)
        return Counterfactual(changes, prediction, text, candidate.leaf, candidate.distance)


def _by_number_closed(closed_to: list[int], leaves: int) -> Iterator[int]:
    """The `leaves` that exactly one of the sets holds, then those that exactly two hold, and so on."""
    # Binary addition, done for all leaves at once: digits[i] holds bit i of every leaf's count.
    digits = [0] * len(closed_to).bit_length()
    for carry in closed_to:
        for place, digit in enumerate(digits):
            digits[place], carry = digit ^ carry, digit & carry
            if not carry:
                break
    for count in range(1, len(closed_to) + 1):
        layer = leaves
        for place, digit in enumerate(digits):
            layer &= digit if count >> place & 1 else ~digit
        yield layer
