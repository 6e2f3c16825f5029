"""The route that gives a refused applicant's notice."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from whytree.service.kit.access.callers import ScorerOrAuditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.schemas import Text
from whytree.service.notices.letter import write_letter
from whytree.service.reports.frame import report_response

router = APIRouter(tags=["decisions"])


@router.get(
    "/decisions/{decision_id}/notice",
    response_class=HTMLResponse,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
def get_notice(
    decision_id: Text, ctx: AppContext, caller: ScorerOrAuditor, format: Literal["html", "text"] = "html"
) -> Response:
    """The statement of reasons for a refusal, on one page. A decision that is approved or still referred gets 409.

    It is dated in UTC, on the day of the refusal that stands. Long text is set in smaller type, down to 6 points, to
    fit the page. A version from 1.0.0 has no adverse factors, so its notice lists the reasons that counted against
    the applicant.
    """
    letter = write_letter(ctx, decision_id, caller)
    if format == "text":
        return PlainTextResponse(letter.as_text())
    return report_response(letter.as_html())
