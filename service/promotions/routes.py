"""The routes that move an alias, and that propose, approve and reject a change of production."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from whytree.service.kit.access.callers import Approver, Auditor, Modeller
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Page
from whytree.service.kit.http.schemas import Text
from whytree.service.promotions import control, proposals, reading
from whytree.service.promotions.schemas import (
    Answering,
    ControlHistory,
    Promotion,
    Proposal,
    ProposalQuery,
    ProposalRequest,
    ProposalSummary,
)
from whytree.service.readiness.checklist import readiness_of
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import AliasName, ModelName
from whytree.service.registry.schemas import AliasTarget

router = APIRouter()

_Id = Annotated[Text, Path()]


@router.put("/models/{name}/aliases/{alias}", tags=["models"])
@heavy("check")
def set_alias(ctx: AppContext, caller: Approver, name: ModelName, alias: AliasName, body: AliasTarget) -> Promotion:
    """Point an alias at a version, whatever its concerns. Moving `production` promotes or rolls back.

    An approver may only roll back, and so may anyone if the model is under control.
    """
    readiness = readiness_of(ctx, load_version(ctx, name, body.version))
    change = control.point_alias(ctx, name, alias, body, caller)
    return Promotion(**dict(change), concerns=readiness.concerns)


@router.get("/models/{name}/control", tags=["promotions"])
@heavy("page")
def get_control(ctx: AppContext, caller: Auditor, name: ModelName) -> ControlHistory:
    """Whether a model is under change control, and every proposal, approval and rollback that the chain holds."""
    return control.control_of(ctx, name)


@router.post("/models/{name}/promotions", status_code=201, tags=["promotions"])
@heavy("scan")
def propose_promotion(ctx: AppContext, caller: Modeller, name: ModelName, body: ProposalRequest) -> Proposal:
    """Propose a version for production. The proposal keeps the evidence that its approvers are shown."""
    return proposals.propose(ctx, name, body, caller)


@router.get("/promotions", tags=["promotions"])
@heavy("page")
def list_promotions(
    ctx: AppContext, caller: Auditor, query: Annotated[ProposalQuery, Query()]
) -> Page[ProposalSummary]:
    """The proposals, newest first."""
    return reading.list_proposals(ctx, query)


@router.get("/promotions/{id}", tags=["promotions"])
@heavy("page")
def get_promotion(ctx: AppContext, caller: Auditor, id: _Id) -> Proposal:
    """A proposal, with its evidence as it was shown."""
    return reading.get_proposal(ctx, id)


@router.post("/promotions/{id}/approve", tags=["promotions"])
@heavy("check")
def approve_promotion(ctx: AppContext, caller: Approver, id: _Id, body: Answering) -> Proposal:
    """Approve another person's proposal. The last approval that is needed moves `production`."""
    return proposals.approve(ctx, id, body.reason, caller)


@router.post("/promotions/{id}/reject", tags=["promotions"])
@heavy("check")
def reject_promotion(ctx: AppContext, caller: Approver, id: _Id, body: Answering) -> Proposal:
    """Reject another person's proposal, which ends it."""
    return proposals.reject(ctx, id, body.reason, caller)


@router.post("/promotions/{id}/withdraw", tags=["promotions"])
@heavy("check")
def withdraw_promotion(ctx: AppContext, caller: Modeller, id: _Id, body: Answering) -> Proposal:
    """Withdraw your own proposal, which ends it."""
    return proposals.withdraw(ctx, id, body.reason, caller)
