"""What a model under control refuses: a new production version without approval, and a record by any other version."""

import asyncio
import time
from typing import NamedTuple

from sqlalchemy import Connection, select

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Forbidden
from whytree.service.kit.restarting import in_server
from whytree.service.registry.lookup import aliases_of
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.tables import models
from whytree.service.registry.version import Version

TRUSTED_SECONDS = 1.0
"""How long a server goes by what it last read of a model's control, as it does for aliases."""


def approvals_needed(connection: Connection, name: str) -> int:
    """How many approvals a change of the model's production version needs. It is 0 unless it is under control."""
    return connection.scalar(select(models.c.approvals).where(models.c.name == name)) or 0


def require_no_control(connection: Connection, name: str, field: str) -> None:
    """Refuse to put a version into production without approval, if the model is under control."""
    if approvals_needed(connection, name):
        detail = (
            f"Nothing was changed: {name!r} is under change control, so a version goes into production only once it is"
            f" approved. Propose it with POST /models/{name}/promotions."
        )
        raise Conflict("approval_needed", detail, field)


def require_may_promote(connection: Connection, name: str, caller: Caller) -> None:
    """Refuse `promote: true` in a request that makes a version, unless nothing stands in its way."""
    if not caller.may("admin"):
        detail = f"Only an admin may promote. Leave promote out, and propose it with POST /models/{name}/promotions."
        raise Forbidden("forbidden", detail, "promote")
    require_no_control(connection, name, "promote")


class _Control(NamedTuple):
    """A model's control at one moment."""

    is_on: bool
    production: int | None
    expires: float

    def allows(self, version: Version) -> bool:
        return not self.is_on or self.production == version.number


class _Controls:
    """What this process last read of each model's control."""

    def __init__(self, ctx: Context) -> None:
        self.by_model: dict[str, _Control] = {}
        ctx.caches.append(self._forget)

    def _forget(self) -> None:
        self.by_model = {}


def require_production(ctx: Context, version: Version) -> None:
    """Refuse to record a decision by this version, if its model is under control and it is not in production."""
    known = ctx.part(_Controls).by_model  # taken first, so that a read which began before a change cannot outlive it
    expires = time.monotonic() + TRUSTED_SECONDS
    with ctx.db.read() as connection:
        is_on = bool(approvals_needed(connection, version.name))
        control = known[version.name] = _Control(is_on, aliases_of(connection, version.name).get(PRODUCTION), expires)
    if not control.allows(version):
        detail = (
            f"{version.name!r} is under change control, so only its production version decides on the record, and"
            f' {version.reference} is not that. Ask for {version.name!r}, or send "record": false for a what-if.'
        )
        raise Forbidden("not_in_production", detail, "model")


async def require_production_quickly(ctx: Context, version: Version) -> None:
    """As `require_production`, but a server that has just allowed the version does not read the database again."""
    control = ctx.part(_Controls).by_model.get(version.name)
    if not (control and control.allows(version) and time.monotonic() < control.expires and in_server()):
        await asyncio.to_thread(require_production, ctx, version)
