"""DBOS can resume a dead worker's jobs, but does not notice the death. Workers notice each other's."""

import logging
import time
from datetime import datetime

from dbos import DBOS
from sqlalchemy import delete, insert, select, update

from whytree.service.context import Context
from whytree.service.db import now
from whytree.service.jobs.tables import workers

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, ctx: Context, worker_id: str) -> None:
        self.interval = ctx.settings.worker_timeout_seconds / 10
        self._timeout = ctx.settings.worker_timeout_seconds
        self._db = ctx.db
        self._id = worker_id
        # Each worker's last beat, and when we first saw it. Only our own clock is read, so clocks need not agree.
        self._seen: dict[str, tuple[datetime, float]] = {}

    def beat(self) -> None:
        with self._db.write() as connection:
            if not connection.execute(update(workers).where(workers.c.id == self._id).values(seen_at=now())).rowcount:
                connection.execute(insert(workers).values(id=self._id, seen_at=now()))

    def leave(self) -> None:
        """Let others take this worker's jobs without waiting for it to fall silent."""
        with self._db.write() as connection:
            connection.execute(delete(workers).where(workers.c.id == self._id))

    def forget(self) -> None:
        """Start everyone's time afresh: nobody could beat while the database was away."""
        self._seen.clear()

    def recover_orphans(self) -> None:
        """Queue again the jobs of workers that have left or fallen silent."""
        # A worker beats before it takes a job. So holders are read first, and one that is then absent has gone.
        taken = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        holders = {workflow.executor_id for workflow in taken if workflow.executor_id}
        if gone := sorted(holders - self._living() - {self._id}):
            log.warning("taking over the jobs of lost workers: %s", ", ".join(gone))
            DBOS.recover_workflows(gone)

    def _living(self) -> set[str]:
        with self._db.read() as connection:
            beats = {row.id: row.seen_at for row in connection.execute(select(workers))}
        moment = time.monotonic()
        unchanged = {worker: seen for worker, seen in self._seen.items() if beats.get(worker) == seen[0]}
        self._seen = {worker: unchanged.get(worker, (beat, moment)) for worker, beat in beats.items()}
        silent = {worker for worker, (_, since) in self._seen.items() if moment - since > self._timeout}
        if silent:
            with self._db.write() as connection:
                connection.execute(delete(workers).where(workers.c.id.in_(silent)))
        return beats.keys() - silent
