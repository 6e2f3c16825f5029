"""The API's shapes for decisions, reviews, searches of the log and its verification."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationInfo,
    model_validator,
)

from whytree.core.policy.actions import Action
from whytree.core.policy.grades import TermValue
from whytree.core.schema.columns import Label
from whytree.service.answers.schemas import Decision, Explanation
from whytree.service.kit.context import Context
from whytree.service.kit.errors import TooLarge
from whytree.service.kit.http.paging import Paging
from whytree.service.kit.http.schemas import Body, GivenReason, Text
from whytree.service.ledger.values import CallersId, SentValue


class ReviewRequest(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"favorable": False, "reason": "We could not verify your income"}]}
    )

    favorable: StrictBool = Field(description="True approves, and false declines.")
    reason: GivenReason = Field(description="A notice of refusal tells the applicant this.")
    replaces: AwareDatetime | None = Field(None, description="To correct a review: its `reviewed_at`.")


class Review(BaseModel):
    favorable: bool
    reason: str
    reviewer: str = Field(description="The name of the key, or of the person who had signed in.")
    reviewed_at: datetime


class Signature(BaseModel):
    """Who took one step, when and why."""

    by: str = Field(description="The name of the key or the person, or `cli:USER` for a command.")
    by_id: str = Field(description="The key's ID, or `person:` and the provider's subject.")
    at: datetime
    reason: str | None


class Setback(Signature):
    """The rejection of a version, or a rollback that pulled it from production."""

    action: Literal["rejected", "pulled"]
    version: int


class SignOff(BaseModel):
    """How a version came to be in production under change control."""

    promotion: str | None = Field(description="The proposal that was approved. Null if it was live before control.")
    proposal: Signature | None
    approvals: list[Signature]
    despite: list[str] = Field(description="The codes of the blocking concerns that its approvers were shown.")
    control_began: Signature | None = Field(description="Set if nobody approved it, since it was live already.")
    rollback: Signature | None = Field(description="Set if it had since been put back by a rollback.")
    pulled: Signature | None = Field(description="The latest rollback away from it, if there had been one since.")


class ReportedOutcome(BaseModel):
    outcome: Label
    reporter: str = Field(description="The name of the key or the person.")
    reported_at: datetime


class _Circumstances(BaseModel):
    decided_at: datetime
    caller: str = Field(description="The name of the key that asked.")
    features: dict[str, SentValue] = Field(description="As they were sent.")
    outcome: Label | None = Field(description="What really happened, if that has been reported.")
    review: Review | None = Field(description="A person's final decision. The other fields stay as they were.")
    final_action: Literal["approve", "decline"] | None = Field(
        description="By the review, if there is one. Null while it waits, or if the version has no favorable label."
    )
    final_grade: str | None = Field(
        description="Only in a final approval. On review, it is the grade that the score reaches, or else the lowest."
    )
    final_terms: dict[str, TermValue] | None = Field(description="That grade's terms.")


class RecordedDecision(_Circumstances, Decision):
    decision_id: str


class RecordedExplanation(_Circumstances, Explanation):
    decision_id: str
    cutoff: float | None = Field(description="The cutoff of the version that decided.")
    overridable: bool = Field(description="False if a rule declined it that no review may override.")
    sign_off: SignOff | None = Field(
        description="Who had approved its version, unless it had been rejected since. Null for a scorer and a reviewer."
    )
    sealed_at: datetime | None = Field(description="When its block joined the chain; null for the first second or so.")
    reviews: list[Review] = Field(description="Every review, oldest first. Each corrects the one before.")
    outcomes: list[ReportedOutcome] = Field(description="Every report of the outcome, in the same way.")


def _read_moment(raw: Any, info: ValidationInfo) -> Any:
    """One end of a period. A time with no offset is UTC, and a period that ends on a date includes that day."""
    if raw is None:
        return None
    text = raw.isoformat() if isinstance(raw, date) else str(raw)
    try:
        # The + of an offset arrives as a space when it is typed into an address.
        moment = datetime.fromisoformat(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:\d\d)$", r"\1+\2", text))
        if info.field_name == "end" and len(text) <= len("2026-03-31"):
            moment += timedelta(days=moment.date() < date.max)  # 9999-12-31 is a common way to say "no end"
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("write a date as 2026-03-31, or a time as 2026-03-31T14:30:00Z") from None


_Moment: TypeAlias = Annotated[datetime | None, BeforeValidator(_read_moment)]


class Period(Body):
    start: _Moment = Field(None, alias="from", description="A date or a time, which is included. UTC unless it says.")
    end: _Moment = Field(None, alias="to", description="A date, which is included, or a time, which is not.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start and self.end and self.start >= self.end:
            raise ValueError("from must be earlier than to")
        return self


class DecisionFilter(Period):
    """Which recorded decisions are wanted, and in which order."""

    applicant_id: CallersId | None = Field(None, description="An exact match.")
    model: Text | None = Field(None, description="`loans` for all its versions; `loans@3` or `loans@ALIAS` for one.")
    reference: CallersId | None = Field(None, description="An exact match.")
    action: Action | None = Field(None, description="As it was answered, whatever a review said later.")
    reviewed: bool | None = Field(None, description="Whether a person has reviewed it.")
    order: Literal["newest", "oldest"] | None = Field(
        None, description="Which come first. The newest, but in the queue: `action=refer&reviewed=false`."
    )

    @property
    def is_queue(self) -> bool:
        return self.action == "refer" and self.reviewed is False

    @property
    def newest_first(self) -> bool:
        return self.order == "newest" if self.order else not self.is_queue


class DecisionQuery(DecisionFilter, Paging):
    """One page of the decisions that a filter matches."""


class DecisionSearch(DecisionQuery):
    """The query of `GET /decisions`."""

    format: Literal["json", "csv", "parquet"] | None = Field(
        None, description="A file holds every match unless `limit` is set. CSV is also given for `Accept: text/csv`."
    )


class Head(BaseModel):
    head: str = Field(description="The hash that ends the chain. Keep it somewhere that this database cannot reach.")
    blocks: int
    sealed_at: datetime | None


class VerifyQuery(Body):
    """The query of `GET /decisions/verify`."""

    head: str | None = Field(None, description="A head noted earlier, which the chain must still contain.")


class LogProblem(BaseModel):
    """One way in which the log was altered. Its `code` is one of these:

    - `record_edited`: a decision does not match its hash.
    - `record_removed`: a block holds fewer decisions than it was written with.
    - `record_inserted`: a block holds more, or a decision is in no block.
    - `records_reordered`: a block's decisions were reordered, or replaced together with their hashes.
    - `entry_edited`, `entry_removed`, `entry_inserted`: the same, of a review or an outcome.
    - `search_key_edited`: a decision was filed under another reference, or put in or taken out of the review queue.
    - `block_edited`, `block_removed`: the chain is broken at that block.
    - `version_altered`: a version is gone, or is not the one that made its decisions.
    - `replay_differs`: the version does not give the stored result for the stored features.
    - `erasure_not_recorded`, `erasure_undone`: a decision is empty and no erasure lists it, or the reverse.
    - `altered_before_expiry`, `altered_before_erasure`: retention or an erasure found that what it deleted had been
      altered.
    - `evidence_altered`: what a proposal's approvers were shown was edited or removed.
    - `control_altered`: a model's number of approvals, or its production version, is not what the steps of control
      say.
    - `head_not_found`: the chain does not contain the head that was given.
    - `unknown_format`: a later release wrote the block.
    """

    code: str
    detail: str
    decision_id: str | None = None
    block: int | None = None

    @classmethod
    def of_block(cls, code: str, block: Any, detail: str) -> Self:
        return cls(code=code, detail=detail, block=block if isinstance(block, int) else None)

    @classmethod
    def of_decision(cls, code: str, row: Any, what: str) -> Self:
        return cls.of_block(code, row.block, f"Decision {row.id} {what}").model_copy(
            update={"decision_id": str(row.id)}
        )


class Verification(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    valid: bool = True
    checked: int = Field(0, description="Decisions checked, the erased ones among them.")
    entries: int = Field(0, description="Reviews and outcomes checked.")
    head: str
    problems: list[LogProblem] = Field([], description="The first 1,000.")
    problem_count: int = 0
    blocks: int = Field(0, description="Blocks in the chain, up to `head`.")
    unsealed: int = Field(0, description="Blocks that were checked, but are too new for `head` to cover.")
    erased: int = Field(0, description="Decisions whose applicant was erased.")
    expired: int = Field(0, description="Decisions that retention deleted.")
    retention_days: int | None = Field(None, description="The shortest retention period that was ever applied.")


def batch_too_large(ctx: Context) -> TooLarge:
    """The error for a request with too many `rows`."""
    detail = f"rows has more than the limit of {ctx.settings.max_batch_rows:,} entries. Send several batches."
    return TooLarge("batch_too_large", detail, "rows")
