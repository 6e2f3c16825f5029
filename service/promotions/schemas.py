"""What is sent to propose, approve or reject a change of production, and what comes back."""

from datetime import datetime
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from whytree.service.kit.http.paging import Paging
from whytree.service.kit.http.schemas import Body, GivenReason
from whytree.service.ledger.control.steps import ControlStep
from whytree.service.ledger.schemas import Setback, Signature
from whytree.service.monitoring.schemas import Comparison
from whytree.service.populations.changes import PolicyChange
from whytree.service.populations.schemas import ChosenRows, Population
from whytree.service.readiness.schemas import Readiness
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.schemas import AliasChange, Concern
from whytree.service.reports.findings import Finding

ProposalStatus: TypeAlias = Literal["waiting", "approved", "rejected", "withdrawn", "outdated"]


class Promotion(AliasChange):
    concerns: list[Concern] = Field(description="The version's readiness, as it stood just before the change.")


class ProposalRequest(ChosenRows):
    """With neither `dataset` nor `decisions`, it is compared with production on the first rows that suit both."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"version": 2, "reason": "Trained on this year's loans"}]}
    )

    version: VersionNumber = Field(description="The version to put into production.")
    previous_version: VersionNumber | None = Field(
        None,
        description="If sent, the proposal is made only if this version is live, or with null if none is.",
    )
    reason: GivenReason = Field(description="Why it should go live. The log keeps this for good.")


class Answering(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"reason": "As minuted by the credit committee"}]})

    reason: GivenReason = Field(description="Why. The log keeps this for good.")


class ProposalQuery(Paging):
    model: ModelName | None = Field(None, description="Only this model's proposals.")
    status: ProposalStatus | None = Field(None, description="Only those with this status.")


class ReportShown(BaseModel):
    """An audit or an evaluation, as far as a proposal keeps it."""

    id: str
    version: int = Field(description="It may be another version that decides alike, or that has the same model.")
    created_at: datetime
    created_by: str
    population: Population
    findings: list[Finding]
    later_rows: bool | None = Field(None, description="False if an evaluation was of the version's own rows.")
    cause: str | None = Field(None, description="Why an evaluation could not measure how well the model predicts.")


class AuditShown(ReportShown):
    unusual_settings: list[str] = Field(description="A sentence for each setting that is not the default.")
    left_out: list[str] = Field(description="The version's protected attributes that it did not cover.")


class Evidence(BaseModel):
    """What approvers are shown, as it stood when the proposal was made. Its fields are a stored format."""

    format_version: Literal[1] = 1
    made_by: list[str] = Field(description="Who made the version, or an unapproved one that it comes from.")
    setbacks: list[Setback] = Field(description="Of this version and of any that decides alike, the latest first.")
    readiness: Readiness
    shared_concerns: list[Concern] = Field(description="Those of its concerns of which production has the like.")
    model_changes: list[str] = Field(description="How its model differs from production's. With none, what it is.")
    policy_changes: list[PolicyChange]
    comparison: Comparison | None = Field(
        description="Whose action would change. Unless the proposal named rows, it is on the first of these that "
        "suits both versions: production's test rows, its latest 10,000 recorded decisions, and either "
        "version's data sets."
    )
    comparison_note: str | None = Field(description="Why there is no comparison.")
    rows_chosen: bool = Field(description="Whether the proposer chose the rows of the comparison.")
    audit: AuditShown | None = Field(description="The latest, if there has been one.")
    earlier_audits: list[AuditShown] = Field(
        description="Those of the 90 days before the latest, up to ten by each person, with only the concerns that "
        "no later one has."
    )
    evaluation: ReportShown | None


class ProposalSummary(BaseModel):
    id: str
    model: str
    version: int
    previous_version: int | None = Field(description="The version that was in production when it was proposed.")
    status: ProposalStatus = Field(description="`outdated` means that production moved while it waited.")
    reason: str
    proposed_by: str
    proposed_by_id: str = Field(description="The key's ID, or `person:` and the provider's subject.")
    proposed_at: datetime
    approvals_needed: int = Field(
        description="The larger of what the model needed when this was proposed and what it needs now, and at least 1."
    )
    approvals: list[Signature]
    ended: Signature | None = Field(description="The last approval, the rejection or the withdrawal.")


class Proposal(Evidence, ProposalSummary):
    evidence_sha256: str = Field(description="The hash of the evidence as it is stored, which the chain holds.")


class ControlHistory(BaseModel):
    model: str
    approvals: int = Field(description="How many a change of production needs. 0 if the model is not under control.")
    rollback_versions: list[int] = Field(description="Approved, or live when control began, and not rejected since.")
    steps: list[ControlStep] = Field(description="Newest first.")
