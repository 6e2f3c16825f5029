"""What a lender should know of a new policy."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from whytree.core.kit.feedback import Notice
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.cutoffs import favorable_rate
from whytree.core.models.regions import Interval
from whytree.core.policy.grades import NO_GRADE
from whytree.core.policy.policy import Decider
from whytree.core.schema.formulas import parts_behind
from whytree.core.schema.reading import Reading

_NEAR_THE_RATE = 0.05
_FAR_BEYOND = 3  # times the greatest value in training
POLICY_WARNINGS = (
    "approval_rate_missed",
    "one_decision",
    "empty_refer_band",
    "protected_rule",
    "relabelling_dropped",
    "not_measured",
)
"""The codes of the warnings that no revision inherits."""
FIELD_WARNINGS = ("ungraded", "empty_grade", "rule_skips_missing", "rule_out_of_reach", "rules_not_counted")
"""The codes of those that are found again for every version, however it is made."""


def policy_warnings(
    decider: Decider, data: TrainingData | None, approval_rate: float | None, protected: Sequence[str]
) -> Iterator[Notice]:
    """The warnings about a new cutoff, refer band and rules."""
    model = decider.model
    reached = favorable_rate(decider, data) or 0.0
    if approval_rate is not None and reached < approval_rate - _NEAR_THE_RATE:
        message = (
            f"Only {reached:.1%} are approved, since the next safest leaf would pass the approval_rate of"
            f" {approval_rate:.1%}. A {decider.model.family} with more leaves can come nearer."
        )
        if decider.approves[model.segments].all():
            message = (
                f"Only {reached:.1%} are approved, and not {approval_rate:.1%}, since rules refer or decline the rest."
            )
        yield Notice("approval_rate_missed", message)
    elif decider.classes and not decider.rules and len(outcomes := set(decider.decisions[model.segments])) == 1:
        advice = "Another cutoff, costs or approval_rate can change that" if model.depth else "It has no split"
        yield Notice("one_decision", f"The model gives every applicant {decider.classes[outcomes.pop()]!r}. {advice}.")
    elif decider.rules and data is not None and not reached:
        yield Notice("one_decision", "Under its cutoff and rules, the model approves none of its training rows.")
    if decider.policy.refer_from is not None and not decider.refers[model.segments].any():
        message = (
            f"The model gives no probability from {decider.policy.refer_from:g} to under the cutoff of"
            f" {decider.cutoff:g}, so the band refers nobody. Choose refer_from from the table of cutoffs."
        )
        if decider.cutoff is not None and decider.policy.refer_from >= decider.cutoff:
            message = (
                f"The cutoff came to {decider.cutoff:g}, so a band from {decider.policy.refer_from:g} refers nobody."
                " Choose refer_from from the table of cutoffs."
            )
        yield Notice("empty_refer_band", message)
    for rule in decider.policy.rules:
        for tested in dict.fromkeys(each.feature for each in rule.when):
            for name in (each for each in (tested, *parts_behind(tested, decider.policy.derived)) if each in protected):
                message = f"The rule {rule.name!r} tests {name!r}, which is protected."
                if name != tested:
                    message = f"The rule {rule.name!r} tests {tested!r}, whose formula uses the protected {name!r}."
                yield Notice("protected_rule", f"{message} Audits report this as direct use.", name)


def field_warnings(decider: Decider, readings: Mapping[str, Reading]) -> list[Notice]:
    """The warnings about a policy's grades, inputs and derived fields that need no rows."""
    return [*grade_warnings(decider), *_missing_field_warnings(decider, readings), *_unreached_limits(decider)]


def grade_warnings(decider: Decider) -> Iterator[Notice]:
    """Warnings about approvals that get no grade, and about grades that no approval gets."""
    if not decider.grades:
        return
    model = decider.model
    passing = model.segments[decider.approves[model.segments]]
    ungraded = passing[decider.segment_grades[passing] == NO_GRADE]
    if len(ungraded):
        lowest = decider.grades[-1]
        least = int(ungraded[np.argmin(model.values[ungraded, decider.favorable])])
        start = f"{model.values[least, decider.favorable]:.4g}" if lowest.from_score is None else model.score_at(least)
        message = (
            f"Approvals start at {start}, and the lowest grade, {lowest.name!r}, at {lowest.start:g}, so some approvals"
            " have no grade and no terms. Start that grade from 0, or raise the cutoff."
        )
        yield Notice("ungraded", message)
    referred = set(decider.segment_grades[model.segments[decider.refers[model.segments]]].tolist())
    for at, grade in enumerate(decider.grades):
        if at not in decider.grades_given and at not in referred:
            message = f"Nobody can be approved in the grade {grade.name!r}: the model passes nobody in its range."
            yield Notice("empty_grade", message)


def _missing_field_warnings(decider: Decider, readings: Mapping[str, Reading]) -> Iterator[Notice]:
    """A warning for each input or derived field that a rule tests, if no rule stops an applicant who lacks it."""
    for feature in decider.tested_features:
        name = decider.columns[feature].name
        if not (readings[name].formula or readings[name].declared):
            continue
        rules = [bound for bound in decider.rules if feature in bound.region]
        limits = [bound.rule.name for bound in rules if not bound.region[feature].missing]
        if limits and not any(bound.holds_for_all_with(feature, math.nan) for bound in rules):
            when = "a part is missing or a divisor is 0" if readings[name].formula else "a request sends null"
            message = (
                f"The rule {limits[0]!r} does not hold where {name!r} is missing, as it is if {when}."
                f" Add a rule that refers or declines where {name!r} is missing."
            )
            yield Notice("rule_skips_missing", message, name)


def _unreached_limits(decider: Decider) -> Iterator[Notice]:
    """A warning for each limit on a derived field that is far from any in training, as 40 is for a share of 0.4."""
    for bound in decider.rules:
        for feature in (each for each in bound.region if each in decider.used_derived):
            column = decider.columns[feature]
            allowed = bound.region[feature]
            if not (column.plausible and isinstance(allowed, Interval) and allowed.has_amounts):
                continue
            if allowed.low > column.plausible[1] > 0 and allowed.low > _FAR_BEYOND * (column.high or 0):
                message = (
                    f"The rule {bound.rule.name!r} holds only where {column.name!r} is over {allowed.low:g}, and in"
                    f" training it was at most {column.high:.3g}. Check the unit: a share of 40% is 0.4."
                )
                yield Notice("rule_out_of_reach", message, column.name)
