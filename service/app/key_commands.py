"""`whytree keys`. Keys are made only here, by someone who can reach the database, and never over HTTP."""

import sys
from datetime import datetime
from typing import Annotated, Literal

import typer

from whytree.service.app.commands import open_context, operator

keys = typer.Typer(no_args_is_help=True, help="Make, list and revoke API keys.")


@keys.command()
def create(
    name: Annotated[str, typer.Option(help="Who or what will use it. Records carry this name.")],
    role: Annotated[
        Literal["admin", "modeller", "approver", "auditor", "reviewer", "scorer"],
        typer.Option(help="The role, which says what it may do."),
    ],
    replaces: Annotated[
        str | None, typer.Option(help="An earlier key, whose decisions a scorer then counts as its own.")
    ] = None,
    owner: Annotated[
        str | None, typer.Option(help="Its holder's subject at the sign-on provider. They cannot approve its work.")
    ] = None,
) -> None:
    """Make a key, and print it alone on standard output. From the first key on, every request needs one."""
    from whytree.service.kit.access.keys import create_key, doubt_about_owner

    ctx = open_context()
    print(create_key(ctx, name, role, operator(), replaces, owner))
    print(f"Made the {role} key {name!r} in {ctx.db.place}. Keep it now: it cannot be shown again.", file=sys.stderr)
    if owner is not None and (doubt := doubt_about_owner(ctx, owner)):
        print(f"Warning: {doubt}", file=sys.stderr)


@keys.command("list")
def list_all() -> None:
    """List every key that was ever made."""
    from whytree.service.kit.access.keys import list_keys

    rows = [("ID", "NAME", "ROLE", "CREATED", "REVOKED", "OWNER")]
    for key in list_keys(open_context()):
        created = _time_text(key.created_at)
        rows.append((key.id, key.name, key.role, created, _time_text(key.revoked_at), key.owner or "-"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@keys.command()
def revoke(name: Annotated[str, typer.Argument(help="The key's name or ID.")]) -> None:
    """Revoke a key, on every server, within two seconds. Revoking the last one does not reopen the server."""
    from whytree.service.kit.access.keys import revoke_key

    revoke_key(open_context(), name, operator())
    print(f"The key {name!r} is revoked.")


def _time_text(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else "-"
