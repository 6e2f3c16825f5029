"""Loaded versions, and what each way of naming one points at, so that a decision reads nothing from the database."""

import asyncio
import time
from functools import lru_cache

from whytree.service.context import Context
from whytree.service.errors import Unavailable
from whytree.service.models.lookup import alias_target, version_fields
from whytree.service.models.names import parse_reference
from whytree.service.models.tables import model_versions
from whytree.service.models.version import Version, read_version

_ALIAS_SECONDS = 1.0


class _Cache:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.load = lru_cache(ctx.settings.cached_versions)(self._read)
        self.fresh: dict[str, tuple[float, Version]] = {}
        self.pending: dict[str, asyncio.Future[Version]] = {}

    def _read(self, name: str, number: int) -> Version:
        with self.ctx.db.read() as connection:
            row = version_fields(connection, name, number, *model_versions.c)
        try:
            return read_version(row)
        except ValueError:
            detail = f"The stored version {name}@{number} is damaged. Run `whytree verify`, and restore a backup."
            raise Unavailable("damaged_version", detail) from None

    async def refresh(self, reference: str) -> Version:
        # `forget_aliases` replaces both dictionaries, so a read that began before a change cannot outlive it.
        fresh, pending = self.fresh, self.pending
        expiry = time.monotonic() + _ALIAS_SECONDS
        try:
            version = await asyncio.to_thread(resolve, self.ctx, reference)
        finally:
            pending.pop(reference, None)
        if len(fresh) >= self.ctx.settings.cached_versions and reference not in fresh:
            del fresh[min(fresh, key=lambda other: fresh[other][0])]
        fresh[reference] = (expiry, version)
        return version


def load_version(ctx: Context, name: str, number: int) -> Version:
    return ctx.part(_Cache).load(name, number)


def resolve(ctx: Context, reference: str) -> Version:
    """The version that `loans`, `loans@3` or `loans@challenger` names at this moment."""
    name, which = parse_reference(reference)
    if isinstance(which, str):
        with ctx.db.read() as connection:
            which = alias_target(connection, name, which)
    return load_version(ctx, name, which)


async def current_version(ctx: Context, reference: str) -> Version:
    """As `resolve`, but up to a second old. Requests that find it expired share one read."""
    cache = ctx.part(_Cache)
    entry = cache.fresh.get(reference)
    if entry is not None and time.monotonic() < entry[0]:
        return entry[1]
    if (read := cache.pending.get(reference)) is None or read.done():
        read = cache.pending[reference] = asyncio.ensure_future(cache.refresh(reference))
    return await asyncio.shield(read)


def forget_aliases(ctx: Context) -> None:
    """Make this process's next decision look again at where aliases point."""
    cache = ctx.part(_Cache)
    cache.fresh, cache.pending = {}, {}
