"""How a request names a population and its groups, and how an answer describes one."""

from datetime import datetime
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, model_validator

from whytree.service.kit.http.schemas import Body, Text
from whytree.service.ledger.schemas import Period

Bands: TypeAlias = list[StrictInt | StrictFloat | Text]
GroupName: TypeAlias = Text | StrictBool | StrictInt | StrictFloat
Threshold = Annotated[float, Field(gt=0, le=1, description="The impact ratio below which a gap is a disparity.")]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class ChosenRows(Body):
    """With neither `dataset` nor `decisions`, the version's test rows."""

    dataset: Text | None = Field(None, description="A data set. Its target column, if it has one, is the outcomes.")
    decisions: Period | None = Field(
        None, description="The recorded decisions of the version and its revisions. `{}` is all of them."
    )
    outcome_column: Text | None = Field(None, description="The data set's outcomes, if not named as the target is.")

    @model_validator(mode="after")
    def _one_population(self) -> Self:
        if self.dataset is not None and self.decisions is not None:
            raise ValueError("send dataset or decisions, not both")
        if self.outcome_column is not None and self.dataset is None:
            raise ValueError("outcome_column names a column of a data set, so send dataset too")
        return self


class GroupedRows(ChosenRows):
    """Which rows, and how to group them."""

    protected: list[Text] | None = Field(None, max_length=20, description="Default: the version's protected columns.")
    bands: dict[Text, Bands] = Field(
        {},
        description="By attribute, where its bands start: `[25, 62]` is under 25, 25 to under 62, and 62 and over. "
        "Default: those given at training.",
    )


class VersionSpan(BaseModel):
    """One version's part in a population of recorded decisions."""

    version: int
    decisions: int
    first_at: datetime
    last_at: datetime
    same_policy: bool = Field(description="Whether it decides as the version that was asked about does.")


class Population(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    kind: Literal["test_rows", "dataset", "decisions"]
    rows: int
    dataset: str | None = None
    dataset_name: str | None = None
    dataset_sha256: str | None = None
    start: datetime | None = Field(None, alias="from")
    end: datetime | None = Field(None, alias="to")
    decisions_in_period: int | None = Field(
        None, description="By this version's model. More than `rows` if a limit applied."
    )
    other_versions: int | None = Field(None, description="Decisions in the period that are not covered.")
    versions: list[VersionSpan] = Field([], description="Those that made these decisions, the earliest first.")
