from datetime import datetime
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, model_validator

from whytree.core.columns import Label
from whytree.core.fairness.age import OLDER_FROM, AgeCheck
from whytree.core.fairness.audit import AttributeFigures
from whytree.core.fairness.direct_use import DirectUse
from whytree.core.fairness.drift import Drift
from whytree.core.fairness.figures import THRESHOLD, Verdict
from whytree.core.fairness.groups import Edge
from whytree.core.feedback import Notice
from whytree.service.audits.archive import Entry
from whytree.service.decisions.schemas import Period
from whytree.service.schemas import Body, Text

Bands: TypeAlias = list[StrictInt | StrictFloat | Text]
GroupName: TypeAlias = Text | StrictBool | StrictInt | StrictFloat
Threshold = Annotated[float, Field(gt=0, le=1, description="The impact ratio below which a gap is a disparity.")]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
FindingLevel: TypeAlias = Literal["concern", "open", "note"]


class GroupedRows(Body):
    """Which rows, and how to group them. With neither `dataset` nor `decisions`, the version's test rows."""

    dataset: Text | None = Field(None, description="A data set. Its target column, if it has one, is the outcomes.")
    decisions: Period | None = Field(None, description="The version's recorded decisions. `{}` is all of them.")
    protected: list[Text] | None = Field(None, max_length=20, description="Default: the version's protected columns.")
    bands: dict[Text, Bands] = Field(
        {},
        description="By attribute, where its bands start: `[25, 62]` is under 25, 25 to under 62, and 62 and over. "
        "Default: those given at training.",
    )

    @model_validator(mode="after")
    def _one_population(self) -> Self:
        if self.dataset is not None and self.decisions is not None:
            raise ValueError("send dataset or decisions, not both")
        return self


class AuditRequest(GroupedRows):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "loans"}]})

    model: Text
    reference: dict[Text, GroupName] = Field(
        {}, description="By attribute, the group to compare the others with. Default: the best-treated sizeable one."
    )
    intersections: list[Annotated[list[Text], Field(min_length=2, max_length=4)]] | None = Field(
        None, max_length=20, description='Such as `[["sex", "race"]]`. Default: every pair; `[]` for none.'
    )
    threshold: Threshold = THRESHOLD
    age_feature: Text | None = Field(
        None, description="The feature that holds age in years. Default: one named `age`, or protected and so named."
    )
    older_from: float = Field(OLDER_FROM, gt=0, le=200, description="The age from which nobody may be treated worse.")
    seed: Seed = Field(0, description="For the folds on which proxies are measured.")


class AuditResult(BaseModel):
    audit: str


class Population(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    kind: Literal["test_rows", "dataset", "decisions"]
    rows: int
    dataset: str | None = None
    dataset_name: str | None = None
    dataset_sha256: str | None = None
    start: datetime | None = Field(None, alias="from")
    end: datetime | None = Field(None, alias="to")
    decisions_in_period: int | None = Field(None, description="By this version. More than `rows` if a limit applied.")
    other_versions: int | None = Field(None, description="Decisions in the period that other versions made.")


class AuditSettings(BaseModel):
    """Those in effect, with the defaults filled in."""

    protected: list[str]
    bands: dict[str, list[Edge]]
    reference: dict[str, str] = Field(description="Those that the request named.")
    intersections: list[list[str]]
    threshold: float
    age_feature: str | None
    older_from: float
    seed: int


class Finding(BaseModel):
    """One result in plain words."""

    code: str
    level: FindingLevel = Field(description="`open` means that the rows cannot settle the question.")
    attribute: str | None
    title: str
    points: list[str]


class AuditSummary(Entry):
    population: Population
    settings: AuditSettings
    verdicts: dict[str, Verdict] = Field(description="By attribute.")


class Audit(AuditSummary):
    fingerprint: str
    favorable: Label | None = Field(description="Null for regression.")
    findings: list[Finding]
    attributes: list[AttributeFigures] = Field(description="Single attributes, then intersections.")
    protected_features: list[DirectUse] = Field(description="The protected attributes that are features.")
    age_check: AgeCheck | None = Field(description="Null unless age is a feature of a classifier.")
    drift: Drift = Field(description="Of this population from the training rows.")
    tests: int = Field(description="How many p-values `adjusted_p_value` allows for.")
    warnings: list[Notice]
