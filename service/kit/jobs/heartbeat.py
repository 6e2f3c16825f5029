"""Workers' heartbeats, by which they notice each other's death. DBOS can resume jobs, but does not notice that."""

import logging
import time
from collections.abc import Collection
from datetime import datetime

from dbos import DBOS, WorkflowStatus
from sqlalchemy import delete, insert, select, update

from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.jobs.queue import delivery, queue_client
from whytree.service.kit.jobs.tables import UNFINISHED, jobs, workers

_LIVE = ["ENQUEUED", "PENDING"]

log = logging.getLogger(__name__)


def _job_of(workflow: WorkflowStatus) -> str:
    return workflow.workflow_id.partition("-")[0]


class Heartbeat:
    """One worker's sign of life, and its watch on the others'."""

    def __init__(self, ctx: Context, worker_id: str) -> None:
        self.interval = ctx.settings.worker_timeout_seconds / 10
        self._timeout = ctx.settings.worker_timeout_seconds
        self._db = ctx.db
        self._queue = ctx.part(queue_client)
        self._id = worker_id
        self._idle_since: dict[str, float] = {}
        # Each worker's last beat, and when we first saw it. Only our own clock is read, so clocks need not agree.
        self._seen: dict[str, tuple[datetime, float]] = {}

    def beat(self) -> None:
        """Record that this worker is alive."""
        with self._db.write() as connection:
            seen = update(workers).where(workers.c.id == self._id).values(seen_at=now())
            if not connection.execute(seen).rowcount:
                connection.execute(insert(workers).values(id=self._id, seen_at=now()))

    def leave(self) -> None:
        """Let others take this worker's jobs without waiting for it to fall silent."""
        with self._db.write() as connection:
            connection.execute(delete(workers).where(workers.c.id == self._id))

    def forget(self) -> None:
        """Start everyone's time afresh: nobody could beat while the database was away."""
        self._seen.clear()
        self._idle_since.clear()

    def recover_orphans(self, running: Collection[str]) -> None:
        """Queue again every unfinished job that nobody will finish. `running` has those that this worker will."""
        # Jobs are read before their workflows, with which they are stored, and a worker beats before it takes one.
        # So whatever is missing from a later reading has gone.
        with self._db.read() as connection:
            unfinished = connection.execute(select(jobs.c.id, jobs.c.kind).where(UNFINISHED)).all()
        live = DBOS.list_workflows(status=_LIVE, load_input=False, load_output=False)
        taken = [workflow for workflow in live if workflow.status == "PENDING"]
        holders = {workflow.executor_id for workflow in taken if workflow.executor_id}
        if gone := sorted(holders - self._living() - {self._id}):
            log.warning("taking over the jobs of lost workers: %s", ", ".join(gone))
            DBOS.recover_workflows(gone)
        self._release([each for each in taken if each.executor_id == self._id and _job_of(each) not in running])
        queued = set(map(_job_of, live))
        for job in unfinished:
            if job.id not in queued:
                self._deliver_again(job.id, job.kind)

    def _release(self, idle: list[WorkflowStatus]) -> None:
        """Cancel the workflows that DBOS has had down as this worker's for too long, without starting them.

        That happens if the connection breaks just as the worker takes a job.
        """
        moment = time.monotonic()
        self._idle_since = {each.workflow_id: self._idle_since.get(each.workflow_id, moment) for each in idle}
        for workflow_id, since in self._idle_since.items():
            if moment - since > self._timeout:
                DBOS.cancel_workflow(workflow_id)  # and its job is delivered again

    def _deliver_again(self, job_id: str, kind: str) -> None:
        """Queue a job that has no live workflow.

        A worker that comes back after it was taken for dead can end the workflow of a job that it has lost.
        """
        earlier = DBOS.list_workflows(workflow_id_prefix=job_id, load_input=False, load_output=False)
        if not any(workflow.status in _LIVE for workflow in earlier):
            # Workers that notice at once choose the same ID, and DBOS queues it once.
            self._queue.enqueue(delivery(kind, f"{job_id}-{len(earlier)}"), job_id)

    def _living(self) -> set[str]:
        """The workers whose beat has changed within the timeout. The rows of the others are deleted."""
        with self._db.read() as connection:
            beats = {row.id: row.seen_at for row in connection.execute(select(workers))}
        moment = time.monotonic()
        unchanged = {worker: seen for worker, seen in self._seen.items() if beats.get(worker) == seen[0]}
        self._seen = {worker: unchanged.get(worker, (beat, moment)) for worker, beat in beats.items()}
        silent = {worker for worker, (_, since) in self._seen.items() if moment - since > self._timeout}
        if silent:
            with self._db.write() as connection:
                # One that fell silent in the middle of a beat still has its row locked.
                free = select(workers.c.id).where(workers.c.id.in_(silent)).with_for_update(skip_locked=True)
                connection.execute(delete(workers).where(workers.c.id.in_(free)))
        return beats.keys() - silent
