"""What can keep an applicant whose score passes from an approval, and the ways past each such obstacle."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

from whytree.core.analysis.explain.paths import Paths
from whytree.core.models.regions import Constraint, Interval, Region
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import outside

WaysOut: TypeAlias = list[tuple[int, Constraint]]
"""Features, each with values that would get a row past one obstacle. Every row that gets past it meets one."""
Obstacle: TypeAlias = Callable[[list[float]], WaysOut | None]
"""The ways past what stops a row, or None if nothing does."""


def past_declining_rule(decider: Decider, row: Sequence[float]) -> WaysOut | None:
    """The ways past the first rule that declines the row, or None if none does."""
    for bound in decider.rules:
        if bound.declines and bound.holds(row):
            return _leaving(decider, bound.region)
    return None


def past_any_obstacle(
    decider: Decider, paths: Sequence[Paths], row: list[float], suspects: Collection[int] | None = None
) -> WaysOut | None:
    """The ways past the first thing that declines or refers the row whatever its score, or None if nothing does.

    With `suspects`, the model is known to have no doubt of the other features' values.
    """
    model = decider.model
    if suspects is None:
        suspects = range(len(row))
    for bound in decider.rules:
        if bound.holds(row):
            return _leaving(decider, bound.region)
    for feature, refused in decider.refused_values:
        if refused.contains(row[feature]):
            return _leaving(decider, {feature: refused})
    for feature, least, most in decider.plausible:
        is_far = feature in suspects and (row[feature] < least or row[feature] > most)
        if is_far and row[feature] not in decider.columns[feature].codes:
            return [(feature, Interval(math.nextafter(least, -math.inf), most, missing=False))]
    for position in sorted({model.tree_of[feature] for feature in suspects if feature in model.tree_of}):
        tree = model.trees[position]
        for node in paths[position].route(row).unseen:
            # Either the row avoids the node that never saw its value, or it takes a value that the node did see.
            seen = [(tree[node].feature, tree.trained_edge(child)) for child in tree[node].children]
            return [*_leaving(decider, tree.region(node)), *seen]
    return None


def _leaving(decider: Decider, region: Region) -> WaysOut:
    return [(feature, way) for feature, allowed in region.items() for way in outside(decider.columns[feature], allowed)]
