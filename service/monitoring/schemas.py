"""What is sent to ask for drift or a comparison, and what comes back."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from whytree.core.analysis.monitoring.comparison import AttributeChanges, Change
from whytree.core.analysis.monitoring.drift import FeatureDrift, LeafDrift
from whytree.core.analysis.monitoring.regrading import TermChange
from whytree.core.analysis.monitoring.swaps import SwapSet
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.kit.feedback import Notice
from whytree.core.policy.actions import Action
from whytree.core.schema.columns import Label
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.schemas import Period
from whytree.service.populations.changes import PolicyChange
from whytree.service.populations.schemas import GroupedRows, Population

LATEST_DECISIONS = 50_000
Better: TypeAlias = Literal["baseline", "candidate", "neither"]


# Which rows to measure drift on: a period of recorded decisions, or a data set.
class DriftQuery(Period):
    dataset: Text | None = Field(None, description="Compare this data set, in place of recorded decisions.")
    limit: int = Field(LATEST_DECISIONS, ge=1, le=1_000_000, description="Read only this many of the latest decisions.")


class VersionDrift(BaseModel):
    model: str
    version: int
    population: Population
    features: list[FeatureDrift] = Field(description="Highest index first.")
    leaves: LeafDrift
    warnings: list[Notice]


class ComparisonRequest(GroupedRows):
    """The test rows, protected columns and recorded decisions are the baseline's."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"baseline": "loans", "candidate": "loans@1"}]})

    baseline: Text = Field(description="A version, such as `loans`, `loans@3` or `loans@challenger`.")
    candidate: Text = Field(description="The version that might replace it.")
    limit: int = Field(LATEST_DECISIONS, ge=1, le=1_000_000, description="Read only this many of the latest decisions.")


class Compared(BaseModel):
    model: str
    version: int


class Treatment(BaseModel):
    leaf: int | None = Field(description="Null where a rule decides, and in a scorecard, whose `rule` is scores.")
    rule: str
    prediction: Label
    action: Action | None


class Move(BaseModel):
    """The applicants whom the baseline gives one action, and the candidate another."""

    model_config = ConfigDict(validate_by_name=True)

    start: Action = Field(alias="from")
    end: Action = Field(alias="to")
    count: int


class GradeMove(BaseModel):
    """The applicants whom the baseline gives one grade, and the candidate another. Null is none, as for a decline."""

    model_config = ConfigDict(validate_by_name=True)

    start: str | None = Field(alias="from")
    end: str | None = Field(alias="to")
    count: int


class ChangedSegment(BaseModel):
    """Applicants who meet both rules."""

    count: int
    baseline: Treatment
    candidate: Treatment


class Comparison(BaseModel):
    """A change is the candidate's figure less the baseline's, on the same rows. Intervals are at 95%."""

    baseline: Compared
    candidate: Compared
    population: Population
    weight: str | None = Field(description="The column that weights every share and figure. Counts are of rows.")
    same_model: bool = Field(description="Whether the two give everyone the same score, as a revision does.")
    same_outcome: bool = Field(description="Whether they have one target and the same labels, however those are spelt.")
    policy_changes: list[PolicyChange] = Field(description="How the candidate's policy and inputs differ.")
    overall: Change
    moves: list[Move] = Field(description="One for each pair of different actions. It needs a favorable label.")
    grade_moves: list[GradeMove] = Field(
        description="Each change in a decision's `grade` that occurs. A referral has the grade that its score reaches."
    )
    term_changes: list[TermChange] = Field(description="Each numeric term's mean, among those whom both approve.")
    attributes: list[AttributeChanges]
    segments: list[ChangedSegment] = Field(
        description="The 20 largest sets of applicants whose action or prediction changes."
    )
    swap_in: SwapSet | None = Field(description="Those whom only the candidate approves. It needs a favorable label.")
    swap_out: SwapSet | None = Field(description="Those whom only the baseline approves.")
    outcome_count: int = Field(description="The outcomes that neither version learned from. Only those are used.")
    baseline_auc: float | None = None
    baseline_auc_interval: Interval | None = None
    candidate_auc: float | None = None
    candidate_auc_interval: Interval | None = None
    auc_change: float | None = Field(None, description="Its interval is DeLong's, for paired rows.")
    auc_change_interval: Interval | None = None
    baseline_rmse: float | None = None
    baseline_rmse_interval: Interval | None = None
    candidate_rmse: float | None = None
    candidate_rmse_interval: Interval | None = None
    rmse_change: float | None = None
    rmse_change_interval: Interval | None = None
    cause: str | None = Field(None, description="Why there is no change in AUC, or in regression in RMSE.")
    better: Better | None = Field(None, description="Which predicts better. Null if these rows cannot show it.")
    verdict: str = Field("", description="The same in words, with the figures.")
    warnings: list[Notice]
