"""A job as its handler sees it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from pydantic import BaseModel
from sqlalchemy import Connection, update

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.tables import jobs


class ClaimLost(Exception):
    """The job was cancelled, or has passed to another worker. Either way, this attempt must store nothing."""


class JobProgress(NamedTuple):
    """How far a job is, from 0 to 1, and what it is doing."""

    done: float
    stage: str


class RunningJob:
    """One attempt at a job: its request, and how its handler reports progress and stores results."""

    def __init__(self, ctx: Context, id: str, claim: str, caller: Caller, request: dict[str, Any]) -> None:
        self.id = id
        self.caller = caller
        self.request = request
        self.state = JobProgress(0.0, "starting")
        self.interruption: Exception | None = None
        self.claimed = (jobs.c.id == id) & (jobs.c.claim == claim)
        self._db = ctx.db

    def progress(self, done: float, stage: str) -> None:
        """Note how far the work is, in memory. Raises if the work should stop."""
        if self.interruption is not None:
            raise self.interruption
        never_back = max(self.state.done, float(done))
        self.state = JobProgress(min(never_back, 1.0), stage)

    @contextmanager
    def publishing(self) -> Iterator[Connection]:
        """The transaction that stores the job's results. A cancel comes either before it, and wins, or too late."""
        if self.interruption is not None:
            raise self.interruption
        with self._db.write() as connection:
            self.store(connection, published=True)
            yield connection

    def store(self, connection: Connection, **values: Any) -> None:
        """Change the job's row, if this attempt still holds it."""
        if not connection.execute(update(jobs).where(self.claimed).values(values)).rowcount:
            raise ClaimLost


Handler: TypeAlias = Callable[[Context, RunningJob], BaseModel]
"""Does one kind of job, and returns its result."""
