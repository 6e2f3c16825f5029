"""Promotion and rollback: moving an alias, with a record of who did it."""

from sqlalchemy import Connection, delete, insert

from whytree.service.context import Context
from whytree.service.db import now
from whytree.service.errors import Conflict
from whytree.service.keys.access import Caller
from whytree.service.models.cache import forget_aliases
from whytree.service.models.lookup import alias_target, aliases_of, model_row, version_fields
from whytree.service.models.names import PRODUCTION
from whytree.service.models.schemas import AliasChange
from whytree.service.models.tables import alias_changes, aliases, model_versions


def move_alias(connection: Connection, name: str, alias: str, number: int | None, caller: Caller) -> AliasChange:
    """The transaction must hold the lock on the model's row, so that the history is in true order."""
    previous = aliases_of(connection, name).get(alias)
    change = AliasChange(
        alias=alias, version=number, previous_version=previous, changed_at=now(), changed_by=caller.name
    )
    if number != previous:
        connection.execute(delete(aliases).where(aliases.c.model == name, aliases.c.alias == alias))
        if number is not None:
            connection.execute(insert(aliases).values(model=name, alias=alias, version=number))
        connection.execute(insert(alias_changes).values(model=name, **dict(change)))
    return change


def set_alias(ctx: Context, name: str, alias: str, number: int, caller: Caller) -> AliasChange:
    with ctx.db.write() as connection:
        model_row(connection, name, lock=True)
        version_fields(connection, name, number, model_versions.c.version)
        change = move_alias(connection, name, alias, number, caller)
    forget_aliases(ctx)
    return change


def remove_alias(ctx: Context, name: str, alias: str, caller: Caller) -> None:
    with ctx.db.write() as connection:
        model_row(connection, name, lock=True)
        alias_target(connection, name, alias)
        if alias == PRODUCTION:
            raise Conflict("production_alias", "A model always has a production version. Move the alias instead.")
        move_alias(connection, name, alias, None, caller)
    forget_aliases(ctx)
