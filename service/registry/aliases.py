"""Promotion and rollback: moving an alias, with a record of who did it."""

from sqlalchemy import Connection, delete, insert, select

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.registry.control import require_no_control
from whytree.service.registry.lookup import alias_target, aliases_of, model_row, version_fields
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.schemas import AliasChange, AliasTarget
from whytree.service.registry.tables import alias_changes, aliases, model_versions


def move_alias(
    connection: Connection,
    name: str,
    alias: str,
    number: int | None,
    caller: Caller,
    reason: str | None = None,
    *,
    approved: bool = False,
) -> AliasChange:
    """Point an alias at a version, or at none, and record that. Hold the model's row locked.

    Nothing else changes an alias, so this is where control is enforced: under it, production moves only if the change
    is `approved`, which the caller must record in the chain.
    """
    previous = aliases_of(connection, name).get(alias)
    change = AliasChange(
        alias=alias, version=number, previous_version=previous, changed_at=now(), changed_by=caller.name, reason=reason
    )
    if number != previous:
        if alias == PRODUCTION and not approved:
            require_no_control(connection, name, "version")
        connection.execute(delete(aliases).where(aliases.c.model == name, aliases.c.alias == alias))
        if number is not None:
            connection.execute(insert(aliases).values(model=name, alias=alias, version=number))
        connection.execute(insert(alias_changes).values(model=name, **dict(change)))
    return change


def set_alias(
    connection: Connection, name: str, alias: str, target: AliasTarget, caller: Caller, *, approved: bool
) -> AliasChange:
    """As `move_alias`, for a caller's request. It is refused if the alias has moved since the caller looked."""
    version_fields(connection, name, target.version, model_versions.c.version)
    current = aliases_of(connection, name)
    if alias not in current:
        _refuse_lookalike(alias, [PRODUCTION, *current])
    if "previous_version" in target.model_fields_set:
        _refuse_if_moved(alias, current.get(alias), target)
    return move_alias(connection, name, alias, target.version, caller, target.reason, approved=approved)


def production_history(connection: Connection, name: str) -> list[int]:
    """The version that went into production at each change, the earliest first. The last is there now."""
    changes = alias_changes.c
    query = select(changes.version).where(changes.model == name, changes.alias == PRODUCTION).order_by(changes.id)
    return list(connection.scalars(query))


def _refuse_lookalike(alias: str, known: list[str]) -> None:
    for other in known:
        if other != alias and other.lower() == alias.lower():
            detail = f"{alias!r} differs from {other!r} only in letter case. Use that alias, or another name."
            raise Invalid("similar_alias", detail, "alias")


def _refuse_if_moved(alias: str, current: int | None, target: AliasTarget) -> None:
    """Refuse if the alias is not where the caller saw it. One that is already where it should go is a retry."""
    if current not in (target.previous_version, target.version):
        found = f"version {current}" if current else "unset"
        state = f"now {found}, not version {target.previous_version}" if target.previous_version else f"already {found}"
        detail = f"Nothing was changed: {alias} is {state}. Review the change again."
        raise Conflict("alias_moved", detail, "previous_version")


def remove_alias(ctx: Context, name: str, alias: str, caller: Caller) -> None:
    """Remove any alias but `production`."""
    with ctx.db.write() as connection:
        model_row(connection, name, lock=True)
        alias_target(connection, name, alias)
        if alias == PRODUCTION:
            raise Conflict("production_alias", "A model always has a production version. Move the alias instead.")
        move_alias(connection, name, alias, None, caller)
    ctx.forget_aliases()
