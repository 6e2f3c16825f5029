"""Making, listing and revoking keys."""

import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, Select, func, insert, or_, select, update
from sqlalchemy.exc import IntegrityError

from whytree.service.kit.access.callers import ANONYMOUS, PERSON, Caller, Role, digest
from whytree.service.kit.access.events import events, record_event
from whytree.service.kit.access.tables import api_keys
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import new_id, now
from whytree.service.kit.errors import Conflict, Invalid, NotFound, suggestion

# No colon, so that a key's name cannot pass for a command's "cli:USER" in a record.
_NAME = re.compile(r"\w([\w .@-]{0,98}\w)?")


@dataclass(frozen=True)
class Key:
    """An API key as it is listed, without its secret."""

    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None
    owner: str | None


def create_key(
    ctx: Context, name: str, role: Role, caller: Caller, replaces: str | None = None, owner: str | None = None
) -> str:
    """Make a key, and return its secret. Only its hash is stored, so it can never be shown again.

    `replaces` is the name or ID of a key whose decisions the new one is to share. That key is not revoked.
    `owner` is the provider's subject for the person who will hold it.
    """
    if not _NAME.fullmatch(name) or name == ANONYMOUS.name:
        raise Invalid(
            "invalid_name",
            "A key's name is up to 100 letters and digits, with spaces or . @ - _ between them, and not 'anonymous'.",
            "name",
        )
    key_id = new_id()
    secret = f"wt_{secrets.token_hex(32)}"
    try:
        with ctx.db.write() as connection:
            row = {"id": key_id, "name": name, "role": role, "sha256": digest(secret), "created_at": now()}
            details = {"key_id": key_id, "role": role}
            if owner is not None:
                row["owner"] = details["owner"] = owner
            if replaces is not None:
                old = _find_key(connection, replaces)
                row["first_key_id"] = old.first_key_id or old.id
                details["replaces"] = old.name
            connection.execute(insert(api_keys).values(row))
            record_event(connection, caller, "key_created", name, details)
    except IntegrityError:
        detail = f"A key named {name!r} was made before. Records name their key, so choose a new name."
        raise Conflict("name_taken", detail, "name") from None
    return secret


def keys_in_line_with(key_id: str) -> Select[Any]:
    """The query for the IDs of a key, and of all that it replaces or that replace it, directly or not."""
    own = api_keys.alias("own")
    first = select(func.coalesce(own.c.first_key_id, own.c.id)).where(own.c.id == key_id).scalar_subquery()
    return select(api_keys.c.id).where(func.coalesce(api_keys.c.first_key_id, api_keys.c.id) == first)


def is_same_person(connection: Connection, caller: Caller, ids: Iterable[str]) -> bool:
    """Whether the caller is any of some keys or people. Keys that replace each other are one, and are their owner."""

    def identities(id: str) -> set[str]:
        line = connection.execute(select(api_keys).where(api_keys.c.id.in_(keys_in_line_with(id)))).all()
        return {id, *(key.id for key in line), *(PERSON + key.owner for key in line if key.owner)}

    own = identities(caller.key_id)
    return any(own & identities(id) for id in ids)


def doubt_about_owner(ctx: Context, owner: str) -> str | None:
    """A warning if nobody with this subject has signed in. It gives the subject of anyone who has such an account."""
    query = select(events.c.subject, events.c.created_by).where(events.c.action == "signed_in").distinct()
    with ctx.db.read() as connection:
        people = connection.execute(query.order_by(events.c.subject)).all()
    if any(subject == owner for subject, _ in people):
        return None
    sentences = [
        f"nobody with the subject {owner!r} has signed in. If it is wrong, the holder can approve their own work."
    ]
    for subject, name in people:
        # A person is recorded as "Full name (account)", or as "account (signed in)".
        if owner.casefold() in name.casefold().removesuffix(")").split(" ("):
            sentences.append(f"The subject of {name} is {subject!r}.")
    return " ".join([*sentences, "To correct it, revoke this key and make another."])


def list_keys(ctx: Context) -> list[Key]:
    """Every key that was ever made, oldest first."""
    with ctx.db.read() as connection:
        rows = connection.execute(select(api_keys).order_by(api_keys.c.id))
        return [Key(row.id, row.name, row.role, row.created_at, row.revoked_at, row.owner) for row in rows]


def revoke_key(ctx: Context, name_or_id: str, caller: Caller) -> None:
    """Revoke a key, unless that has been done."""
    with ctx.db.write() as connection:
        key = _find_key(connection, name_or_id)
        if key.revoked_at is None:
            connection.execute(update(api_keys).where(api_keys.c.id == key.id).values(revoked_at=now()))
            record_event(connection, caller, "key_revoked", key.name, {"key_id": key.id, "role": key.role})


def _find_key(connection: Connection, name_or_id: str) -> Row[Any]:
    """A key's row, locked until the write ends."""
    named = or_(api_keys.c.name == name_or_id, api_keys.c.id == name_or_id)
    key = connection.execute(select(api_keys).where(named).with_for_update()).first()
    if key is None:
        names = connection.scalars(select(api_keys.c.name))
        raise NotFound("unknown_key", f"No key has that name or ID. {suggestion(name_or_id, names)}")
    return key
