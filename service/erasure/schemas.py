from pydantic import BaseModel, ConfigDict, Field

from whytree.service.kit.http.schemas import Body
from whytree.service.ledger.values import ApplicantId


class ErasureRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"applicant_id": "A-17"}]})

    applicant_id: ApplicantId


class HoldingDataset(BaseModel):
    id: str
    name: str


class Erasure(BaseModel):
    erased: int = Field(description="The decisions that were emptied; 0 if the log held none of this applicant.")
    outcomes: int = Field(description="The outcomes deleted with them.")
    scorings: list[str] = Field(description="The scorings from which the applicant's rows were removed.")
    datasets: list[HoldingDataset] = Field(
        description="The data sets that may still hold the applicant. Erasure changes none: delete or replace them."
    )
