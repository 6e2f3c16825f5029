"""Every error leaves as application/problem+json (RFC 9457), or as a console page for a browser."""

import errno
import json
import logging
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from whytree.core.kit.feedback import InputError
from whytree.service.kit.database.database import is_outage
from whytree.service.kit.errors import Invalid, Malformed, NotFound, Problem, Unavailable
from whytree.service.kit.http.validation import invalid
from whytree.service.kit.telemetry.logging import request_id

PROBLEM_JSON = "application/problem+json"

log = logging.getLogger(__name__)


class ProblemDetails(BaseModel):
    status: int = Field(examples=[422])
    title: str = Field(examples=["Unprocessable Entity"])
    code: str = Field(description="Names the kind of problem, for programs.", examples=["unknown_option"])
    detail: str = Field(
        description="The cause and what to do, for people.",
        examples=["params.max_dept is not an option. Did you mean max_depth?"],
    )
    field: str | None = Field(description="The input at fault, if one is.", examples=["params.max_dept"])
    error: str | None = Field(None, description="Under /v2 only: `detail` again, where that protocol's clients look.")


def as_problem(error: Exception, request: Request) -> Problem:
    """What the caller is told about `error`. Whatever is not the caller's doing is also logged."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, InputError):
        return Invalid("invalid_input", str(error), error.field)
    if isinstance(error, RequestValidationError):
        # `body_field` is not public, but only the body's class can say which option a misspelt one was meant to be.
        body = getattr(request.scope.get("route"), "body_field", None)
        errors = [{**each, "loc": each["loc"][1:]} for each in error.errors()]  # less "body", "query" or "path"
        return invalid(errors, body.field_info.annotation if body else None)
    if isinstance(error, HTTPException):
        return _from_framework(error, request)
    if is_outage(error) or (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        log.error("storage is unavailable", exc_info=error)
        return Unavailable("storage_unavailable", "The database is unreachable, busy or full. Try again shortly.")
    log.error("a request failed", exc_info=error)
    detail = f"The server failed, through no fault of this request. Its log has the cause under {request_id.get()}."
    return Problem("internal_error", detail)


def _from_framework(error: HTTPException, request: Request) -> Problem:
    """The problem for an error that FastAPI or Starlette raised."""
    if error.status_code == HTTPStatus.NOT_FOUND:
        return NotFound("unknown_address", f"There is nothing at {request.scope['path'][:200]}. See /docs.")
    if isinstance(error.__cause__, Problem | OSError):  # raised while FastAPI was reading the body
        return as_problem(error.__cause__, request)
    problem = Malformed("malformed_request", f"The request could not be read: {error.detail.rstrip('.')}. See /docs.")
    problem.status = error.status_code
    return problem


def problem_headers(problem: Problem) -> dict[str, str]:
    """The headers that HTTP asks for with the problem's status."""
    if problem.status == HTTPStatus.UNAUTHORIZED:
        return {"WWW-Authenticate": "Bearer"}
    if problem.status == HTTPStatus.SERVICE_UNAVAILABLE:
        return {"Retry-After": "2"}
    return {}


def problem_response(problem: Problem, path: str) -> Response:
    """The problem as JSON, for a request to `path`."""
    title = HTTPStatus(problem.status).phrase
    body = {"status": problem.status, "title": title, "code": problem.code, "detail": problem.detail}
    if f"{path}/".startswith("/v2/"):
        body["error"] = problem.detail
    # A lone surrogate from the request must not reach a strict JSON parser, or stop the answer.
    text = json.dumps(body | {"field": problem.field}, ensure_ascii=False).encode(errors="replace")
    return Response(text, problem.status, problem_headers(problem), PROBLEM_JSON)
