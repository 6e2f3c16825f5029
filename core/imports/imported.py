"""What every reader of another tool's model gives."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from whytree.core.kit.feedback import Notice
from whytree.core.learn.inputs.directions import Direction
from whytree.core.learn.selection.cutoffs import DEFAULT_CUTOFF
from whytree.core.policy.policy import Decider

Origin: TypeAlias = Literal["pmml", "scikit-learn", "estimator"]


@dataclass(frozen=True, eq=False)
class Imported:
    """A model that was made elsewhere, with what its file says about it."""

    decider: Decider
    origin: Origin
    target: str | None = None
    application: str | None = None  # the program that wrote the file, in its own words
    directions: dict[str, Direction] = field(default_factory=dict)  # those that the model was trained to keep
    missing_values: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by feature, the markers that it names
    warnings: list[Notice] = field(default_factory=list)


def with_favorable(decider: Decider, favorable: int) -> Decider:
    """Give a decider a favorable class, and keep its decisions.

    For two classes, the cutoff is one that gives them if any does.
    """
    model = decider.model
    leaves = decider.model.segments
    policy = replace(decider.policy, favorable=favorable, cutoff=None)
    if len(model.classes) == 2:
        probability = model.values[leaves, favorable]
        approved = decider.decisions[leaves] == favorable
        best_refused = probability[~approved].max(initial=-1.0)
        worst_approved = probability[approved].min(initial=2.0)
        cutoff = DEFAULT_CUTOFF
        if best_refused < worst_approved and not best_refused < cutoff <= worst_approved:
            cutoff = _between(float(best_refused), float(worst_approved))
        policy = replace(policy, cutoff=cutoff)
    decisions = policy.by_probability(model.values)
    decisions[leaves] = decider.decisions[leaves]
    return Decider(model, policy.giving(decisions, model.values))


def _between(low: float, high: float) -> float:
    """A short number with low < x <= high, on the side nearest the default."""
    for digits in range(2, 16):
        scale = 10**digits
        nearest = (math.floor(low * scale) + 1 if low >= DEFAULT_CUTOFF else math.floor(high * scale)) / scale
        if low < nearest <= high:
            return nearest
    return high


def at_most_in_single(threshold: float) -> float:
    """The largest double that is at most `threshold` once it has been rounded to single precision."""
    with np.errstate(over="ignore"):
        below = np.float32(threshold)
        below = np.nextafter(below, np.float32(-np.inf)) if float(below) > threshold else below
        midway = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
        if not math.isfinite(midway):  # past the largest single, where such tools refuse the row
            return threshold
        return midway if np.float32(midway) == below else math.nextafter(midway, -math.inf)
