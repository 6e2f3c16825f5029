"""What is sent to erase an applicant, and what comes back."""

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from whytree.service.kit.http.schemas import Body
from whytree.service.ledger.values import CallersId


class ErasureRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"applicant_id": "A-17"}]})

    applicant_id: CallersId = Field(description="As it was sent with their decisions.")
    references: list[CallersId] = Field(
        [],
        max_length=1000,
        description="References of theirs that the log no longer has. They only help to find `datasets`.",
    )
    dry_run: StrictBool = Field(False, description="Answer as an erasure would, and erase nothing.")


class HoldingDataset(BaseModel):
    id: str
    name: str


class Erasure(BaseModel):
    erased: int = Field(description="The decisions that were emptied; 0 if the log held none of this applicant.")
    outcomes: int = Field(description="How many of them had an outcome, which was deleted.")
    reviews: int = Field(description="How many had a review, which was deleted.")
    scorings: list[str] = Field(description="The scorings from which the applicant's rows were removed.")
    datasets: list[HoldingDataset] = Field(
        description="The data sets that may still hold the applicant. Erasure changes none: delete or replace them."
    )
