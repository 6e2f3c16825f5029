"""What every command starts with."""

import getpass
import os
import sys
from typing import TYPE_CHECKING

from whytree.service.kit.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from whytree.service.kit.access.callers import Caller
    from whytree.service.kit.context import Context


def operator() -> "Caller":
    """Whoever runs the command, as events name them."""
    from whytree.service.kit.access.callers import Caller

    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container may run under an ID that has no name
        user = str(os.getuid())
    return Caller("", f"cli:{user}", "admin")


def open_context(*, migrate: bool = True, read_only: bool = False) -> "Context":
    """Read the settings and reach the database, or raise a Problem that says what is wrong with either."""
    from pydantic import ValidationError
    from sqlalchemy.exc import ArgumentError, DBAPIError

    from whytree.service.kit.context import Context
    from whytree.service.kit.http.validation import invalid
    from whytree.service.kit.settings import Settings, misspelt_settings
    from whytree.service.kit.telemetry.logging import configure_logging, outage_reason

    try:
        ctx = Context(Settings(), read_only=read_only)
    except ValidationError as error:
        named = [{**each, "loc": [f"WHYTREE_{name}".upper() for name in each["loc"][:1]]} for each in error.errors()]
        raise invalid(named) from None
    except (ArgumentError, ValueError):
        detail = "WHYTREE_DATABASE_URL is not a URL. Write special characters in a password as %XX."
        raise Invalid("invalid_input", detail) from None
    for name, meant in misspelt_settings(os.environ).items():
        print(f"Warning: {name} is not a setting, and has no effect. Did you mean {meant}?", file=sys.stderr)
    configure_logging(ctx.settings.log_level)
    try:
        if migrate and not read_only:
            from whytree.service.kit.database.upgrade import upgrade  # Alembic is slow to import

            upgrade(ctx.db)
        elif not ctx.db.is_absent:
            ctx.db.engine.connect().close()
    except DBAPIError as error:
        detail = f"Cannot use the database {ctx.db.place}: {outage_reason(error)}. Check WHYTREE_DATABASE_URL."
        raise Unavailable("storage_unavailable", detail) from None
    return ctx
