"""What a lender should know of a new policy."""

from collections.abc import Iterator, Sequence

import numpy as np

from whytree.core.kit.feedback import Notice
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.cutoffs import favorable_rate
from whytree.core.policy.grades import NO_GRADE
from whytree.core.policy.policy import Decider
from whytree.core.schema.formulas import parts_behind

_NEAR_THE_RATE = 0.05
POLICY_WARNINGS = (
    "approval_rate_missed",
    "one_decision",
    "empty_refer_band",
    "protected_rule",
    "relabelling_dropped",
    "not_measured",
)
"""The codes of the warnings that no revision inherits."""
FIELD_WARNINGS = ("ungraded", "empty_grade", "rule_skips_missing", "rules_not_counted")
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


def missing_field_warnings(decider: Decider) -> Iterator[Notice]:
    """A warning for each derived field that a rule limits, where no rule stops an applicant for whom it is missing."""
    for feature in decider.used_derived:
        rules = [bound for bound in decider.rules if feature in bound.region]
        limits = [bound.rule.name for bound in rules if not bound.region[feature].missing]
        if limits and not any(len(bound.region) == 1 and bound.region[feature].missing for bound in rules):
            name = decider.columns[feature].name
            message = (
                f"The rule {limits[0]!r} does not hold where {name!r} is missing, as it is if a part is missing or a"
                f" divisor is 0. Add a rule that refers or declines where {name!r} is missing."
            )
            yield Notice("rule_skips_missing", message, name)
