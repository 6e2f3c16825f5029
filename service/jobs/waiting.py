"""How a route answers with a job: 202 at once, or 200 if it ends within `?wait=` seconds."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import Query, Response

from whytree.service.context import Context
from whytree.service.db import is_outage
from whytree.service.jobs.queue import get_job
from whytree.service.jobs.schemas import Job
from whytree.service.operations.health import Health

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for the job to end before answering.")]
"""Declare it as `wait: Wait = 0`."""

JOB_ROUTE: dict[str, Any] = {
    "status_code": 202,
    "response_model": Job,
    "response_description": "The job has not ended. `Location` is where to ask again.",
    "responses": {200: {"model": Job, "description": "The job ended within `wait`. Its `status` says how."}},
}


async def wait_for_job(ctx: Context, job: Job, seconds: float | None) -> Job:
    """The job when it ends, when the time is up, or when the server begins to shut down."""
    deadline = time.monotonic() + (seconds or 0)
    pause = 0.03
    while not job.ended and not ctx.part(Health).stopping and (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 1.15, 0.25)
        try:
            job = await asyncio.to_thread(get_job, ctx, job.id)
        except Exception as error:
            # The job is stored and outlives the outage. A 503 would make the caller submit it again.
            if not is_outage(error):
                raise
    return job


async def answer_job(ctx: Context, job: Job, wait: float | None, response: Response) -> Job:
    job = await wait_for_job(ctx, job, wait)
    response.status_code = 200 if job.ended else 202
    response.headers["Location"] = f"/jobs/{job.id}"
    return job
