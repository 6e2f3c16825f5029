"""What is sent to start an evaluation, and what comes back."""

from datetime import datetime
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from whytree.core.analysis.monitoring.calibration import CalibrationBand
from whytree.core.analysis.monitoring.departures import Departure
from whytree.core.analysis.monitoring.drift import Drift
from whytree.core.analysis.monitoring.evaluation import Figures, PeriodFigures
from whytree.core.analysis.monitoring.periods import Every
from whytree.core.analysis.statistics.grades import GradeFigures
from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import Label
from whytree.service.kit.http.schemas import Body, Text
from whytree.service.populations.schemas import ChosenRows, Population
from whytree.service.registry.archive import ArchivedDocument
from whytree.service.reports.findings import Finding


class ByPeriod(Body):
    every: Every = Field(description="At most 600 periods.")
    column: Text | None = Field(
        None, description="A column of dates. Recorded decisions default to their own time, `decided_at`."
    )


class EvaluationRequest(ChosenRows):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "loans"}]})

    model: Text = Field(description="The version to evaluate.")
    by: ByPeriod | None = Field(None, description="Give the figures for each period too.")


class EvaluationResult(BaseModel):
    """The result of an evaluation's job: the ID of what it stored."""

    evaluation: str


class ConcernName(BaseModel):
    evaluation: str
    title: str


class EvaluationSummary(ArchivedDocument, Figures):
    """The figures are of the whole population. Intervals are at 95%, and `cause` says why any figure is null."""

    population: Population
    by: ByPeriod | None
    later_rows: bool | None = Field(
        None, description="False for the version's own training or test rows, which say nothing of its health."
    )
    settles: list[ConcernName] = Field([], description="The earlier concerns that these rows could have found again.")
    weight: str | None = Field(None, description="The column that the rows were weighted by, as in training.")
    findings: list[Finding] = Field(description="What has changed by more than chance. Empty if nothing has.")


class Evaluation(EvaluationSummary):
    """How a version did on one population. Intervals are at 95%, and the method of each is in brackets.

    A figure is null where it has no meaning for the task, or where `cause` says why. Weighted rows count as the
    number of plain rows that would be as precise.

    - `count`, `outcome_count`: the rows, and those that have an outcome.
    - `auc`: with more than two classes, the mean of each against the rest (Wilson, at DeLong's variance). `gini` is
      2 AUC - 1.
    - `ks`: the greatest distance between two classes' distributions of the score (Newcombe, at that cutoff).
    - `brier`, `log_loss`, `rmse`, `mae`, `r2`: as in scikit-learn (Student, on the scale of logarithms).
    - `accuracy`: the share predicted rightly (Wilson).
    - `favorable_rate`, `referral_rate`, `decline_rate`: the shares of all rows that the version approved, referred
      and declined, before any review (Wilson). `reviews` says what people then made of them.
    - `expected`, `actual`: the mean stated chance of the favorable class, and its share of the outcomes (Wilson).
      With no favorable class, they are of the second of two classes, or with more of being right. In regression they
      are the mean prediction and the mean outcome (Student).
    - `psi`: the stability index of the leaves reached, or of the scores. Sampling alone stays under `chance_psi` 95
      times in 100. `shifted` has the index of each feature in use that has clearly moved.
    """

    fingerprint: str
    favorable: Label | None
    outcomes_selected: bool = Field(description="Whether having an outcome depends on the decision.")
    calibration: list[CalibrationBand] = Field(description="Lowest expected rate first.")
    grades: list[GradeFigures] = Field(
        [], description="The approvals in each grade. A recorded decision has its grade of the day, after any review."
    )
    periods: list[PeriodFigures] = Field(description="From the first row's to the last row's, with any empty ones.")
    departures: list[Departure] = Field(description="Where outcomes have left what the model states, surest first.")
    drift: Drift = Field(description="Of this population from the training rows.")
    warnings: list[Notice]


HealthStatus: TypeAlias = Literal["concern", "no_concern", "not_measured", "never_evaluated", "not_in_production"]


class OpenConcern(Finding):
    """A finding that needs attention, and that no newer evaluation has settled."""

    evaluation: str
    found_at: datetime


class ModelHealth(BaseModel):
    """What evaluations on later rows say of the model in production, through any revisions of its policy."""

    model: str
    version: int | None = Field(description="The version in production.")
    status: HealthStatus = Field(description="`not_measured` means that the latest evaluation had too few outcomes.")
    evaluation: EvaluationSummary | None = Field(
        None,
        description="The latest on later rows. Its shares of actions are null if a data set was decided under "
        "another policy.",
    )
    concerns: list[OpenConcern] = Field(
        [], description="Those that no newer evaluation has settled, among the model's latest 200 evaluations."
    )
    warnings: list[Notice] = Field([], description="Those of the latest evaluation.")
