"""The console's sessions. Signing in trades a key, or the provider's word, for a random token in a cookie."""

import secrets
from datetime import timedelta

from sqlalchemy import delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from whytree.service.kit.access.callers import Caller, Keyring, authenticate, caller_of_key, digest, needs_credentials
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.web.console.sign_on.attempts import ATTEMPT_LIFETIME, SignOnAttempt, stale_attempt
from whytree.service.web.console.sign_on.people import Person
from whytree.service.web.console.tables import console_sessions, person_sessions

COOKIE = "whytree_session"
KEY_LIFETIME = timedelta(hours=12)
PERSON_LIFETIME = timedelta(hours=1)
"""The provider is asked only at sign-in, so this is how long someone whom it has removed can keep their access."""


def open_session(ctx: Context, key: str) -> str | None:
    """Start a session, and give the token for its cookie, or None on a server that has no keys. Raises Unauthorized."""
    ctx.part(Keyring).refresh()  # the key may be seconds old
    caller = authenticate(ctx, key)
    if not caller.key_id:
        return None
    token = secrets.token_urlsafe(32)
    with ctx.db.write() as connection:
        connection.execute(delete(console_sessions).where(console_sessions.c.expires_at <= now()))
        row = {"sha256": digest(token), "key_id": caller.key_id, "expires_at": now() + KEY_LIFETIME}
        connection.execute(insert(console_sessions).values(row))
    return token


def open_person_session(ctx: Context, person: Person, attempt: SignOnAttempt) -> str:
    """Start a person's session, and give its token. Refuses someone with no role, and an attempt's second use."""
    caller = person.as_caller(ctx.settings)
    if caller is None:
        raise person.without_role(ctx.settings)
    token = secrets.token_urlsafe(32)
    row = {
        "sha256": digest(token),
        "state": attempt.state,
        "issuer": ctx.settings.oidc_issuer,
        "subject": person.subject,
        "name": person.name,
        "groups": person.groups,
        "expires_at": now() + PERSON_LIFETIME,
    }
    try:
        with ctx.db.write() as connection:
            # A session that has ended keeps its row for as long as its attempt could be sent again.
            connection.execute(delete(person_sessions).where(person_sessions.c.expires_at <= now() - ATTEMPT_LIFETIME))
            connection.execute(insert(person_sessions).values(row))
            record_event(connection, caller, "signed_in", person.subject, {"roles": caller.roles})
    except IntegrityError:
        raise stale_attempt() from None
    return token


def session_caller(ctx: Context, token: str | None) -> Caller:
    """The caller whose session this is.

    Raises Unauthorized if the server is closed, and the session is unknown or over, its key was revoked, or its
    person no longer has a role.
    """
    if token and ctx.settings.oidc_issuer and (person := _person_caller(ctx, token)):
        return person
    key_id = None
    if token and needs_credentials(ctx):
        sessions = console_sessions.c
        with ctx.db.read() as connection:
            key_id = connection.scalar(
                select(sessions.key_id).where(sessions.sha256 == digest(token), sessions.expires_at > now())
            )
    return caller_of_key(ctx, key_id or "")


def _person_caller(ctx: Context, token: str) -> Caller | None:
    """The person whose session this is, if the present provider vouched for them and their groups still give a role."""
    sessions = person_sessions.c
    query = select(person_sessions).where(
        sessions.sha256 == digest(token), sessions.expires_at > now(), sessions.issuer == ctx.settings.oidc_issuer
    )
    with ctx.db.read() as connection:
        row = connection.execute(query).first()
    return None if row is None else Person(row.subject, row.name, row.groups).as_caller(ctx.settings)


def close_session(ctx: Context, token: str) -> None:
    """End the session, if there is one with this token."""
    with ctx.db.write() as connection:
        connection.execute(delete(console_sessions).where(console_sessions.c.sha256 == digest(token)))
        # With no groups it has no role, even on a server whose clock is behind.
        ended = update(person_sessions).values(expires_at=now(), groups=[])
        connection.execute(ended.where(person_sessions.c.sha256 == digest(token)))
