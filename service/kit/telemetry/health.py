"""Whether this process can do its work, which means storing a decision."""

import asyncio
import secrets
import time

from sqlalchemy import Column, Integer, Table, delete, insert

from whytree.service.kit.context import Context
from whytree.service.kit.database.database import Moment, is_outage, metadata, now
from whytree.service.kit.errors import Unavailable

# A database on a full disk, or a standby, answers reads. So the probe is a write.
readiness_probe = Table(
    "readiness_probe",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("written_at", Moment),
)

_PROBE_EVERY = 0.25
_PROBE_TIMEOUT = 3
_UNREADY_AFTER_FAILURE = 2


class Health:
    """This process's readiness to store decisions."""

    def __init__(self, ctx: Context) -> None:
        self.stopping = False
        self._db = ctx.db
        self._failed_at = self._probed_at = float("-inf")
        self._probe: asyncio.Future[bool] | None = None

    def note_failure(self) -> None:
        """Note that a request could not use the database. On a nearly full disk, the small probe still can."""
        self._failed_at = time.monotonic()

    async def require_ready(self) -> None:
        """Raise unless this server should be sent decisions."""
        if self.stopping:
            raise Unavailable("stopping", "This server is shutting down. Ask another.")
        if time.monotonic() - self._failed_at < _UNREADY_AFTER_FAILURE or not await self._can_write():
            raise Unavailable("not_ready", "The database is unreachable, busy or full, so decisions cannot be stored.")

    async def _can_write(self) -> bool:
        # Anyone may ask, so callers share one probe and cannot make the database busy.
        if self._probe is None or (self._probe.done() and time.monotonic() - self._probed_at > _PROBE_EVERY):
            self._probed_at = time.monotonic()
            self._probe = asyncio.ensure_future(asyncio.to_thread(self._write))
        probe = self._probe
        await asyncio.wait([probe], timeout=_PROBE_TIMEOUT)
        return probe.done() and probe.result()

    def _write(self) -> bool:
        try:
            with self._db.write() as connection:
                # A row of its own, so that a machine that goes silent here holds no lock that another probe needs.
                row = -1 - secrets.randbits(31)
                connection.execute(insert(readiness_probe).values(id=row, written_at=now()))
                connection.execute(delete(readiness_probe).where(readiness_probe.c.id == row))
        except Exception as error:
            if not is_outage(error):
                raise
            return False
        return True
