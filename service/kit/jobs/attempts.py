"""Running one job to its end: claiming it, reporting its progress, trying again, and storing the outcome.

DBOS has attempts and states too, but they cannot change in the transaction that stores a job's result, which is what
makes a cancel or a takeover either come first or too late. It also counts a deployment as an attempt.
"""

import json
import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

from numba.core import event
from sqlalchemy import Row, select, update

from whytree.core.kit.feedback import InputError
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import is_outage, new_id, now
from whytree.service.kit.errors import Problem
from whytree.service.kit.jobs.running import ClaimLost, Handler, JobProgress, RunningJob
from whytree.service.kit.jobs.tables import UNFINISHED, jobs
from whytree.service.kit.telemetry.logging import current_job_id

MAX_ATTEMPTS = 3
REPORT_SECONDS = 0.25

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class Compilations(event.Listener):
    """A count of the kernels that Numba is compiling. Loading one from the cache does not count."""

    under_way = 0

    def on_start(self, event: Any) -> None:
        self.under_way += 1  # Numba holds its compiler lock here

    def on_end(self, event: Any) -> None:
        self.under_way -= 1


class Runner:
    """What runs the jobs that are delivered to one worker, each on a thread of DBOS's."""

    def __init__(self, ctx: Context, handlers: Mapping[str, Handler]) -> None:
        self._ctx = ctx
        self._handlers = handlers
        self.delivered: list[str] = []
        """The IDs of the jobs that this worker is running, or is about to."""
        self._running: set[RunningJob] = set()
        self._retrying = threading.Lock()
        self._stopping = False
        self._compilations = Compilations()
        event.register("numba:compile", self._compilations)

    def run(self, job_id: str) -> None:
        """Run a job, and return when it has ended or belongs to another worker."""
        current_job_id.set(job_id)
        self.delivered.append(job_id)
        try:
            self._run(job_id)
        finally:
            self.delivered.remove(job_id)

    def _run(self, job_id: str) -> None:
        claim = None
        with suppress(ClaimLost):
            while not self._stopping and (row := _patiently(lambda: self._unfinished(job_id))) is not None:
                if claim not in (None, row.claim):
                    break  # it passed to another worker during the outage that ended our attempt
                claim = new_id()
                # Jobs that were lost together are retried one at a time, so that the one that kills its worker
                # does not use up the attempts of the others.
                with self._retrying if row.attempts else nullcontext():
                    self._attempt(row, claim)
        if self._stopping:
            threading.Event().wait()  # returning would tell DBOS that the job needs no other worker

    def hand_back(self) -> None:
        """Return the running jobs to the queue, at no cost to their attempts. The process must then exit."""
        self._stopping = True
        with self._ctx.db.write() as connection:
            for job in list(self._running):
                with suppress(ClaimLost):
                    job.store(connection, status="queued", stage=None, claim=None, attempts=jobs.c.attempts - 1)

    def _unfinished(self, job_id: str) -> Row[Any] | None:
        with self._ctx.db.read() as connection:
            return connection.execute(select(jobs).where(jobs.c.id == job_id, UNFINISHED)).first()

    def _attempt(self, row: Row[Any], claim: str) -> None:
        """Claim the job and run it once. Its outcome is stored, unless it is to be tried again."""
        job = RunningJob(self._ctx, row.id, claim, Caller(row.key_id, row.created_by, row.role), row.request)
        _patiently(lambda: self._claim(row, claim))
        if row.attempts >= MAX_ATTEMPTS:
            outcome = _failure(
                "worker_lost",
                f"The job was started {MAX_ATTEMPTS} times, and each time its worker died before it ended. The usual "
                "cause is too little memory: give the worker more, or use fewer rows or columns.",
            )
        else:
            log.info("%s job started, attempt %d", row.kind, row.attempts + 1)
            outcome = self._watched(job, row)
        if outcome:
            _patiently(lambda: self._store(job, stage=None, ended_at=now(), **outcome))
            log.info("%s job %s", row.kind, outcome["status"])

    def _claim(self, row: Row[Any], claim: str) -> None:
        """Mark the job as running under `claim`, unless someone has ended or taken it since `row` was read."""
        fresh = {"status": "running", "progress": 0.0, "stage": "starting", "started_at": now()}
        unchanged = jobs.c.claim.is_not_distinct_from(row.claim) | (jobs.c.claim == claim)  # ours, if this is a retry
        take = update(jobs).where(jobs.c.id == row.id, UNFINISHED, unchanged)
        with self._ctx.db.write() as connection:
            attempts = min(row.attempts + 1, MAX_ATTEMPTS)
            if not connection.execute(take.values(claim=claim, attempts=attempts, **fresh)).rowcount:
                raise ClaimLost

    def _store(self, job: RunningJob, **values: Any) -> None:
        with self._ctx.db.write() as connection:
            job.store(connection, **values)

    def _watched(self, job: RunningJob, row: Row[Any]) -> dict[str, Any]:
        """Run the job, with a thread that stores its progress, and give its outcome."""
        ended = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(job, ended), daemon=True)
        self._running.add(job)
        watcher.start()
        try:
            return self._outcome(job, row)
        finally:
            ended.set()
            watcher.join()
            self._running.discard(job)

    def _outcome(self, job: RunningJob, row: Row[Any]) -> dict[str, Any]:
        """Run the job's handler, and give the columns that end the job, or none if it should be tried again."""
        try:
            result = self._handlers[row.kind](self._ctx, job)
            return {"status": "succeeded", "progress": 1.0, "result": json.loads(result.model_dump_json(by_alias=True))}
        except ClaimLost:
            raise
        except Problem as problem:
            return _failure(problem.code, problem.detail, problem.field)
        except InputError as error:
            return _failure("invalid_input", str(error), error.field)
        except MemoryError:
            return _failure("out_of_memory", "The worker ran out of memory. Give it more, or use less data.")
        except Exception as error:
            log.exception("a job was interrupted" if is_outage(error) else "a job failed")
            if not is_outage(error):
                detail = f"The job failed, through no fault of the request. The log has the cause under {job.id}."
                return _failure("internal_error", detail)
            if row.attempts + 1 < MAX_ATTEMPTS:
                return {}
            detail = f"The database was unreachable or full in each of {MAX_ATTEMPTS} attempts. Start the job again."
            return _failure("storage_unavailable", detail)

    def _watch(self, job: RunningJob, ended: threading.Event) -> None:
        """Store the job's progress, and tell it of a cancel or the time limit, so that the work itself does no I/O."""
        limit = self._ctx.settings.job_timeout_seconds
        deadline = time.monotonic() + limit
        stored = job.state
        while not ended.wait(REPORT_SECONDS):
            if time.monotonic() > deadline:
                detail = f"The job was stopped after {limit:g} seconds. Ask less, or raise WHYTREE_JOB_TIMEOUT_SECONDS."
                job.interruption = Problem("job_timeout", detail)
            state = job.state
            if self._compilations.under_way:
                state = state._replace(stage="compiling")
            try:
                self._report(job, state if state != stored else None)
                stored = state
            except ClaimLost as lost:
                job.interruption = lost
                return
            except Exception as error:
                if not is_outage(error):
                    raise

    def _report(self, job: RunningJob, state: JobProgress | None) -> None:
        """Store new progress, or with None only check that the job is still this attempt's."""
        if state is not None:
            self._store(job, progress=round(state.done, 4), stage=state.stage)
            return
        with self._ctx.db.read() as connection:
            if connection.scalar(select(jobs.c.id).where(job.claimed)) is None:
                raise ClaimLost


def _failure(code: str, detail: str, field: str | None = None) -> dict[str, Any]:
    return {"status": "failed", "error": {"code": code, "detail": detail, "field": field}}


def _patiently(action: Callable[[], Result]) -> Result:
    """Do `action`, waiting out any outage of the database."""
    while True:
        try:
            return action()
        except Exception as error:
            if not is_outage(error):
                raise
            time.sleep(1)
