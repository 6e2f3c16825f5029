"""How a route answers with a job: 202 at once, or 200 if it ends within `?wait=` seconds."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from fastapi import Query, Response

from whytree.service.kit.context import Context
from whytree.service.kit.database.database import is_outage
from whytree.service.kit.jobs.queue import ended_jobs, get_job
from whytree.service.kit.jobs.schemas import Job
from whytree.service.kit.restarting import in_server
from whytree.service.kit.telemetry.health import Health

Result = TypeVar("Result")

_MOST_WAITERS = 10_000
_SHORTEST_PAUSE = 0.03
_LONGEST_PAUSE = 0.25

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for the job to end before answering.")]
"""Declare it as `wait: Wait = 0`."""

JOB_ROUTE: dict[str, Any] = {
    "status_code": 202,
    "response_model": Job,
    "response_description": "The job has not ended. `Location` is where to ask again.",
    "responses": {200: {"model": Job, "description": "The job ended within `wait`. Its `status` says how."}},
}


class WaitInServer(Exception):
    """A helper's signal that it has queued the job, and leaves the waiting to the server, where it takes no room."""

    def __init__(self, job: Job, seconds: float) -> None:
        super().__init__(job, seconds)
        self.job = job
        self.seconds = seconds


class Waiters:
    """This process's requests that wait for jobs. They share one poll, so that a thousand cost as much as one."""

    def __init__(self, ctx: Context) -> None:
        self.count = 0
        self._ctx = ctx
        self._by_job: dict[str, set[asyncio.Future[Job | None]]] = {}
        self._polling: asyncio.Task[None] | None = None
        self._pause = _SHORTEST_PAUSE

    @property
    def is_full(self) -> bool:
        """Whether so many requests wait that the next must be answered at once."""
        return self.count >= _MOST_WAITERS

    @contextmanager
    def counted(self) -> Iterator[None]:
        """Count a request as waiting, for a job or anything else, so that it takes no room from those at work."""
        self.count += 1
        try:
            yield
        finally:
            self.count -= 1

    async def ended(self, job_id: str, seconds: float) -> Job | None:
        """The job once it has ended. None if the time is up first, or the server begins to shut down."""
        waiter: asyncio.Future[Job | None] = asyncio.get_running_loop().create_future()
        self._by_job.setdefault(job_id, set()).add(waiter)
        self._pause = _SHORTEST_PAUSE
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with self.counted():
                await asyncio.wait([waiter], timeout=seconds)
            return waiter.result() if waiter.done() else None
        finally:
            self._by_job[job_id].discard(waiter)
            if not self._by_job[job_id]:
                del self._by_job[job_id]

    async def _poll(self) -> None:
        while self._by_job:
            await asyncio.sleep(self._pause)
            self._pause = min(self._pause * 1.15, _LONGEST_PAUSE)
            news: Mapping[str, Job | None] = dict.fromkeys(self._by_job)
            if not self._ctx.part(Health).stopping:
                news = await _despite_outage(ended_jobs, self._ctx, list(self._by_job)) or {}
            for job_id, job in news.items():
                for waiter in self._by_job.get(job_id, ()):
                    if not waiter.done():
                        waiter.set_result(job)


async def _despite_outage(read: Callable[..., Result], *arguments: object) -> Result | None:
    """Read, or give None if the database is away. A job outlives an outage, and a 503 would have it sent again."""
    try:
        return await asyncio.to_thread(read, *arguments)
    except Exception as error:
        if not is_outage(error):
            raise
        return None


async def wait_for_job(ctx: Context, job: Job, seconds: float | None) -> Job:
    """The job when it ends, when the time is up, or when the server begins to shut down."""
    waiters = ctx.part(Waiters)
    if job.ended or not seconds or waiters.is_full:
        return job
    return await waiters.ended(job.id, seconds) or await _despite_outage(get_job, ctx, job.id) or job


async def answer_job(ctx: Context, job: Job, wait: float | None, response: Response) -> Job:
    """Answer for a route that has started a job: wait if asked to, and set the status and `Location`."""
    if wait and not job.ended and not in_server():
        raise WaitInServer(job, wait)
    job = await wait_for_job(ctx, job, wait)
    response.status_code = 200 if job.ended else 202
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


async def finish_waiting(ctx: Context, waiting: WaitInServer) -> Response:
    """Wait for the job that a helper queued, and give the answer that its route would have given."""
    head = Response()
    job = await answer_job(ctx, waiting.job, waiting.seconds, head)
    body = job.model_dump_json(by_alias=True)
    return Response(body, head.status_code, {"Location": head.headers["Location"]}, "application/json")
