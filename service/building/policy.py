"""From the policy that a training or a revision asks for, to one that a model can decide by."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.kit.feedback import InputError
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.cutoffs import favorable_rate, with_cutoff
from whytree.core.models.points import Points
from whytree.core.policy.grades import Grade
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import Rule
from whytree.core.schema.columns import Label
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.schemas import Body, Text, storable
from whytree.service.registry.content import Input, Letterhead

_LONGEST_WORDING = 1000
_MOST_INPUTS = 100
_LARGEST_SCORE = 1_000_000
_AS_SCORES = {"cutoff_score": ("cutoff", "costs", "approval_rate"), "refer_score": ("refer_from",)}
"""Each field that takes a score, with the one that it stands for, and then any others that it excludes."""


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
    cutoff_score: int | None = Field(
        None, ge=-_LARGEST_SCORE, le=_LARGEST_SCORE, description="A scorecard's cutoff, as the least score that passes."
    )
    refer_score: int | None = Field(
        None, ge=-_LARGEST_SCORE, le=_LARGEST_SCORE, description="A scorecard's refer band, as the least score in it."
    )
    inputs: dict[Text, Input] = Field(
        {},
        max_length=_MOST_INPUTS,
        description="Fields that the data set lacks, for rules to test; or more categories of a column that it has.",
        examples=[{"fraud_flag": {"type": "categorical", "values": ["yes", "no"]}}],
    )
    derived: dict[Text, Annotated[str, AfterValidator(storable)]] = Field(
        {},
        description="Numbers that the service works out, each by its formula. A request sends only their parts.",
        examples=[{"loan_to_income": "loan / income"}],
    )
    rules: list[Rule] = Field(
        [], description="Decline or refer, whatever the score, on any column, input or derived field."
    )
    grades: list[Grade] = Field([], description="Bands of the score, each with its terms. The highest reached applies.")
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

    @field_validator("cutoff", "costs", "approval_rate", "refer_from", "cutoff_score", "refer_score", mode="before")
    @classmethod
    def _numbers(cls, given: Any) -> Any:
        return no_switches(given)

    @property
    def speaks_in_scores(self) -> bool:
        return self.cutoff_score is not None or self.refer_score is not None

    def in_probabilities(self, scale: Points | None) -> Self:
        """The same request with `cutoff` and `refer_from` in place of the scores. A tree has no `scale`."""
        updates: dict[str, float | None] = {}
        for given, rivals in _AS_SCORES.items():
            score = getattr(self, given)
            if score is None:
                updates |= {rivals[0]: getattr(self, rivals[0])} if given in self.model_fields_set else {}
                continue
            if scale is None:
                raise InputError(f"{given} is for a scorecard, since a tree gives no score. Give {rivals[0]}.", given)
            if rival := next((name for name in rivals if getattr(self, name) is not None), None):
                raise InputError(f"Give {given} or {rival}, not both.", given)
            updates[rivals[0]] = scale.probabilities(score, 1).item(0, 1)
        return self.model_copy(update=updates)


def no_switches(given: Any) -> Any:
    """Refuse true or false for a number.

    Pydantic would read `"ccp_alpha": true` as 1, which prunes the whole tree away.
    """
    for name, value in given.items() if isinstance(given, dict) else [("it", given)]:
        if isinstance(value, bool):
            raise ValueError(f"{name} takes a value, not true or false")
    return given


def check_has_cutoff(request: PolicyRequest, classes: Sequence[Label], favorable: int | None) -> None:
    """Refuse rules, grades or a refer band for a model that has no cutoff."""
    has_cutoff = len(classes) == 2 and favorable is not None
    given = {"rules": request.rules, "grades": request.grades, "refer_from": request.refer_from is not None}
    if not has_cutoff and (field := next(filter(given.get, given), None)):
        raise InputError(f"{field} is for a model of two classes, one of which is given as favorable.", field)


def check_band(refer_from: float | None, cutoff: float | None, scale: Points | None = None) -> None:
    """Refuse a refer band that does not start under the cutoff. With a `scale`, the error speaks in scores."""
    if refer_from is None or cutoff is None or refer_from < cutoff:
        return
    field = "refer_from"
    if scale and 0 < cutoff <= refer_from < 1:
        field = "refer_score"
        refer_from, cutoff = (round(scale.score_of(math.log(each / (1 - each)))) for each in (refer_from, cutoff))
    message = (
        f"{field} is {refer_from:g}, which is not under the cutoff of {cutoff:g}, so nobody would be referred."
        " Lower it, or send null for no band."
    )
    raise InputError(message, field)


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
