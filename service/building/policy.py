"""From the policy that a training or a revision asks for, to one that a model can decide by."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field, field_validator

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.kit.feedback import InputError, Notice
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.cutoffs import favorable_rate, with_cutoff
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import Rule
from whytree.core.schema.columns import Label
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.schemas import Body, Text, storable
from whytree.service.registry.content import Letterhead

_LONGEST_WORDING = 1000
_NEAR_THE_RATE = 0.05
POLICY_WARNINGS = (
    "approval_rate_missed",
    "one_decision",
    "empty_refer_band",
    "protected_rule",
    "relabelling_dropped",
    "not_measured",
)


class PolicyRequest(Body):
    """What may be given with a training, and changed afterwards without one."""

    cutoff: float | None = Field(
        None,
        description="Favorable when its probability is at least this. By default the automatic search approves the"
        " share that was favorable in training, and `params` or a grid takes 0.5.",
    )
    costs: dict[Text, float] | None = Field(None, description="By true label, the cost of getting such a row wrong.")
    approval_rate: float | None = Field(None, description="Approve as many as the model allows, up to this share.")
    refer_from: float | None = Field(
        None, ge=0, le=1, description="Refer those whose favorable probability is at least this, and under the cutoff."
    )
    rules: list[Rule] = Field([], description="Decline or refer, whatever the score, on any column of the data set.")
    feature_info: dict[Text, FeatureInfo] = Field({}, description="Wording and limits for explanations, by column.")
    notice: Letterhead = Field(Letterhead(), description="Your own text in the notice of a refusal.")

    @field_validator("feature_info")
    @classmethod
    def _short_wording(cls, given: dict[str, FeatureInfo]) -> dict[str, FeatureInfo]:
        """Refuse a long text, which would be repeated in every explanation."""
        for name, info in given.items():
            texts = list(vars(info).items())
            texts += [("codes", text) for pair in (info.codes or {}).items() for text in pair]
            for option, text in texts:
                if isinstance(text, str) and len(storable(text)) > _LONGEST_WORDING:
                    raise ValueError(f"the {option} of {name!r} is over the limit of {_LONGEST_WORDING:,} characters")
        return given

    @field_validator("cutoff", "costs", "approval_rate", "refer_from", mode="before")
    @classmethod
    def _numbers(cls, given: Any) -> Any:
        return no_switches(given)


def no_switches(given: Any) -> Any:
    """Refuse true or false for a number.

    Pydantic would read `"ccp_alpha": true` as 1, which prunes the whole tree away.
    """
    for name, value in given.items() if isinstance(given, dict) else [("it", given)]:
        if isinstance(value, bool):
            raise ValueError(f"{name} takes a value, not true or false")
    return given


def check_has_cutoff(request: PolicyRequest, classes: Sequence[Label], favorable: int | None) -> None:
    """Refuse rules or a refer band for a model that has no cutoff."""
    has_cutoff = len(classes) == 2 and favorable is not None
    if not has_cutoff and (request.rules or request.refer_from is not None):
        field = "rules" if request.rules else "refer_from"
        raise InputError(f"{field} is for a model of two classes, one of which is given as favorable.", field)


def check_band(refer_from: float | None, cutoff: float | None) -> None:
    """Refuse a refer band that does not start under the cutoff."""
    if refer_from is not None and cutoff is not None and refer_from >= cutoff:
        message = (
            f"refer_from is {refer_from:g}, which is not under the cutoff of {cutoff:g}, so nobody would be referred."
            " Lower it, or send null for no band."
        )
        raise InputError(message, "refer_from")


def check_approves_someone(decider: Decider, data: TrainingData | None, rate: float) -> None:
    """Refuse an `approval_rate` that gave `decider` a cutoff which nobody reaches."""
    model = decider.model
    if not decider.approves[model.segments].any():
        safest = float(model.values[model.segments, decider.favorable].max())
        least = favorable_rate(with_cutoff(decider, data, cutoff=safest), data) or 0.0
        detail = (
            f"An approval_rate of {rate:.1%} would refuse everyone: the model gives its best probability to"
            f" {least:.1%} of applicants, and cannot tell them apart. Ask for more than that."
        )
        raise Invalid("approval_rate_unreachable", detail, "approval_rate")


def policy_warnings(
    decider: Decider, data: TrainingData | None, approval_rate: float | None, protected: Sequence[str]
) -> Iterator[Notice]:
    """What a lender should know of a new policy. The codes are among `POLICY_WARNINGS`, which no revision inherits."""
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
        for name in dict.fromkeys(each.feature for each in rule.when if each.feature in protected):
            message = f"The rule {rule.name!r} tests {name!r}, which is protected. Audits report this as direct use."
            yield Notice("protected_rule", message, name)
