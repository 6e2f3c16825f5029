"""An answer as the OpenAPI document describes it. `Answer.body` writes the same fields."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from whytree.core.analysis.explain.results import (
    AdverseFactor,
    Condition,
    Counterfactual,
    Equation,
    ExplainedStep,
    HeldBack,
    Part,
    Reason,
    Step,
)
from whytree.core.analysis.fairness.profile import LeafFairness
from whytree.core.kit.feedback import Notice
from whytree.core.policy.actions import Action
from whytree.core.policy.grades import TermValue
from whytree.core.schema.columns import Label, Value
from whytree.service.answers.fields import ALWAYS_SENT


def _only_always_sent_are_required(schema: dict[str, Any], model: type) -> None:
    """With `include`, a new decision may lack any other field. A stored one, which is a subclass, has them all."""
    if model in (Decision, Explanation):
        schema["required"] = list(ALWAYS_SENT)


class _Result(BaseModel):
    model_config = ConfigDict(json_schema_extra=_only_always_sent_are_required)

    decision_id: str | None = Field(description="Null for a what-if.")
    applicant_id: str | None
    reference: str | None
    model: str
    version: int
    prediction: Label
    probabilities: dict[str, float] | None = Field(description="By label; null for regression.")
    favorable: bool | None = Field(description="Null if the version has no favorable label.")
    leaf: int | None = Field(description="Null in a scorecard.")
    score: int | None = Field(description="In a scorecard, its base points plus those of `parts`.")
    parts: list[Part] | None = Field(description="In a scorecard, each tree's leaf and points.")
    needs_review: bool = Field(
        description="A value is unlike any in training, or the policy refers it. See `warnings`."
    )
    action: Action | None = Field(description="What to do. Null if the version has no favorable label.")
    grade: str | None = Field(description="The best grade that the score reaches. Null for a decline, or with none.")
    terms: dict[str, TermValue] | None = Field(description="That grade's terms.")
    derived: dict[str, Value] = Field(description="Each derived field, as the service worked it out.")
    rules_hit: list[str] = Field(description="The names of the policy's rules that held, in the policy's order.")
    warnings: list[Notice]


class Decision(_Result):
    path: list[Step]


class Explanation(_Result):
    path: list[ExplainedStep]
    relabelled: bool = Field(description="The leaf's stored decision is not the one that its probabilities give.")
    rule: list[Condition] = Field(description="The path, merged into one condition for each feature.")
    adverse_factors: list[AdverseFactor] = Field(
        description="The principal reasons for an unfavorable decision, strongest first. Otherwise empty."
    )
    reasons: list[Reason] = Field(description="A minimal set of features that fix the prediction, strongest first.")
    explained_class: Label | None = Field(description="The label whose probability `contributions` explain.")
    baseline: float | None = Field(
        description="The root's value, or a scorecard's mean score. Null for an import with no rows."
    )
    contributions: dict[str, float] = Field(description="What each feature added to the baseline on the way.")
    counterfactuals: list[Counterfactual] = Field(description="The likeliest changes that bring an approval.")
    counterfactuals_note: str | None = Field(description="Why there are none.")
    held_back: HeldBack | None = Field(description="In an approval below the best grade, what kept it from the next.")
    equation: Equation | None = Field(description="A linear leaf's equation.")
    fairness: LeafFairness = Field(description="Its `groups` are empty for a scorer.")
