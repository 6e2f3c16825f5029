from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from whytree.service.context import AppContext
from whytree.service.decisions import log
from whytree.service.decisions.chain import read_head
from whytree.service.decisions.deciding import DIRECT, answer_batch, answer_one
from whytree.service.decisions.export import decisions_csv
from whytree.service.decisions.outcomes import record_outcomes
from whytree.service.decisions.schemas import (
    LONGEST_KEY,
    BatchRequest,
    Decision,
    DecisionBatch,
    DecisionRequest,
    DecisionSearch,
    Explanation,
    ExplanationBatch,
    Head,
    OutcomeReceipt,
    OutcomeReport,
    RecordedDecision,
    RecordedExplanation,
    Verification,
    VerifyQuery,
)
from whytree.service.decisions.upkeep import keep_up_the_log
from whytree.service.decisions.verify import verify_log
from whytree.service.heavy import hand_over, in_helper
from whytree.service.keys.access import AnyRole, Auditor, Scorer
from whytree.service.paging import Page
from whytree.service.schemas import Text

__all__ = ["DIRECT", "router"]

router = APIRouter(tags=["decisions"], lifespan=keep_up_the_log)

_LIGHT_PAGE = 50

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=LONGEST_KEY,
        description="Any text that is new for each request. A retry with the same key gets the first answer.",
    ),
]


def _json(answer: bytes) -> Response:
    return Response(answer, media_type="application/json")


@router.post("/predict", response_model=Decision)
async def predict_one(
    body: DecisionRequest, ctx: AppContext, caller: AnyRole, idempotency_key: IdempotencyKey = None
) -> Response:
    """Decide on one applicant, and give the path. The decision is on disk before the answer is sent."""
    return _json(await answer_one(ctx, caller, body, idempotency_key, explain=False))


@router.post("/explain", response_model=Explanation)
async def explain_one(
    body: DecisionRequest, ctx: AppContext, caller: AnyRole, idempotency_key: IdempotencyKey = None
) -> Response:
    """As `/predict`, with the rule, the reasons, the counterfactuals and the fairness of the leaf."""
    return _json(await answer_one(ctx, caller, body, idempotency_key, explain=True))


@router.post("/predict/batch", response_model=DecisionBatch)
async def predict_batch(
    body: BatchRequest, ctx: AppContext, caller: AnyRole, idempotency_key: IdempotencyKey = None
) -> Response:
    """Decide on many applicants under one version. One bad row fails the batch, and nothing is recorded."""
    return _json(await answer_batch(ctx, caller, body, idempotency_key, explain=False))


@router.post("/explain/batch", response_model=ExplanationBatch)
async def explain_batch(
    body: BatchRequest, ctx: AppContext, caller: AnyRole, idempotency_key: IdempotencyKey = None
) -> Response:
    """As `/predict/batch`, with a full explanation for each row."""
    return _json(await answer_batch(ctx, caller, body, idempotency_key, explain=True))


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
        return log.list_decisions(ctx, query)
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
    return log.get_decision(ctx, decision_id, caller)


@router.post("/outcomes")
def report_outcomes(body: OutcomeReport, ctx: AppContext, caller: Scorer) -> OutcomeReceipt:
    """Say what really happened after one decision, or after many. One bad row stores none."""
    return record_outcomes(ctx, body, caller)
