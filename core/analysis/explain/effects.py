"""What each feature did to a row's score, and the case of one applicant, from which an explanation is worked out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.core.analysis.explain.paths import Route
from whytree.core.analysis.explain.results import SegmentAnswer
from whytree.core.models.model import Model, OpenLeaves
from whytree.core.models.regions import Constraint, Interval, Region, narrowed
from whytree.core.policy.rules import BoundRule
from whytree.core.schema.columns import Value


@dataclass(frozen=True)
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


class Case(NamedTuple):
    """One applicant, and what the model and the rules made of them."""

    values: Sequence[Value]
    row: list[float]  # the same values, encoded
    answer: SegmentAnswer
    effects: PathEffects
    open_to: OpenLeaves
    declined: list[BoundRule]  # the rules that decline the applicant


def joined(by_tree: Sequence[PathEffects]) -> PathEffects:
    """The effects of a row's paths through all of a model's trees, no two of which test the same feature."""
    if len(by_tree) == 1:
        return by_tree[0]
    whole = PathEffects({}, {}, {}, {}, {})
    for each in by_tree:
        whole.contributions.update(each.contributions)
        whole.losses.update(each.losses)
        whole.region.update(each.region)
        whole.losing_region.update(each.losing_region)
        whole.gaining_region.update(each.gaining_region)
    return whole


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
