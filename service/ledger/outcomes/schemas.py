"""What is sent to report outcomes, and what comes back."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    model_validator,
)

from whytree.service.kit.http.paging import Paging
from whytree.service.kit.http.schemas import Body, Text
from whytree.service.ledger.values import CallersId, Scalar


class Outcome(Body):
    decision_id: Text | None = None
    reference: CallersId | None = Field(None, description="In place of `decision_id`.")
    outcome: Scalar = Field(description="A value of the version's target, or a class of its `labels`.")

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if (self.decision_id is None) == (self.reference is None):
            raise ValueError("send either decision_id or reference")
        return self


class OutcomeReport(Body):
    """Either one `outcome` with its `decision_id` or `reference`, or `rows` of those, or a `dataset` of them."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"decision_id": "the decision_id of an answer", "outcome": "repaid"}]}
    )

    decision_id: Text | None = Field(None, description="Send one of this, `reference`, `rows` and `dataset`.")
    reference: CallersId | None = Field(None, description="Stands for each version's latest decision under it.")
    outcome: Scalar = Field(None, description="A value of the version's target, or a class of its `labels`.")
    rows: Annotated[list[Outcome], Field(min_length=1, fail_fast=True)] | None = Field(
        None, description="Many outcomes."
    )
    dataset: Text | None = Field(
        None, description="An uploaded file, with a column `reference` or `decision_id`. Only an admin may send one."
    )
    reference_column: Text | None = Field(None, description="Another column of the file that holds references.")
    outcome_column: Text | None = Field(
        None, description="By default `outcome`, or the file's only other column, or the one named as the target."
    )
    model: Text | None = Field(None, description="Keeps references to the decisions of `loans`, or of `loans@3`.")
    dry_run: StrictBool = Field(False, description="Answer with what would change, and store nothing.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        keys = [self.decision_id, self.reference, self.rows, self.dataset]
        if keys.count(None) != len(keys) - 1 or (self.outcome is None) != (keys[:2] == [None, None]):
            raise ValueError("send either an outcome with its decision_id or reference, or rows, or a dataset")
        if self.dataset is None and (self.reference_column or self.outcome_column):
            raise ValueError("reference_column and outcome_column need a dataset")
        return self


class UnmatchedRow(BaseModel):
    row: int = Field(description="From 1, not counting the header.")
    reference: str | None = Field(description="What the row gave for a reference or a decision's ID.")
    cause: Literal["no_reference", "unknown", "erased"]


class OutcomeReceipt(BaseModel):
    """What a report of outcomes changed, in counts of decisions."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    recorded: int = Field(0, description="The decisions that got their first outcome, or a different one.")
    replaced: int = Field(0, description="How many of those had another outcome, reported earlier.")
    reverted: int = Field(
        0, description="How many of the replaced went back to an outcome that had been corrected, as from an old file."
    )
    unchanged: int = Field(0, description="The decisions that already had the outcome given.")
    ignored: int = Field(0, description="The decisions given only a status under `labels.ignore`. Nothing is stored.")

    def add(self, part: "OutcomeReceipt") -> None:
        self.recorded += part.recorded
        self.replaced += part.replaced
        self.reverted += part.reverted
        self.unchanged += part.unchanged
        self.ignored += part.ignored


class OutcomeFileSummary(OutcomeReceipt):
    """The record of one sending of a file of outcomes."""

    id: str | None = Field(description="Null for a dry run, which leaves no record.")
    status: Literal["dry_run", "storing", "stored", "cut_short"] = Field(
        description="If it was `cut_short`, the counts are of the part that was stored. Send it again for the rest."
    )
    created_at: datetime
    created_by: str = Field(description="The name of the key or the person.")
    dataset: str
    dataset_name: str
    dataset_sha256: str
    key_column: str = Field(description="The column that was read as references, or as decisions' IDs.")
    outcome_column: str
    model: str | None
    sent_before: datetime | None = Field(description="When a file with the same bytes was last sent, if ever.")
    unmatched_count: int = Field(0, description="The rows that matched no decision, and were left out.")
    blank: int = Field(0, description="The rows that have no outcome yet.")


class OutcomeFile(OutcomeFileSummary):
    unmatched: list[UnmatchedRow] = Field(
        [], description="The first 10,000 rows left out. They are deleted with the data set."
    )


class OutcomeFileQuery(Paging):
    """The query of `GET /outcomes/files`."""

    dataset: Text | None = Field(None, description="Only the sendings of this data set.")
