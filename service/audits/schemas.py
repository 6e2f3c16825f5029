"""What is sent to start an audit, and what comes back."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from whytree.core.analysis.fairness.age import OLDER_FROM, AgeCheck
from whytree.core.analysis.fairness.audit import AttributeFigures
from whytree.core.analysis.fairness.direct_use import DirectUse
from whytree.core.analysis.fairness.figures import THRESHOLD, Verdict
from whytree.core.analysis.fairness.groups import Edge
from whytree.core.analysis.monitoring.drift import Drift
from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import Label
from whytree.service.kit.http.schemas import Text
from whytree.service.populations.schemas import GroupedRows, GroupName, Population, Seed, Threshold
from whytree.service.registry.archive import ArchivedDocument
from whytree.service.reports.findings import Finding

_Name = Annotated[Text, Field(min_length=1, max_length=200)]


class AuditRequest(GroupedRows):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "loans"}]})

    model: Text = Field(description="The version to audit.")
    probabilities: dict[_Name, Annotated[dict[_Name, Text], Field(min_length=2, max_length=20)]] = Field(
        {},
        max_length=5,
        description="Attributes that are only estimated, with each group's column of probabilities: "
        '`{"race": {"white": "p_white", "black": "p_black"}}`.',
    )
    reference: dict[Text, GroupName] = Field(
        {}, description="By attribute, the group to compare the others with. Default: the best-treated sizeable one."
    )
    intersections: list[Annotated[list[Text], Field(min_length=2, max_length=4)]] | None = Field(
        None,
        max_length=20,
        description='Such as `[["sex", "race"]]`. Default: every pair of attributes; `[]` for none.',
    )
    threshold: Threshold = THRESHOLD
    age_feature: Text | None = Field(
        None, description="The feature that holds age. Default: each whose name says that it is the applicant's."
    )
    older_from: float = Field(OLDER_FROM, gt=0, le=200, description="The age from which nobody may be treated worse.")
    seed: Seed = Field(0, description="For the folds on which proxies are measured.")


class AuditResult(BaseModel):
    """The result of an audit's job: the ID of what it stored."""

    audit: str


class AuditSettings(BaseModel):
    """Those in effect, with the defaults filled in."""

    protected: list[str]
    probabilities: dict[str, dict[str, str]] = {}
    bands: dict[str, list[Edge]]
    other_bands: list[str] = Field([], description="The attributes for which the request replaced the usual bands.")
    reference: dict[str, str] = Field(description="Those that the request named.")
    intersections: list[list[str]]
    intersections_named: bool = Field(False, description="Whether the request chose them.")
    threshold: float
    age_feature: str | None
    age_feature_named: bool = Field(False, description="Whether the request chose it.")
    older_from: float
    seed: int


class AuditSummary(ArchivedDocument):
    population: Population
    settings: AuditSettings
    verdicts: dict[str, Verdict] = Field(description="By attribute.")


class Audit(AuditSummary):
    fingerprint: str
    favorable: Label | None = Field(description="Null for regression.")
    findings: list[Finding] = Field(
        description="The results in plain words, the most serious first. One finding covers an attribute's "
        "approvals, errors and proxies, under the code of the most serious."
    )
    attributes: list[AttributeFigures] = Field(description="Single attributes, then intersections.")
    protected_features: list[DirectUse] = Field(
        description="The protected attributes that are features, or in rules or formulas."
    )
    age_check: AgeCheck | None = Field(
        description="Null unless a classifier or its rules read age. Of several such columns, the one that does worst."
    )
    drift: Drift = Field(description="Of this population from the training rows.")
    tests: int = Field(description="How many p-values `adjusted_p_value` allows for.")
    warnings: list[Notice]
