from fastapi import APIRouter, Response

from whytree.service.deciding.requests import answer_batch, answer_one
from whytree.service.deciding.schemas import (
    BatchRequest,
    DecisionBatch,
    DecisionRequest,
    ExplanationBatch,
    IdempotencyKey,
)
from whytree.service.kit.access.callers import ScorerOrAuditor
from whytree.service.kit.context import AppContext
from whytree.service.ledger.schemas import Decision, Explanation

router = APIRouter(tags=["decisions"])


def _json(answer: bytes) -> Response:
    return Response(answer, media_type="application/json")


@router.post("/predict", response_model=Decision)
async def predict_one(
    body: DecisionRequest, ctx: AppContext, caller: ScorerOrAuditor, idempotency_key: IdempotencyKey = None
) -> Response:
    """Decide on one applicant, and give the path. The decision is on disk before the answer is sent."""
    return _json(await answer_one(ctx, caller, body, idempotency_key, explain=False))


@router.post("/explain", response_model=Explanation)
async def explain_one(
    body: DecisionRequest, ctx: AppContext, caller: ScorerOrAuditor, idempotency_key: IdempotencyKey = None
) -> Response:
    """As `/predict`, with the rule, the reasons, the counterfactuals and the fairness of the leaf."""
    return _json(await answer_one(ctx, caller, body, idempotency_key, explain=True))


@router.post("/predict/batch", response_model=DecisionBatch)
async def predict_batch(
    body: BatchRequest, ctx: AppContext, caller: ScorerOrAuditor, idempotency_key: IdempotencyKey = None
) -> Response:
    """Decide on many applicants under one version. One bad row fails the batch, and nothing is recorded."""
    return _json(await answer_batch(ctx, caller, body, idempotency_key, explain=False))


@router.post("/explain/batch", response_model=ExplanationBatch)
async def explain_batch(
    body: BatchRequest, ctx: AppContext, caller: ScorerOrAuditor, idempotency_key: IdempotencyKey = None
) -> Response:
    """As `/predict/batch`, with a full explanation for each row."""
    return _json(await answer_batch(ctx, caller, body, idempotency_key, explain=True))
