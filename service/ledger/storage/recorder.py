"""Group commit: one thread stores all the decisions that wait, in one transaction, and then each is answered.

Everything but `_before_commit` runs on the event loop, so nothing here needs a lock.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

from whytree.service.kit.context import Context
from whytree.service.kit.errors import Unavailable
from whytree.service.ledger.storage.records import Submission, append

logger = logging.getLogger(__name__)

_Group: TypeAlias = list[tuple[Submission, asyncio.Future[bool]]]
# A server that is not ready gets no requests, and so no successful commit to clear its failure.
_SECONDS_FAILING = 3.0
_QUIET_TURNS = 3  # turns of the event loop that a request needs, from its socket to here
_MOST_TURNS = 12


def describe_failure(error: BaseException) -> str:
    """The kind of a database error, without its message, which can quote an applicant's data."""
    cause = getattr(error, "orig", None) or error
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    return f"{type(cause).__name__} {code or ''}".strip()


def _not_stored() -> Unavailable:
    return Unavailable(
        "log_unavailable", "The decision could not be stored, so none is given. Try again, with an Idempotency-Key."
    )


def _refuse(group: _Group) -> None:
    for _, answer in group:
        if not answer.done():
            answer.set_exception(_not_stored())


class Recorder:
    """Stores one process's decisions in groups, and refuses more while the database cannot keep up."""

    def __init__(self, ctx: Context) -> None:
        self._db = ctx.db
        self._capacity = ctx.settings.max_waiting_decisions
        self._timeout = ctx.settings.record_timeout_seconds
        self._thread = ThreadPoolExecutor(1, "decision-log")
        self._admitted = 0
        self._waiting: _Group = []
        self._flusher: asyncio.Task[None] | None = None
        self._stuck = False
        self._failed_at = -math.inf

    @property
    def failing(self) -> bool:
        """Whether the last commit failed a moment ago, or is overdue."""
        return self._stuck or time.monotonic() - self._failed_at < _SECONDS_FAILING

    def admit(self, decisions: int) -> None:
        """Make room for decisions before any work goes into them, or refuse. Pair with `release`."""
        if self._admitted and self._admitted + decisions > self._capacity:
            raise Unavailable("overloaded", "Too many decisions are waiting. Try again shortly.")
        self._admitted += decisions

    def release(self, decisions: int) -> None:
        self._admitted -= decisions

    def record(self, submission: Submission) -> asyncio.Future[bool]:
        """Queue some decisions.

        The result is True once they are on disk, or False if their idempotency key was taken.
        """
        if self._stuck:
            raise _not_stored()
        loop = asyncio.get_running_loop()
        answer = loop.create_future()
        self._waiting.append((submission, answer))
        if self._flusher is None:
            self._flusher = loop.create_task(self._flush())
        return answer

    async def between_commits(self, work: Callable[[], object]) -> None:
        """Run a short write in turn with the commits. SQLite makes writers that collide sleep for milliseconds."""
        await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def _flush(self) -> None:
        try:
            while self._waiting:
                await self._gather()
                group, self._waiting = self._waiting, []
                await self._commit(group)
        finally:
            self._flusher = None

    async def _gather(self) -> None:
        """Let requests that have already arrived join the group: a commit costs as much as ten of its decisions.

        This counts turns of the event loop and not time, so a request that comes alone waits only microseconds.
        """
        quiet = 0
        for _ in range(_MOST_TURNS):
            waiting = len(self._waiting)
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._waiting) == waiting else 0
            if quiet == _QUIET_TURNS:
                return

    async def _commit(self, group: _Group) -> None:
        loop = asyncio.get_running_loop()
        alarm = loop.call_later(self._timeout, self._give_up, group)
        submissions = [submission for submission, _ in group]
        try:
            stored = await loop.run_in_executor(self._thread, append, self._db, submissions, self._before_commit)
        except Exception as error:
            if not self.failing:
                logger.error("Decisions could not be stored: %s", describe_failure(error))
            self._failed_at = time.monotonic()
            _refuse(group)
        else:
            self._failed_at = -math.inf
            for (_, answer), kept in zip(group, stored, strict=True):
                if not answer.done():
                    answer.set_result(kept)
        finally:
            alarm.cancel()
            self._stuck = False

    def _give_up(self, group: _Group) -> None:
        """Refuse everyone, now and until the database answers: a blocked thread cannot be interrupted."""
        logger.error("Decisions could not be stored: no answer from the database in %g seconds", self._timeout)
        self._stuck = True
        _refuse(group + self._waiting)
        self._waiting = []

    def _before_commit(self) -> None:
        if self._stuck:
            raise TimeoutError  # rolls back: these callers were told that there is no decision
