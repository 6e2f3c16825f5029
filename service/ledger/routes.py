from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from whytree.service.kit.access.callers import AnyRole, Auditor, Scorer
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import hand_over, in_helper
from whytree.service.kit.http.paging import Page
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger import search
from whytree.service.ledger.chain import read_head
from whytree.service.ledger.export import decisions_csv
from whytree.service.ledger.outcomes import record_outcomes
from whytree.service.ledger.schemas import (
    DecisionSearch,
    Head,
    OutcomeReceipt,
    OutcomeReport,
    RecordedDecision,
    RecordedExplanation,
    Verification,
    VerifyQuery,
)
from whytree.service.ledger.upkeep import keep_up_the_log
from whytree.service.ledger.verify import verify_log

router = APIRouter(tags=["decisions"], lifespan=keep_up_the_log)

_LIGHT_PAGE = 50


@router.get(
    "/decisions",
    response_model=Page[RecordedDecision],
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def list_decisions(
    query: Annotated[DecisionSearch, Query()], request: Request, ctx: AppContext, caller: Auditor
) -> Page[RecordedDecision] | Response:
    """Search the log, newest first, as pages of JSON or as one CSV file."""
    if query.format == "json" or not (query.format or request.headers.get("accept", "").startswith("text/csv")):
        if query.limit > _LIGHT_PAGE:
            hand_over("page")
        return search.list_decisions(ctx, query)
    hand_over("scan")
    lines = decisions_csv(ctx, query, query.limit if "limit" in request.query_params else None, query.cursor)
    return StreamingResponse(
        lines, media_type="text/csv", headers={"Content-Disposition": 'attachment; filename="decisions.csv"'}
    )


@router.get("/decisions/verify", dependencies=[in_helper("scan")])
def verify_decisions(query: Annotated[VerifyQuery, Query()], ctx: AppContext, caller: Auditor) -> Verification:
    """Check every hash in the log, and replay every decision. For millions, prefer `whytree verify`."""
    return verify_log(ctx, query.head)


@router.get("/decisions/head")
def get_log_head(ctx: AppContext, caller: Auditor) -> Head:
    """The hash that ends the chain, with no check of what it covers. Keep it elsewhere, to verify against later."""
    return read_head(ctx)


@router.get("/decisions/{decision_id}")
def get_decision(decision_id: Text, ctx: AppContext, caller: AnyRole) -> RecordedExplanation:
    """The full explanation, as it was on the day. A scorer may fetch only what its own key asked for."""
    return search.get_decision(ctx, decision_id, caller)


@router.post("/outcomes")
def report_outcomes(body: OutcomeReport, ctx: AppContext, caller: Scorer) -> OutcomeReceipt:
    """Say what really happened after one decision, or after many. One bad row stores none."""
    return record_outcomes(ctx, body, caller)
