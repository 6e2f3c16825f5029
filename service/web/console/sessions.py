"""The console's sessions. Signing in trades a key for a random token, so that the browser never keeps the key."""

import secrets
from datetime import timedelta

from sqlalchemy import delete, insert, select

from whytree.service.kit.access.callers import Caller, Keyring, authenticate, caller_of_key, digest, needs_credentials
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.web.console.tables import console_sessions

COOKIE = "whytree_session"
LIFETIME = timedelta(hours=12)


def open_session(ctx: Context, key: str) -> str | None:
    """Start a session, and give the token for its cookie, or None on a server that has no keys. Raises Unauthorized."""
    ctx.part(Keyring).refresh()  # the key may be seconds old
    caller = authenticate(ctx, key)
    if not caller.key_id:
        return None
    token = secrets.token_urlsafe(32)
    with ctx.db.write() as connection:
        connection.execute(delete(console_sessions).where(console_sessions.c.expires_at <= now()))
        row = {"sha256": digest(token), "key_id": caller.key_id, "expires_at": now() + LIFETIME}
        connection.execute(insert(console_sessions).values(row))
    return token


def session_caller(ctx: Context, token: str | None) -> Caller:
    """The caller whose session this is.

    Raises Unauthorized if the server has keys, and the session is unknown or over, or its key was revoked.
    """
    key_id = None
    if token and needs_credentials(ctx):
        sessions = console_sessions.c
        with ctx.db.read() as connection:
            key_id = connection.scalar(
                select(sessions.key_id).where(sessions.sha256 == digest(token), sessions.expires_at > now())
            )
    return caller_of_key(ctx, key_id or "")


def close_session(ctx: Context, token: str) -> None:
    """End the session, if there is one with this token."""
    with ctx.db.write() as connection:
        connection.execute(delete(console_sessions).where(console_sessions.c.sha256 == digest(token)))
