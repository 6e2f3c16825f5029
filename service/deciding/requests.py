"""Reading the bytes of a request for decisions, with the same errors as FastAPI's validation gives other routes."""

from codecs import BOM_UTF8
from typing import TypeVar

from pydantic import ValidationError

from whytree.service.deciding.plain import PlainBatch, PlainSingle, read_plain
from whytree.service.deciding.schemas import LONGEST_KEY, BatchRequest, DecisionRequest
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.validation import invalid
from whytree.service.ledger.schemas import batch_too_large

Request = TypeVar("Request", DecisionRequest, BatchRequest)


def read_single(ctx: Context, body: bytes, idempotency_key: str | None) -> DecisionRequest | PlainSingle:
    """Check and parse a request about one applicant."""
    _check_key(idempotency_key)
    return read_plain(body, PlainSingle) or _parse(ctx, DecisionRequest, body)


def read_batch(ctx: Context, body: bytes, idempotency_key: str | None) -> BatchRequest | PlainBatch:
    """Check and parse a request about many applicants."""
    _check_key(idempotency_key)
    return read_plain(body, PlainBatch) or _parse(ctx, BatchRequest, body)


def _check_key(key: str | None) -> None:
    if key is not None and not 0 < len(key) <= LONGEST_KEY:
        raise Invalid("invalid_input", f"Idempotency-Key must have 1 to {LONGEST_KEY} characters.", "Idempotency-Key")


def _parse(ctx: Context, shape: type[Request], body: bytes) -> Request:
    try:
        return shape.model_validate_json(body.removeprefix(BOM_UTF8))
    except ValidationError as error:
        errors = error.errors(include_input=False, include_url=False)
        if any(each["type"] == "too_long" and each["loc"] == ("rows",) for each in errors):
            raise batch_too_large(ctx) from None
        raise invalid(errors, shape) from None
