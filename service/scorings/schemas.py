"""What is sent to start a scoring, and what comes back."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from whytree.core.kit.feedback import Notice
from whytree.service.examples import DEMO_DATASET
from whytree.service.kit.http.schemas import Body, Text


class ScoringRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "loans", "dataset": DEMO_DATASET}]})

    model: Text = Field(
        description="`loans`, `loans@3` or `loans@challenger`. The version is fixed when the job is queued."
    )
    dataset: Text = Field(description="The ID of the data set to score.")
    record: bool = Field(False, strict=True, description="Also store each row in the decision log.")
    applicant_id_column: Text | None = Field(None, description="A column to copy into the result. `record` needs it.")


class Scoring(BaseModel):
    id: str = Field(description="The ID of the job that made it.")
    model: str = Field(examples=["loans"])
    version: int
    dataset: str = Field(examples=[DEMO_DATASET])
    dataset_sha256: str
    rows: int
    needs_review: int = Field(description="How many rows are flagged for review.")
    recorded: bool
    created_at: datetime
    warnings: list[Notice]


class ScoringResult(BaseModel):
    """The result of a scoring's job."""

    scoring: str
    model: str
    version: int
    rows: int
    download: str = Field(description="Where to get the rows. Add `?format=parquet` for Parquet.")
    warnings: list[Notice]
