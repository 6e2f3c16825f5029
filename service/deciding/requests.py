"""The four routes that decide, from a request's bytes to its answer's. The gateway calls them without FastAPI."""

from functools import partial
from typing import TypeVar

import orjson
from pydantic import ValidationError

from whytree.service.deciding.batch_text import BatchText
from whytree.service.deciding.decisions import Question, make_decisions
from whytree.service.deciding.plain import PlainBatch, PlainRequest, read_plain
from whytree.service.deciding.schemas import LONGEST_KEY, BatchRequest, DecisionRequest
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.direct import DirectHandler
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.validation import invalid
from whytree.service.ledger.schemas import batch_too_large

Request = TypeVar("Request", DecisionRequest, BatchRequest)


async def answer_one(
    ctx: Context, caller: Caller, request: DecisionRequest | PlainRequest, key: str | None, explain: bool
) -> bytes:
    question = Question(request.model, [request], explain=explain, record=request.record, idempotency_key=key)
    (answer,) = await make_decisions(ctx, caller, question)
    return orjson.dumps(answer.body(caller))


async def answer_batch(
    ctx: Context, caller: Caller, request: BatchRequest | PlainBatch, key: str | None, explain: bool
) -> bytes:
    text = BatchText(ctx.settings.max_answer_bytes)
    question = Question(request.model, request.rows, explain, request.record, batch=True, idempotency_key=key)
    await make_decisions(ctx, caller, question, text)
    return text.whole()


def _checked(key: str | None) -> str | None:
    if key is not None and not 0 < len(key) <= LONGEST_KEY:
        raise Invalid("invalid_input", f"Idempotency-Key must have 1 to {LONGEST_KEY} characters.", "Idempotency-Key")
    return key


def _parse(ctx: Context, shape: type[Request], body: bytes) -> Request:
    try:
        return shape.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        errors = error.errors(include_input=False, include_url=False)
        if any(each["type"] == "too_long" and each["loc"] == ("rows",) for each in errors):
            raise batch_too_large(ctx) from None
        raise invalid(errors, shape) from None


async def _one(explain: bool, ctx: Context, caller: Caller, body: bytes, key: str | None) -> bytes:
    key, request = _checked(key), read_plain(body, PlainRequest) or _parse(ctx, DecisionRequest, body)
    return await answer_one(ctx, caller, request, key, explain)


async def _batch(explain: bool, ctx: Context, caller: Caller, body: bytes, key: str | None) -> bytes:
    key, request = _checked(key), read_plain(body, PlainBatch) or _parse(ctx, BatchRequest, body)
    return await answer_batch(ctx, caller, request, key, explain)


DIRECT: dict[str, DirectHandler] = {
    "/predict": partial(_one, False),
    "/explain": partial(_one, True),
    "/predict/batch": partial(_batch, False),
    "/explain/batch": partial(_batch, True),
}
