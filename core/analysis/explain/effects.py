"""What each feature did to a row's score, and the case of one applicant, from which an explanation is worked out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whytree.core.analysis.explain.paths import Route
from whytree.core.analysis.explain.results import SegmentAnswer
from whytree.core.models.effort import Effort
from whytree.core.models.model import Model, OpenLeaves
from whytree.core.models.regions import Constraint, Interval, Region, narrowed
from whytree.core.policy.rules import BoundRule
from whytree.core.schema.columns import Value


@dataclass(frozen=True, eq=False)
class PathEffects:
    """What a path says about each feature that it tests. Figures are in the units of `Model.scores`."""

    contributions: dict[int, float]  # the sum of the changes at the feature's steps
    losses: dict[int, float]  # the same, over only the steps that lowered the score
    region: Region
    losing_region: Region  # what those steps alone require
    gaining_region: Region  # and what those that raised it do

    def behind(self, feature: int, impact: float) -> Constraint | None:
        """The bounds that moved the score as `impact` did. A bar that was cleared is no part of a fault."""
        if impact < 0 and feature in self.losing_region:
            return self.losing_region[feature]
        if impact > 0 and feature in self.gaining_region:
            return self.gaining_region[feature]
        return self.region.get(feature)

    def losing_side(self, feature: int) -> int:
        """1 if a feature lowered the score only by being high, -1 if only by being low, and otherwise 0."""
        bounds = self.losing_region.get(feature)
        if not isinstance(bounds, Interval):
            return 0
        return math.isfinite(bounds.low) - math.isfinite(bounds.high)


class Effects:
    """What a row's paths through all of a model's trees say. No two of those test the same feature."""

    def __init__(self, by_tree: Sequence[PathEffects], tree_of: Mapping[int, int]) -> None:
        self._by_tree = by_tree
        self._tree_of = tree_of
        self.contributions: dict[int, float] = {}
        for each in by_tree:
            self.contributions |= each.contributions

    def of(self, feature: int) -> PathEffects:
        """The effects of the one path that may test a feature."""
        return self._by_tree[self._tree_of.get(feature, 0)]

    @cached_property
    def losses(self) -> dict[int, float]:
        return {feature: loss for each in self._by_tree for feature, loss in each.losses.items()}


class Case(NamedTuple):
    """One applicant, and what the model and the rules made of them."""

    values: Sequence[Value]
    row: list[float]  # the same values, encoded
    answer: SegmentAnswer
    effects: Effects
    open_to: OpenLeaves
    declined: list[BoundRule]  # the rules that decline the applicant
    needs_review: bool
    effort: Effort  # of the whole explanation


def path_effects(model: Model, route: Route, output: int) -> PathEffects:
    """What each feature on a route did to the column `output` of `Model.values`."""
    tree = model.trees[route.tree]
    contributions = {feature: 0.0 for feature, _ in route.steps}
    losses: dict[int, float] = {}
    losing_region: Region = {}
    gaining_region: Region = {}
    changes = [0.0] * len(route.steps)
    if route.is_weighed:
        changes = np.diff(model.effects(route.tree, output)[route.nodes]).tolist()
    for (feature, _), child, change in zip(route.steps, route.nodes[1:], changes, strict=True):
        contributions[feature] += change
        if change < 0:
            losses[feature] = losses.get(feature, 0.0) + change
            losing_region = narrowed(losing_region, feature, tree.edge(child))
        elif change > 0:
            gaining_region = narrowed(gaining_region, feature, tree.edge(child))
    return PathEffects(contributions, losses, tree.region(route.nodes[-1]), losing_region, gaining_region)
