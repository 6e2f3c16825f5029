"""Who is calling, and whether their role allows it."""

import hashlib
import threading
import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from sqlalchemy import select

from whytree.service.kit.access.tables import api_keys
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, Unauthorized, Unavailable
from whytree.service.kit.roles import ROLES, Role

PERSON = "person:"
"""How the ID of someone who has signed in begins. The provider's subject follows."""
_READ_AS_AUDITORS: tuple[Role, ...] = ("modeller", "approver")

REFRESH_SECONDS = 0.5
TRUSTED_SECONDS = 15
"""How long keys are honoured after they were last read. Past this, a revocation may have gone unseen."""


@dataclass(frozen=True)
class Caller:
    """Who is asking: a key, or a person who has signed in."""

    key_id: str  # a person's begins with PERSON; empty on a server that has no keys
    name: str
    role: Role  # of a person with several, the one that sees most
    other_roles: frozenset[Role] = frozenset()

    @property
    def is_person(self) -> bool:
        return self.key_id.startswith(PERSON)

    @property
    def roles(self) -> list[Role]:
        """All the caller's roles, from the one that sees most."""
        return [self.role, *sorted(self.other_roles, key=ROLES.index)]

    def may(self, *roles: Role) -> bool:
        """Whether the caller may do what any of these roles may. An admin may do everything."""
        return self.role in ("admin", *roles) or not {self.role, *self.other_roles}.isdisjoint(
            _including_readers(roles)
        )


def _including_readers(roles: tuple[Role, ...]) -> tuple[Role, ...]:
    """Some roles, and with an auditor's those that read as an auditor does."""
    return tuple(dict.fromkeys([*roles, *_READ_AS_AUDITORS])) if "auditor" in roles else roles


ANONYMOUS = Caller("", "anonymous", "admin")


def digest(secret: str) -> str:
    """The stored hash of a key. A key is 256 random bits, so a fast hash with no salt protects it well enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keyring:
    """The keys in force, in memory, so that checking one reads no database."""

    def __init__(self, ctx: Context) -> None:
        self._db = ctx.db
        self._lock = threading.Lock()
        self._by_digest: dict[str, Caller] = {}
        self._by_id: dict[str, Caller] = {}
        self._has_keys = False
        # Whether a key was ever made or sign-on is set up, so that every request must say who sends it.
        self.closed = bool(ctx.settings.oidc_issuer)
        self.refresh()

    def refresh(self) -> None:
        """Read the keys from the database again."""
        with self._lock:  # an earlier reading must not replace a later one
            with self._db.read() as connection:
                rows = connection.execute(select(api_keys)).all()
            live = {row.sha256: Caller(row.id, row.name, row.role) for row in rows if row.revoked_at is None}
            self._by_digest = live
            self._by_id = {caller.key_id: caller for caller in live.values()}
            self._has_keys = bool(rows)
            self.closed = self.closed or self._has_keys
            self.read_at = time.monotonic()

    def by_secret(self, secret: str | None) -> Caller:
        """The caller who holds this key, or a refusal. With no keys on the server, anyone is `ANONYMOUS`."""
        return self._admit(self._by_digest.get(digest(secret)) if secret else None, bool(secret))

    def by_id(self, key_id: str) -> Caller:
        """As `by_secret`, for a key's ID."""
        return self._admit(self._by_id.get(key_id), bool(key_id))

    def _admit(self, caller: Caller | None, offered: bool) -> Caller:
        if time.monotonic() - self.read_at > TRUSTED_SECONDS:
            raise Unavailable("storage_unavailable", "Keys cannot be checked while the database is away. Try again.")
        if caller is not None:
            return caller
        if not self.closed:
            return ANONYMOUS
        if not self._has_keys:
            raise Unauthorized(
                "invalid_key" if offered else "key_required",
                "This server has single sign-on, which opens only the console, and it has no keys yet. Make one with "
                "`whytree keys create --name NAME --role ROLE`, and send the header `Authorization: Bearer KEY`.",
            )
        if offered:
            raise Unauthorized("invalid_key", "The key is unknown or was revoked. Ask an administrator for a new one.")
        raise Unauthorized("key_required", "This server needs a key. Send the header `Authorization: Bearer KEY`.")


def needs_credentials(ctx: Context) -> bool:
    """Whether a key was ever made, revoked or not, or single sign-on is set up."""
    return ctx.part(Keyring).closed


def authenticate(ctx: Context, secret: str | None) -> Caller:
    """The caller who holds this key, or a refusal."""
    return ctx.part(Keyring).by_secret(secret)


def caller_of_key(ctx: Context, key_id: str) -> Caller:
    """The caller with a key that is still in force. An ID is no secret, so this is not proof of who is calling."""
    return ctx.part(Keyring).by_id(key_id)


def require(caller: Caller, *roles: Role) -> Caller:
    """Admit admins and `roles`."""
    if not caller.may(*roles):
        needed = " or ".join(("admin", *_including_readers(roles)))
        whose = "your" if caller.is_person else "the key's"
        held = f"roles are {' and '.join(caller.roles)}" if caller.other_roles else f"role is {caller.role}"
        raise Forbidden("forbidden", f"This needs the role {needed}, and {whose} {held}.")
    return caller


class Allow:
    """A dependency that opens a route to `roles`, beside admins. The gateway finds it, and checks the key."""

    def __init__(self, *roles: Role) -> None:
        self.roles = _including_readers(roles)

    async def __call__(self, request: Request) -> Caller:
        caller = request.scope.get("caller") or authenticate(request.app.state.context, None)
        return require(caller, *self.roles)


Admin = Annotated[Caller, Depends(Allow())]
Modeller = Annotated[Caller, Depends(Allow("modeller"))]
Approver = Annotated[Caller, Depends(Allow("approver"))]
Scorer = Annotated[Caller, Depends(Allow("scorer"))]
Auditor = Annotated[Caller, Depends(Allow("auditor"))]
Reviewer = Annotated[Caller, Depends(Allow("reviewer"))]
ScorerOrAuditor = Annotated[Caller, Depends(Allow("scorer", "auditor"))]
