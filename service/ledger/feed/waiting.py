"""The feed's long poll. A request that waits holds a future, and no thread, helper or connection."""

import asyncio
import time

from sqlalchemy import func

from whytree.service.kit.access.callers import Caller, caller_of_key
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.waiting import Waiters
from whytree.service.kit.restarting import in_server
from whytree.service.kit.telemetry.health import Health
from whytree.service.ledger.feed.pages import read_page, reviews_between
from whytree.service.ledger.feed.schemas import ChangeQuery, DecisionChanges
from whytree.service.ledger.storage.chain import sealed_count
from whytree.service.ledger.tables import blocks

_PAUSE_SECONDS = 0.1


class Followers:
    """This process's requests that wait for a review. They share one poll, which sees the reviews of every server."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._positions: dict[asyncio.Future[None], int] = {}  # the last block that each knows to hold nothing new
        self._polling: asyncio.Task[None] | None = None

    async def wait(self, position: int, seconds: float) -> None:
        """Return once anyone's review is sealed past `position`, the time is up, or the server begins to shut down."""
        follower: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._positions[follower] = position
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with self._ctx.part(Waiters).counted():
                await asyncio.wait([follower], timeout=seconds)
        finally:
            del self._positions[follower]

    async def _poll(self) -> None:
        while self._positions:
            for follower in await self._due():
                if not follower.done():
                    follower.set_result(None)
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _due(self) -> list[asyncio.Future[None]]:
        """The followers that should read the feed again. The others are moved on, so that no block is read twice."""
        asked = dict(self._positions)
        if self._ctx.part(Health).stopping:
            return list(asked)
        try:
            head, last_review = await asyncio.to_thread(self._look, min(asked.values()))
        except Exception:
            return list(asked)  # each meets the failure in its own read, and answers with it
        for follower in asked.keys() & self._positions.keys():
            self._positions[follower] = max(asked[follower], head)
        return [follower for follower, position in asked.items() if position < last_review]

    def _look(self, after: int) -> tuple[int, int]:
        """The numbers of the chain's last block, and of its last review past `after`, which is 0 if there is none."""
        with self._ctx.db.read() as connection:
            head = sealed_count(connection)
            last_review = connection.scalar(reviews_between(after, head).with_only_columns(func.max(blocks.c.number)))
        return head, last_review or 0


async def follow(ctx: Context, query: ChangeQuery, caller: Caller) -> DecisionChanges:
    """The next page of the feed, as soon as it has an item or the wait is over."""
    deadline = time.monotonic() + query.wait
    page = await asyncio.to_thread(read_page, ctx, query.after, query.limit, caller)
    while not page.changes.items and time.monotonic() < deadline and _may_wait(ctx):
        await ctx.part(Followers).wait(page.position, deadline - time.monotonic())
        caller_of_key(ctx, caller.key_id)  # the key may have been revoked meanwhile
        page = await asyncio.to_thread(read_page, ctx, page.changes.next, query.limit, caller)
    return page.changes


def _may_wait(ctx: Context) -> bool:
    """Whether this process has room and time for one more waiting request. A helper never has."""
    return in_server() and not ctx.part(Health).stopping and not ctx.part(Waiters).is_full
