"""The route that gives an evaluation's validation report."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from whytree.service.kit.access.callers import Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.schemas import Text
from whytree.service.reports.frame import report_response
from whytree.service.validation.report import render_report

router = APIRouter(tags=["evaluations"])


@router.get("/evaluations/{id}/report", response_class=HTMLResponse)
@heavy("page")
def get_evaluation_report(ctx: AppContext, caller: Auditor, id: Text) -> HTMLResponse:
    """The validation report: the evaluation and all about its version, as one self-contained HTML file.

    It has the readiness, findings, performance and stability; the data, its hash and what was withheld; how the
    model was chosen; the evidence on each feature; the model and its policy in full; the latest audit; the sign-offs
    and promotions; the limits; and a line to sign. A tree of over 1,024 leaves lists its largest.
    """
    return report_response(render_report(ctx, id))
