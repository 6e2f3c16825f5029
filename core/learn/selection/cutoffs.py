"""Choosing a policy for a model: by a cutoff, by costs, by an approval rate, or to match the outcomes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.model import Model
from whytree.core.policy.actions import APPROVE
from whytree.core.policy.policy import Decider, Policy
from whytree.core.schema.columns import Label, label_key

DEFAULT_CUTOFF = 0.5
_RATE_ROUNDING = 1e-12


def check_decision(
    classes: Sequence[Label],
    favorable: int | None,
    cutoff: float | None,
    costs: Mapping[str, float] | None,
    approval_rate: float | None,
) -> None:
    """Refuse a way of deciding that does not suit the target. `favorable` is a position in `classes`."""
    options = {"cutoff": cutoff, "costs": costs, "approval_rate": approval_rate}
    given = [name for name, value in options.items() if value is not None]
    if not given:
        return
    name = given[0]
    if len(given) > 1:
        raise InputError(f"Give one of cutoff, costs and approval_rate, not {' and '.join(given)}.", given[1])
    if not classes:
        raise InputError(f"{name} is for classification, and this target is a number. Remove it.", name)
    if costs is not None:
        _check_costs(classes, costs)
        return
    if len(classes) != 2:
        raise InputError(f"{name} needs two classes, and this target has {len(classes)}. Use costs instead.", name)
    if favorable is None:
        raise InputError(f"{name} needs to know which label is good for the applicant. Give favorable too.", name)
    for share in (cutoff, approval_rate):
        if share is not None and not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise InputError(f"{name} must be between 0 and 1, not {share!r}.", name)


def unknown_label(given: Label, classes: Sequence[Label], field: str) -> InputError:
    """The error for an option, `field`, that names a label which is not one of the classes."""
    known = ", ".join(repr(label_key(label)) for label in classes[:20])
    return InputError(f"{field} names {given!r}, which is no class of the target. Choose from {known}.", field)


def _check_costs(classes: Sequence[Label], costs: Mapping[str, float]) -> None:
    keys = [label_key(label) for label in classes]
    for key, cost in costs.items():
        if key not in keys:
            raise unknown_label(key, classes, "costs")
        if not (isinstance(cost, Real) and 0 < float(cost) < math.inf):
            raise InputError(f"The cost of {key!r} must be a finite number above 0, not {cost!r}.", "costs")
    for key in keys:
        if key not in costs:
            raise InputError(
                f"costs lacks {key!r}. Give each class the cost of getting one of its rows wrong.", "costs"
            )


def decide(
    model: Model,
    data: TrainingData,
    *,
    cutoff: float | None = None,
    costs: Mapping[str, float] | None = None,
    approval_rate: float | None = None,
    match_outcomes: bool = False,
) -> Decider:
    """Put `model`, which was trained on `data`, under the policy that the options ask for.

    `match_outcomes` takes the place of the other options, and needs two classes and a favorable one.
    """
    if match_outcomes:
        cutoff = cutoff_for_outcomes(model, data)
    bare = Decider(model, Policy(data.favorable))
    return with_cutoff(bare, data, cutoff=cutoff, costs=costs, approval_rate=approval_rate)


def with_cutoff(
    decider: Decider,
    data: TrainingData | None,
    *,
    cutoff: float | None = None,
    costs: Mapping[str, float] | None = None,
    approval_rate: float | None = None,
) -> Decider:
    """Decide each segment anew, with the same model and rules. `data` has the training rows, if they are at hand.

    `costs` gives, by `label_key` of the true class, the cost of getting such a row wrong, and each segment takes the
    decision of least expected cost. With two classes and a favorable one, all three options come down to a cutoff.
    """
    model = decider.model
    favorable = decider.favorable
    check_decision(model.classes, favorable, cutoff, costs, approval_rate)
    if not model.classes:
        return decider
    stakes = np.array([1.0 if costs is None else costs[label_key(label)] for label in model.classes])
    if len(model.classes) != 2 or favorable is None:
        cheapest = (model.values * stakes).argmax(axis=1)
        return Decider(model, decider.policy.giving(cheapest, model.values))
    if approval_rate is not None:
        eligible, total = _eligible(decider, data)
        cutoff = _cutoff_for_rate(model.values[model.segments, favorable], eligible / total, approval_rate)
    elif costs is not None:
        cutoff = cutoff_for_costs(model.classes, favorable, costs)
    return Decider(model, replace(decider.policy, cutoff=DEFAULT_CUTOFF if cutoff is None else cutoff, exceptions={}))


def cutoff_for_costs(classes: Sequence[Label], favorable: int, costs: Mapping[str, float]) -> float:
    """The probability of the favorable class at which approving and declining have the same expected cost."""
    halves = [costs[label_key(label)] / 2 for label in classes]  # their sum must not overflow
    return float(halves[1 - favorable] / sum(halves))


def cutoff_for_outcomes(model: Model, data: TrainingData) -> float:
    """The cutoff that passes a share of `data` nearest to the share whose outcome was favorable.

    It goes by the scores alone, so that a rule which declines some applicants never lowers the bar for the rest. Of two
    that are equally near, it is the higher.
    """
    weight = np.ones(data.n_rows) if data.weight is None else data.weight / data.weight.max()
    shares = weight / weight.sum()
    by_segment = np.bincount(model.apply(data.X), shares, len(model.values))
    reached = np.flatnonzero(by_segment)
    negated, tied = np.unique(-model.values[reached, data.favorable], return_inverse=True)
    if len(negated) == 1:  # the model tells nobody apart, so there is nothing to choose
        return DEFAULT_CUTOFF
    passed = np.cumsum(np.bincount(tied, by_segment[reached]))
    distance = np.abs(passed - math.fsum(shares[data.y == data.favorable]))
    nearest = np.flatnonzero(distance <= distance.min() + _RATE_ROUNDING)[0]
    return float(-negated[nearest])


def _eligible(decider: Decider, data: TrainingData | None) -> tuple[Floats, float]:
    """By segment, the weight of the applicants whose action the cutoff decides; and the weight of all applicants."""
    model = decider.model
    if data is None or (data.weight is None and not decider.rules and not model.gaps):
        sizes = model.samples[model.segments]  # a node's weight would not do: it includes `class_weight`
        return sizes.astype(np.float64), float(sizes.sum())
    weight = np.ones(data.n_rows) if data.weight is None else data.weight / data.weight.max()
    screening = decider.screen(data.X)
    by_segment = np.bincount(screening.segments, weight * screening.cleared, len(model.values))
    return by_segment[model.segments].astype(np.float64), float(weight.sum())


def _cutoff_for_rate(probability: Floats, shares: Floats, rate: float) -> float:
    """The lowest cutoff that approves at most `rate`. Leaves of equal probability go in or stay out together."""
    negated, tied = np.unique(-probability, return_inverse=True)
    allowed = np.cumsum(np.bincount(tied, shares)) <= rate + _RATE_ROUNDING
    return float(-negated[allowed][-1]) if allowed.any() else math.nextafter(float(probability.max()), math.inf)


def favorable_rate(decider: Decider, data: TrainingData | None = None) -> float | None:
    """The share of training rows that are approved. Weights and rules count only with `data`."""
    if decider.favorable is None or not decider.model.samples.any():  # an imported model may have no counts
        return None
    eligible, total = _eligible(decider, data)
    approved = decider.segment_actions[decider.model.segments] == APPROVE
    return min(1.0, math.fsum(eligible[approved]) / total)
