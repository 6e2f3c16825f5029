"""Jobs as the API sees them. The `jobs` table is the truth about a job; DBOS delivers its ID to a worker."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from pydantic import BaseModel
from sqlalchemy import Connection, Row, column, exists, func, insert, select, table, update

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import new_id, now
from whytree.service.kit.errors import Conflict, Forbidden, NotFound, Unavailable
from whytree.service.kit.http.paging import Page, Paging, page_of
from whytree.service.kit.jobs.kinds import APPLICATION, APPLICATION_VERSION, QUEUES, WORKFLOW
from whytree.service.kit.jobs.schemas import Job, JobQuery
from whytree.service.kit.jobs.tables import UNFINISHED, job_datasets, jobs

_SUBMITTING_LOCK = 0x77687974_00000006
_DOUBLE_CLICK = timedelta(seconds=3)
_asked_at: ContextVar[datetime | None] = ContextVar("asked_at", default=None)


def queue_client(ctx: Context) -> DBOSClient:
    """Make the client of DBOS's queues. Use it as `ctx.part(queue_client)`."""
    return DBOSClient(
        system_database_engine=ctx.db.engine,
        dbos_system_schema=ctx.db.queue_schema,
        serializer=DBOSPortableJSONSerializer(),
        application_name=APPLICATION,
        retry_connection_errors=False,
        lazy=True,
    )


def delivery(kind: str, workflow_id: str) -> EnqueueOptions:
    """The options with which DBOS queues a job of this kind."""
    return {
        "workflow_name": WORKFLOW,
        "queue_name": QUEUES[kind],
        "workflow_id": workflow_id,
        "app_version": APPLICATION_VERSION,
    }


@contextmanager
def without_duplicates(asked_at: datetime | None = None) -> Iterator[None]:
    """Within the block, `submit` gives the job that its caller has just started with the same request, if any.

    "Just" counts from `asked_at`, when the request arrived, since it may then have waited seconds for a helper.
    """
    token = _asked_at.set(asked_at or now())
    try:
        yield
    finally:
        _asked_at.reset(token)


def submit(
    ctx: Context,
    kind: str,
    request: BaseModel,
    caller: Caller,
    *,
    datasets: Sequence[str] = (),
    also: Callable[[Connection, str], None] | None = None,
) -> Job:
    """Store a job and queue it, in one transaction. `datasets` cannot be deleted until it ends.

    `also` runs in that transaction, with the job's ID.
    """
    job_id = new_id()
    client = ctx.part(queue_client)
    fields = request.model_dump(mode="json", by_alias=True, exclude_unset=True)
    who = {"key_id": caller.key_id, "created_by": caller.name, "role": caller.role}
    with ctx.db.write() as connection:
        asked_at = _asked_at.get()
        if asked_at and (duplicate := _duplicate(ctx, connection, kind, fields, caller, asked_at)):
            return duplicate
        _refuse_if_full(ctx, connection)
        connection.execute(insert(jobs).values(id=job_id, kind=kind, request=fields, created_at=now(), **who))
        for dataset_id in sorted(set(datasets)):
            _reserve(connection, dataset_id, job_id)
        if also:
            also(connection, job_id)
        client.enqueue_in_transaction(connection, delivery(kind, job_id), job_id)
        return _as_job(_row(connection, job_id))


def _duplicate(
    ctx: Context, connection: Connection, kind: str, request: dict[str, Any], caller: Caller, asked_at: datetime
) -> Job | None:
    """The job that this caller has just started with the same request, as by a double click, if there is one.

    The two clicks may reach different processes, so they take turns in the database.
    """
    if not ctx.db.is_sqlite:  # where every write takes its turn anyway
        connection.execute(select(func.pg_advisory_xact_lock(_SUBMITTING_LOCK)))
    is_fresh = UNFINISHED | ((jobs.c.status != "cancelled") & (jobs.c.created_at > asked_at - _DOUBLE_CLICK))
    theirs = select(jobs).where(jobs.c.kind == kind, jobs.c.key_id == caller.key_id, is_fresh)
    return next((_as_job(row) for row in connection.execute(theirs).all() if row.request == request), None)


