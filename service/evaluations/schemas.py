from pydantic import BaseModel, ConfigDict, Field

from whytree.core.analysis.monitoring.calibration import CalibrationBand
from whytree.core.analysis.monitoring.departures import Departure
from whytree.core.analysis.monitoring.drift import Drift
from whytree.core.analysis.monitoring.evaluation import Figures, PeriodFigures
from whytree.core.analysis.monitoring.periods import Every
from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import Label
from whytree.service.kit.http.schemas import Body, Text
from whytree.service.populations.schemas import ChosenRows, Population
from whytree.service.registry.archive import Entry
from whytree.service.reports.findings import Finding


class ByPeriod(Body):
    every: Every
    column: Text | None = Field(None, description="A column of dates. Recorded decisions default to their own time.")


class EvaluationRequest(ChosenRows):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "loans"}]})

    model: Text
    by: ByPeriod | None = Field(None, description="Give the figures for each period too.")


class EvaluationResult(BaseModel):
    evaluation: str


class EvaluationSummary(Entry, Figures):
    """The figures are of the whole population. Intervals are at 95%, and `cause` says why any figure is null."""

    population: Population
    by: ByPeriod | None
    findings: list[Finding] = Field(description="What has changed by more than chance. Empty if nothing has.")


class Evaluation(EvaluationSummary):
    fingerprint: str
    favorable: Label | None
    outcomes_selected: bool = Field(description="Whether having an outcome depends on the decision.")
    calibration: list[CalibrationBand] = Field(description="Lowest expected rate first.")
    periods: list[PeriodFigures] = Field(description="From the first row's to the last row's, with any empty ones.")
    departures: list[Departure] = Field(description="Where outcomes have left what the model states, surest first.")
    drift: Drift = Field(description="Of this population from the training rows.")
    warnings: list[Notice]
