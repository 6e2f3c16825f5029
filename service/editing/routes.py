"""The route that edits a version."""

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from whytree.service.editing.schemas import EditRequest
from whytree.service.editing.start import start_edit
from whytree.service.kit.access.callers import Modeller
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.jobs.schemas import Job
from whytree.service.kit.jobs.waiting import JOB_ROUTE, Wait, answer_job
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber

router = APIRouter(prefix="/models/{name}/versions/{version}", tags=["models"])


@router.post("/edit", **JOB_ROUTE)
@heavy("check")
async def edit_version(
    ctx: AppContext,
    caller: Modeller,
    name: ModelName,
    version: VersionNumber,
    body: EditRequest,
    response: Response,
    wait: Wait = 0,
) -> Job:
    """Start a job that edits the model by hand. Its result is `{model, version, warnings, concerns, before, after}`."""
    job = await run_in_threadpool(lambda: start_edit(ctx, load_version(ctx, name, version), body, caller))
    return await answer_job(ctx, job, wait, response)
