"""The four routes that decide: /predict and /explain, for one applicant or for a batch."""

from fastapi import APIRouter, Depends, Response

from whytree.service.answers.fields import chosen_fields
from whytree.service.answers.schemas import Decision, Explanation
from whytree.service.deciding.answer_text import BatchText, SingleText
from whytree.service.deciding.decisions import Question, make_decisions
from whytree.service.deciding.requests import read_batch, read_single
from whytree.service.deciding.schemas import (
    BatchRequest,
    DecisionBatch,
    DecisionRequest,
    ExplanationBatch,
    IdempotencyKey,
)
from whytree.service.kit.access.callers import Caller, ScorerOrAuditor
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.direct import DirectCall

router = APIRouter(tags=["decisions"])

# A route's `body` may be the plain form of its type, which has the same fields.
_READ_SINGLE = Depends(DirectCall(read_single))
_READ_BATCH = Depends(DirectCall(read_batch))


class _Json(Response):
    """An answer that is JSON already. It skips the general case of its base, which costs a twentieth of a decision."""

    status_code = 200
    background = None

    def __init__(self, body: bytes | memoryview) -> None:
        self.body = body
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]


@router.post("/predict", response_model=Decision, dependencies=[_READ_SINGLE])
async def predict_one(
    body: DecisionRequest, ctx: AppContext, caller: ScorerOrAuditor, idempotency_key: IdempotencyKey = None
) -> Response:
    """Decide on one applicant, and give the path. The decision is on disk before the answer is sent.

    Labels keep their type: a target of 0 and 1 predicts those numbers, with the probability keys "0" and "1". True
    and false stand for 1 and 0, and the reverse, where training saw only those two values. A whole number past 64
    bits is read and recorded as text. Of a name that is sent twice, the last value decides and is recorded.

    A protected column that is no feature is checked and recorded, and any other field is recorded unchecked. An
    unknown one may hold a list or an object, of up to 10,000 bytes as JSON.
    """
    return await _answer_one(ctx, caller, body, idempotency_key, explain=False)


@router.post("/explain", response_model=Explanation, dependencies=[_READ_SINGLE])
async def explain_one(
    body: DecisionRequest, ctx: AppContext, caller: ScorerOrAuditor, idempotency_key: IdempotencyKey = None
) -> Response:
    """As `/predict`, with the rule, the reasons, the counterfactuals and the fairness of the leaf."""
    return await _answer_one(ctx, caller, body, idempotency_key, explain=True)


@router.post("/predict/batch", response_model=DecisionBatch, dependencies=[_READ_BATCH])
async def predict_batch(
    body: BatchRequest, ctx: AppContext, caller: ScorerOrAuditor, idempotency_key: IdempotencyKey = None
) -> Response:
    """Decide on many applicants under one version. One bad row fails the batch, and nothing is recorded."""
    return await _answer_batch(ctx, caller, body, idempotency_key, explain=False)


@router.post("/explain/batch", response_model=ExplanationBatch, dependencies=[_READ_BATCH])
async def explain_batch(
    body: BatchRequest, ctx: AppContext, caller: ScorerOrAuditor, idempotency_key: IdempotencyKey = None
) -> Response:
    """As `/predict/batch`, with a full explanation for each row."""
    return await _answer_batch(ctx, caller, body, idempotency_key, explain=True)


async def _answer_one(
    ctx: Context, caller: Caller, request: DecisionRequest, key: str | None, *, explain: bool
) -> Response:
    text = SingleText()
    fields = chosen_fields(request.include, explain=explain)
    question = Question(request.model, [request], explain, request.record, idempotency_key=key, fields=fields)
    await make_decisions(ctx, caller, question, text)
    return _Json(text.whole)


async def _answer_batch(
    ctx: Context, caller: Caller, request: BatchRequest, key: str | None, *, explain: bool
) -> Response:
    text = BatchText(ctx.settings.max_answer_bytes)
    fields = chosen_fields(request.include, explain=explain)
    question = Question(request.model, request.rows, explain, request.record, True, key, fields)
    await make_decisions(ctx, caller, question, text)
    return _Json(text.whole)
