"""The requests of the four routes that decide, and the answers to batches."""

from typing import Annotated, Any, TypeAlias

from fastapi import Header
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
)

from whytree.service.answers.schemas import Decision, Explanation
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.kit.http.schemas import Body
from whytree.service.kit.settings import MOST_ROWS
from whytree.service.ledger.values import CallersId, FeatureName, SentValue

LONGEST_KEY = 255
LONGEST_MODEL = 200
MOST_INCLUDED = 100

_ModelReference: TypeAlias = Annotated[
    str, Field(max_length=LONGEST_MODEL, description="`loans`, `loans@3` or `loans@challenger`.")
]
_Record: TypeAlias = Annotated[StrictBool, Field(description="False asks a what-if, of which nothing is stored.")]
_Include: TypeAlias = Annotated[
    list[Annotated[str, Field(max_length=LONGEST_MODEL)]] | None,
    Field(
        max_length=MOST_INCLUDED,
        description="The fields to work out and send, beside `decision_id`, `model` and `version`. By default, all.",
        examples=[["action", "grade", "terms"]],
    ),
]


class Applicant(Body):
    applicant_id: CallersId | None = Field(None, description="Your own ID for the person, for search and erasure.")
    reference: CallersId | None = Field(
        None, description="Your own number for the application, for search and outcomes."
    )
    features: dict[FeatureName, SentValue] = Field(
        fail_fast=True, description="Every feature of the version; null where missing."
    )


_EXAMPLE_APPLICANT: dict[str, Any] = {"applicant_id": "A-17", "features": EXAMPLE_FEATURES}


class DecisionRequest(Applicant):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "loans", **_EXAMPLE_APPLICANT}]})

    model: _ModelReference
    record: _Record = True
    include: _Include = None


class BatchRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "loans", "rows": [_EXAMPLE_APPLICANT]}]})

    model: _ModelReference
    record: _Record = True
    include: _Include = None
    rows: list[Applicant] = Field(min_length=1, max_length=MOST_ROWS, fail_fast=True)


class DecisionBatch(BaseModel):
    model: str
    version: int
    results: list[Decision]


class ExplanationBatch(BaseModel):
    model: str
    version: int
    results: list[Explanation]


IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=LONGEST_KEY,
        description="Any text that is new for each request. A retry with the same key gets the first answer.",
    ),
]
