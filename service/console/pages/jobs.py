from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from whytree.service.console.filters import at, at_version
from whytree.service.console.forms import Form
from whytree.service.console.rendering import HEADERS, go_to, page
from whytree.service.console.visits import AuditorVisit, Visit
from whytree.service.context import AppContext, Context
from whytree.service.jobs import queue
from whytree.service.jobs.schemas import Job
from whytree.service.schemas import Text

router = APIRouter(prefix="/console/jobs")


@router.get("")
def jobs_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    return page(visit, "jobs", jobs=queue.list_jobs(ctx, visit.paging()))


@router.get("/{id}")
def job_page(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    return _job_page(ctx, visit, id, Form())


@router.get("/{id}/progress")
def job_progress(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """What the job's page polls. `next` is where to go once the job has ended."""
    job = queue.get_job(ctx, id)
    following = (_result_address(job) or at("jobs", id)) if job.ended else None
    return JSONResponse({"progress": job.progress, "stage": _stage(job), "next": following}, headers=HEADERS)


@router.post("/{id}/cancel")
def cancel_job(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    form = Form()
    with form.checking():
        queue.cancel_job(ctx, id, visit.who)
        return go_to(at("jobs", id))
    return _job_page(ctx, visit, id, form)


def _job_page(ctx: Context, visit: Visit, id: str, form: Form) -> Response:
    job = queue.get_job(ctx, id)
    settings = Form.of_request(job.request).pairs
    return page(visit, "job", form, job=job, stage=_stage(job), result=_result_address(job), settings=settings)


def _stage(job: Job) -> str:
    return "waiting for a worker" if job.status == "queued" else job.stage or job.status


def _result_address(job: Job) -> str | None:
    if job.result is None or job.kind == "scoring":
        return None
    if job.kind == "train":
        return at_version(job.result["model"], job.result["version"])
    return at("audits" if job.kind == "audit" else "alternatives", job.id)
