from pydantic import BaseModel, ConfigDict, Field

from whytree.core.analysis.monitoring.comparison import AttributeChanges, Change
from whytree.core.analysis.monitoring.drift import FeatureDrift, LeafDrift
from whytree.core.analysis.monitoring.swaps import SwapSet
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import Label
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.schemas import Period
from whytree.service.populations.schemas import GroupedRows, Population

LATEST_DECISIONS = 50_000


class DriftQuery(Period):
    dataset: Text | None = Field(None, description="Compare this data set, in place of recorded decisions.")
    limit: int = Field(LATEST_DECISIONS, ge=1, le=1_000_000, description="Read only this many of the latest decisions.")


class VersionDrift(BaseModel):
    model: str
    version: int
    population: Population
    features: list[FeatureDrift] = Field(description="Highest index first.")
    leaves: LeafDrift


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
    leaf: int | None = Field(description="Null where a rule declines, and in a scorecard, whose `rule` is scores.")
    rule: str
    prediction: Label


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
    overall: Change
    attributes: list[AttributeChanges]
    segments: list[ChangedSegment] = Field(description="The largest sets of applicants whose prediction changes.")
    swap_in: SwapSet | None = Field(description="Those whom only the candidate approves. It needs a favorable label.")
    swap_out: SwapSet | None = Field(description="Those whom only the baseline approves.")
    outcome_count: int
    baseline_auc: float | None = None
    baseline_auc_interval: Interval | None = None
    candidate_auc: float | None = None
    candidate_auc_interval: Interval | None = None
    auc_change: float | None = None
    auc_change_interval: Interval | None = None
    baseline_rmse: float | None = None
    baseline_rmse_interval: Interval | None = None
    candidate_rmse: float | None = None
    candidate_rmse_interval: Interval | None = None
    rmse_change: float | None = None
    rmse_change_interval: Interval | None = None
    cause: str | None = Field(None, description="Why there is no change in AUC, or in regression in RMSE.")
    warnings: list[Notice]
