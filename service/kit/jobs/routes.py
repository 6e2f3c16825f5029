"""The routes that list jobs, wait for one and cancel one."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query

from whytree.service.kit.access.callers import Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.paging import Page
from whytree.service.kit.http.schemas import Text
from whytree.service.kit.jobs import queue
from whytree.service.kit.jobs.schemas import Job, JobQuery
from whytree.service.kit.jobs.waiting import Wait, wait_for_job

router = APIRouter(tags=["jobs"])


@router.get("/jobs")
def list_jobs(ctx: AppContext, caller: Auditor, query: Annotated[JobQuery, Query()]) -> Page[Job]:
    """Jobs of every kind, newest first."""
    return queue.list_jobs(ctx, query)


@router.get("/jobs/{id}")
async def get_job(ctx: AppContext, caller: Auditor, id: Text, wait: Wait = 0) -> Job:
    """A job's status and progress, and its result or error once it has ended."""
    return await wait_for_job(ctx, await asyncio.to_thread(queue.get_job, ctx, id), wait)


@router.post("/jobs/{id}/cancel")
def cancel_job(ctx: AppContext, caller: Auditor, id: Text) -> Job:
    """Stop a job, so that it stores no result. An auditor may cancel only the jobs that its key started."""
    return queue.cancel_job(ctx, id, caller)
