"""What every API process does between requests: sealing the log, and deleting what has expired or was abandoned."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI

from whytree.service.datasets.storage.files import sweep_files
from whytree.service.kit.context import Context
from whytree.service.ledger.removal.retention import apply_retention
from whytree.service.ledger.storage.chain import seal
from whytree.service.ledger.storage.recorder import Recorder, describe_failure
from whytree.service.ledger.storage.retries import forget_old_keys

logger = logging.getLogger(__name__)

_SEAL_SECONDS = 1.0
_EXPIRY_SECONDS = 3600.0
_SWEEP_SECONDS = 60.0
_PAUSE_SECONDS = 0.1  # between steps of a long expiry, so that decisions get SQLite's write lock
_LAST_SEAL_SECONDS = 2.0


async def _attempt(what: str, work: Callable[[], Awaitable[None]], quietly: bool = False) -> bool:
    try:
        await work()
    except Exception as error:
        if not quietly:
            logger.warning("%s failed, and will be tried again: %s", what, describe_failure(error))
        return False
    return True


async def _repeat(what: str, work: Callable[[], Awaitable[None]], seconds: float) -> None:
    worked = True
    while True:
        worked = await _attempt(what, work, quietly=not worked)
        await asyncio.sleep(seconds if worked else min(seconds, 60))


async def _expire(ctx: Context) -> None:
    for step in (forget_old_keys, apply_retention):
        while await asyncio.to_thread(step, ctx):
            await asyncio.sleep(_PAUSE_SECONDS)


@asynccontextmanager
async def keep_up_the_log(app: FastAPI) -> AsyncIterator[None]:
    """Run the upkeep for as long as the app does, and seal what waits when it stops."""
    ctx: Context = app.state.context
    sealing = partial(ctx.part(Recorder).between_commits, partial(seal, ctx))
    sweeping = partial(asyncio.to_thread, sweep_files, ctx)
    tasks = [
        asyncio.create_task(_repeat("Sealing the decision log", sealing, _SEAL_SECONDS)),
        asyncio.create_task(_repeat("Deleting what has expired", partial(_expire, ctx), _EXPIRY_SECONDS)),
        asyncio.create_task(_repeat("Deleting half-stored files", sweeping, _SWEEP_SECONDS)),
    ]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await _attempt("Sealing the decision log", lambda: asyncio.wait_for(sealing(), _LAST_SEAL_SECONDS))
