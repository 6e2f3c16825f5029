"""Loaded versions, and what each way of naming one points at, so that a decision reads nothing from the database."""

import asyncio
import time
from functools import lru_cache

from sqlalchemy import func

from whytree.service.kit.context import Context
from whytree.service.kit.errors import Unavailable
from whytree.service.kit.http.heavy import LIGHT_BYTES, hand_over
from whytree.service.kit.restarting import in_server
from whytree.service.registry.lookup import alias_target, version_fields
from whytree.service.registry.names import parse_reference
from whytree.service.registry.tables import model_versions
from whytree.service.registry.version import Version, read_version

_ALIAS_SECONDS = 1.0
# Every release has had these columns, so that a read-only copy of an earlier one's database can be verified.
_LOADED = ("model", "version", "created_at", "created_by", "held_out", "document")


class _Cache:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.load = lru_cache(ctx.settings.cached_versions)(self._read)
        self.size = lru_cache(4096)(self._measure)
        self.fresh: dict[str, tuple[float, Version]] = {}
        self.pending: dict[str, asyncio.Future[Version]] = {}
        ctx.caches.append(self._forget)

    def _forget(self) -> None:
        self.fresh = {}
        self.pending = {}

    def _measure(self, name: str, number: int) -> int:
        with self.ctx.db.read() as connection:
            return version_fields(connection, name, number, func.length(model_versions.c.document))[0]

    def _read(self, name: str, number: int) -> Version:
        with self.ctx.db.read() as connection:
            row = version_fields(connection, name, number, *model_versions.c[_LOADED])
        try:
            return read_version(row)
        except ValueError:
            detail = f"The stored version {name}@{number} is damaged. Run `whytree verify`, and restore a backup."
            raise Unavailable("damaged_version", detail) from None

    async def refresh(self, reference: str) -> Version:
        # `_forget` replaces both dictionaries, so a read that began before a change cannot outlive it.
        fresh = self.fresh
        pending = self.pending
        expiry = time.monotonic() + _ALIAS_SECONDS
        try:
            version = await asyncio.to_thread(lambda: self.load(*_named(self.ctx, reference)))
        finally:
            pending.pop(reference, None)
        if len(fresh) >= self.ctx.settings.cached_versions and reference not in fresh:
            del fresh[min(fresh, key=lambda other: fresh[other][0])]
        fresh[reference] = (expiry, version)
        return version


def load_version(ctx: Context, name: str, number: int) -> Version:
    """A numbered version, from the cache or else the database."""
    hand_over_if_large(ctx, name, number)
    return ctx.part(_Cache).load(name, number)


def hand_over_if_large(ctx: Context, name: str, number: int) -> None:
    """Send the request to a helper if the version is large. Whatever is done with such a one is heavy, but deciding."""
    if in_server() and ctx.part(_Cache).size(name, number) > LIGHT_BYTES:
        hand_over("page")


def resolve(ctx: Context, reference: str) -> Version:
    """The version that `loans`, `loans@3` or `loans@challenger` names at this moment."""
    return load_version(ctx, *_named(ctx, reference))


def _named(ctx: Context, reference: str) -> tuple[str, int]:
    name, which = parse_reference(reference)
    if isinstance(which, str):
        with ctx.db.read() as connection:
            which = alias_target(connection, name, which)
    return name, which


async def current_version(ctx: Context, reference: str) -> Version:
    """As `resolve`, but up to a second old. Requests that find it expired share one read."""
    cache = ctx.part(_Cache)
    entry = cache.fresh.get(reference)
    if entry is not None and time.monotonic() < entry[0]:
        return entry[1]
    if (read := cache.pending.get(reference)) is None or read.done():
        read = cache.pending[reference] = asyncio.ensure_future(cache.refresh(reference))
    return await asyncio.shield(read)
