"""The routes that start and read fairness audits."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from whytree.service.audits import store
from whytree.service.audits.report import render_report
from whytree.service.audits.schemas import Audit, AuditRequest, AuditSummary
from whytree.service.kit.access.callers import Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Page
from whytree.service.kit.http.schemas import Text
from whytree.service.kit.jobs.schemas import Job
from whytree.service.kit.jobs.waiting import JOB_ROUTE, Wait, answer_job
from whytree.service.registry.archive import ArchiveQuery
from whytree.service.reports.frame import report_response

router = APIRouter(prefix="/audits", tags=["audits"])


@router.post("", **JOB_ROUTE)
async def start_audit(ctx: AppContext, caller: Auditor, body: AuditRequest, response: Response, wait: Wait = 0) -> Job:
    """Start a job that audits one version on one population. Its result is `{audit}`, the audit's ID.

    An attribute may have 100 groups, and an intersection 200. An outcome that the model does not know gets 422
    `unknown_label`. A probability outside 0 to 1, or a row whose sum passes 1 by more than rounding, gets 422 too.
    Only the latest 20,000 recorded decisions are checked at once, and a fault in an earlier one fails the job.
    """
    return await answer_job(ctx, await run_in_threadpool(store.start_audit, ctx, body, caller), wait, response)


@router.get("")
def list_audits(ctx: AppContext, caller: Auditor, query: Annotated[ArchiveQuery, Query()]) -> Page[AuditSummary]:
    """The stored audits, newest first."""
    return store.AUDITS.page(ctx, query)


@router.get("/{id}")
def get_audit(ctx: AppContext, caller: Auditor, id: Text) -> Audit:
    """An audit's findings and every figure. It never changes."""
    return store.AUDITS.get(ctx, id)


@router.get("/{id}/report", response_class=HTMLResponse)
@heavy("page")
def get_audit_report(ctx: AppContext, caller: Auditor, id: Text) -> HTMLResponse:
    """The audit as one self-contained HTML file for a compliance reader, to keep or to print."""
    return report_response(render_report(ctx, id))
