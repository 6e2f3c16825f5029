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
    every: Every
    column: Text | None = Field(
        None, description="A column of dates. Recorded decisions default to their own time, `decided_at`."
    )


class EvaluationRequest(ChosenRows):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "loans"}]})

    model: Text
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
    evaluation: EvaluationSummary | None = Field(None, description="The latest on later rows.")
    concerns: list[OpenConcern] = []
    warnings: list[Notice] = Field([], description="Those of the latest evaluation.")
