"""The pages that list jobs and follow one, and how other pages start one."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from whytree.core.policy.rules import RuleCondition
from whytree.core.schema.columns import label_key
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.editing.schemas import EditJob
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import NotFound
from whytree.service.kit.http.schemas import Text
from whytree.service.kit.jobs import queue
from whytree.service.kit.jobs.schemas import Job
from whytree.service.reports.rules import action_text, condition_text, conditions_text
from whytree.service.training.schemas import TrainRequest
from whytree.service.web.console.filters import at, at_version, terms_text
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.grades import start_as_typed
from whytree.service.web.console.rendering import HEADERS, go_to, page
from whytree.service.web.console.visits import AuditorVisit, Visit

router = APIRouter(prefix="/console/jobs")

Asked = TypeVar("Asked", bound=BaseModel)


def start_once(ctx: Context, visit: Visit, request: Asked, start: Callable[[Context, Asked, Caller], Job]) -> Response:
    """Go to a new job, or to the one that this visitor has just started with the same request."""
    with queue.without_duplicates(visit.arrived_at):
        return go_to(at("jobs", start(ctx, request, visit.who).id))


def as_asked(job: Job) -> dict[str, Any]:
    """A job's request, without the defaults that are stored inside options such as `params`."""
    if job.kind == "edit":
        edit = EditJob.model_validate(job.request)
        changed = {"tables": list(edit.tables), "nodes": [node for nodes in edit.rounds for node in nodes]}
        return {"model": f"{edit.model}@{edit.version}", "changed": changed, "reason": edit.reason or None}
    if job.kind != "train":
        return job.request
    return TrainRequest.model_validate(job.request).model_dump(mode="json", exclude_defaults=True)


@router.get("")
def jobs_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    """The list of jobs, newest first."""
    return page(visit, "jobs", jobs=queue.list_jobs(ctx, visit.paging()))


@router.get("/{id}")
def job_page(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """A job's progress or result, and what it was asked to do. With `then=open`, it leads on to the result."""
    if visit.query.get("then") == "open" and (result := _result_address(queue.get_job(ctx, id))):
        return go_to(result)
    return _job_page(ctx, visit, id, Form())


@router.get("/{id}/progress")
def job_progress(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """What the job's page polls. `next` is where to go once the job has ended."""
    job = queue.get_job(ctx, id)
    following = (_result_address(job) or at("jobs", id)) if job.ended else None
    return JSONResponse({"progress": job.progress, "stage": _stage(job), "next": following}, headers=HEADERS)


@router.post("/{id}/cancel")
def cancel_job(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """Cancel a job, or say why that cannot be done."""
    form = Form()
    with form.checking():
        queue.cancel_job(ctx, id, visit.who)
        return go_to(at("jobs", id))
    return _job_page(ctx, visit, id, form)


def _job_page(ctx: Context, visit: Visit, id: str, form: Form) -> Response:
    job = queue.get_job(ctx, id)
    request = as_asked(job)
    if "where" in request:
        request["where"] = " and ".join(condition_text(RuleCondition(**each)) for each in request["where"])
    if job.kind == "train":
        request |= _lists_in_words(TrainRequest.model_validate(job.request))
    asked = Form.of_request(request)
    datasets = {}
    for field, dataset in asked.filled("dataset", "test_dataset").items():
        with suppress(NotFound):
            datasets[field] = get_dataset(ctx, dataset)
    return page(
        visit,
        "job",
        form,
        job=job,
        stage=_stage(job),
        result=_result_address(job),
        asked=asked,
        datasets=datasets,
        may_cancel=queue.may_cancel(ctx, id, visit.who),
    )


def _lists_in_words(request: TrainRequest) -> dict[str, dict[str, str]]:
    """A training's inputs, rules and grades, each as a phrase under its name."""
    inputs = {name: ", ".join(map(label_key, each.values or [each.type])) for name, each in request.inputs.items()}
    rules = {rule.name: f"{action_text(rule)}: {conditions_text(rule)}" for rule in request.rules}
    grades = {
        each.name: f"from {start_as_typed(each)}: {terms_text(each.terms) or 'no terms'}" for each in request.grades
    }
    return {"inputs": inputs, "rules": rules, "grades": grades}


def _stage(job: Job) -> str:
    return "waiting for a worker" if job.status == "queued" else job.stage or job.status


def _result_address(job: Job) -> str | None:
    """The page of what the job made. None if it made nothing, or nothing that has a page."""
    if job.result is None or job.kind == "scoring":
        return None
    if job.kind in ("train", "edit"):  # the preview of an edit makes no version
        return job.result["version"] and at_version(job.result["model"], job.result["version"])
    return at("alternatives" if job.kind == "alternatives" else f"{job.kind}s", job.id)
