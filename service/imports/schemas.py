"""The options of an import."""

from pydantic import BaseModel, Field

from whytree.service.kit.http.schemas import Text


class ImportOptions(BaseModel):
    """All but `promote` are for PMML and an estimator's file. Another server's export already has them."""

    promote: bool = Field(False, description="Make it `production`. A model's first version is, in any case.")
    favorable: Text | None = Field(None, description="The label that is good for the applicant.")
    dataset: Text | None = Field(
        None, description="Rows with outcomes, from which it takes figures, ranges and directions."
    )
    target: Text | None = Field(
        None, description="The column of outcomes, if the file does not name it, or names another."
    )
    protected: list[Text] = Field([], max_length=100, description="Columns of the data set that audits compare by.")
