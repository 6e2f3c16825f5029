"""Finding a model's rows, or saying what exists instead."""

from typing import Any

from sqlalchemy import Connection, Row, select
from sqlalchemy.sql import ColumnElement

from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound, suggestion
from whytree.service.registry.names import PRODUCTION, parse_reference
from whytree.service.registry.tables import aliases, model_versions, models


def model_row(connection: Connection, name: str, *, lock: bool = False) -> Row[Any]:
    """A model's row. With `lock`, nobody else may change it until this write ends."""
    query = select(models).where(models.c.name == name)
    if row := connection.execute(query.with_for_update() if lock else query).first():
        return row
    known = connection.scalars(select(models.c.name).order_by(models.c.name).limit(1000)).all()
    advice = suggestion(name, known) if known else "Train one with POST /train."
    raise NotFound("unknown_model", f"There is no model {name!r}. {advice}", "model")


def version_fields(connection: Connection, name: str, number: int, *fields: ColumnElement[Any]) -> Row[Any]:
    """Some columns of a version's row."""
    query = select(*fields).where(model_versions.c.model == name, model_versions.c.version == number)
    if row := connection.execute(query).first():
        return row
    latest = model_row(connection, name).latest_version
    detail = f"Model {name!r} has no version {number}. Its versions run from 1 to {latest}."
    raise NotFound("unknown_version", detail, "version")


def aliases_of(connection: Connection, name: str) -> dict[str, int]:
    """The version that each of a model's aliases points at."""
    query = select(aliases.c.alias, aliases.c.version).where(aliases.c.model == name).order_by(aliases.c.alias)
    return {row.alias: row.version for row in connection.execute(query)}


def alias_target(connection: Connection, name: str, alias: str) -> int:
    """The version that one alias points at."""
    known = aliases_of(connection, name)
    if alias not in known:
        latest = model_row(connection, name).latest_version
        advice = suggestion(alias, known)
        if alias == PRODUCTION:
            advice = f"Promote a version with PUT /models/{name}/aliases/production, or name one: {name}@{latest}."
        raise NotFound("unknown_alias", f"Model {name!r} has no alias {alias!r}. {advice}", "model")
    return known[alias]


def versions_named(ctx: Context, reference: str) -> tuple[str, int | None]:
    """A filter's model and version. A bare name is all its versions, whether or not one is in production."""
    name, wanted = parse_reference(reference)
    with ctx.db.read() as connection:
        if "@" not in reference:
            return model_row(connection, name).name, None
        number = wanted if isinstance(wanted, int) else alias_target(connection, name, wanted)
        return name, version_fields(connection, name, number, model_versions.c.version).version


def targets_of_models(ctx: Context) -> set[str]:
    """The names of the columns that any version predicts."""
    with ctx.db.read() as connection:
        return set(connection.scalars(select(model_versions.c.summary["target"].as_string())))