def _refuse_if_full(ctx: Context, connection: Connection) -> None:
    limit = ctx.settings.max_queued_jobs
    if connection.execute(select(func.count()).where(jobs.c.status == "queued")).scalar_one() >= limit:
        detail = f"{limit:,} jobs are waiting already. Try again later, cancel some, or start another worker."
        raise Unavailable("too_many_jobs", detail)


def _reserve(connection: Connection, dataset_id: str, job_id: str) -> None:
    """Note that the job needs the data set, which then cannot be deleted."""
    # The lock makes a delete that is under way either finish first, or wait and then see this job.
    datasets = table("datasets", column("id"))
    present = select(datasets.c.id).where(datasets.c.id == dataset_id).with_for_update(read=True)
    if connection.scalar(present) is None:
        raise NotFound("unknown_dataset", f"The data set {dataset_id!r} has just been deleted. Upload it again.")
    connection.execute(insert(job_datasets).values(dataset_id=dataset_id, job_id=job_id))


def uses_dataset(connection: Connection, dataset_id: str) -> bool:
    """Whether a job that has not ended needs the data set."""
    needed = exists().where(job_datasets.c.dataset_id == dataset_id, job_datasets.c.job_id == jobs.c.id, UNFINISHED)
    return bool(connection.scalar(select(needed)))


def jobs_using(ctx: Context, dataset_id: str) -> list[Job]:
    """The unfinished jobs that keep the data set from being deleted."""
    query = select(jobs).join(job_datasets).where(job_datasets.c.dataset_id == dataset_id, UNFINISHED)
    with ctx.db.read() as connection:
        return list(map(_as_job, connection.execute(query.order_by(jobs.c.id))))


def _row(connection: Connection, job_id: str) -> Row[Any]:
    row = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFound("unknown_job", f"There is no job {job_id[:100]!r}. GET /jobs lists them.")
    return row


def _as_job(row: Row[Any]) -> Job:
    return Job(**row._asdict())


def _handed_out(ctx: Context, row: Row[Any]) -> Job:
    """The job, for a caller. One who learns that a training has succeeded expects its promotion to hold at once."""
    if row.kind == "train" and row.status == "succeeded":
        ctx.forget_aliases()
    return _as_job(row)


def get_job(ctx: Context, job_id: str) -> Job:
    """The job with this ID."""
    with ctx.db.read() as connection:
        return _handed_out(ctx, _row(connection, job_id))


def ended_jobs(ctx: Context, job_ids: Sequence[str]) -> dict[str, Job]:
    """Those of the jobs that have ended, by ID."""
    with ctx.db.read() as connection:
        rows = connection.execute(select(jobs).where(jobs.c.id.in_(job_ids), ~UNFINISHED)).all()
    return {row.id: _handed_out(ctx, row) for row in rows}


def list_jobs(ctx: Context, paging: Paging) -> Page[Job]:
    """One page of jobs, newest first."""
    query = select(jobs)
    if isinstance(paging, JobQuery):
        query = query.filter_by(**paging.model_dump(include={"kind", "status"}, exclude_none=True))
    with ctx.db.read() as connection:
        return page_of(connection, query, jobs.c.id, paging, partial(_handed_out, ctx))


def may_cancel(ctx: Context, job_id: str, caller: Caller) -> bool:
    """Whether the caller is an admin, or started the job."""
    with ctx.db.read() as connection:
        return caller.role == "admin" or _row(connection, job_id).key_id == caller.key_id


def cancel_job(ctx: Context, job_id: str, caller: Caller) -> Job:
    """Cancel a job. Once this returns it stores no result, and its worker stops at the next report of progress."""
    if not may_cancel(ctx, job_id, caller):
        raise Forbidden("forbidden", "Only an admin, or whoever started a job, may cancel it.")
    with ctx.db.write() as connection:
        cancel = update(jobs).where(jobs.c.id == job_id, UNFINISHED, ~jobs.c.published)
        if connection.execute(cancel.values(status="cancelled", stage=None, claim=None, ended_at=now())).rowcount:
            record_event(connection, caller, "job_cancelled", job_id, {})
        job = _as_job(_row(connection, job_id))
    if job.status != "cancelled":
        state = job.status if job.ended else "stored its result"
        raise Conflict("job_ended", f"The job has already {state}, so it is too late to cancel it.")
    return job
