"""Idempotency keys. A key is claimed in the transaction that stores its decisions, so the database settles races."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, insert, select

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Gone, Invalid
from whytree.service.ledger.storage import clock
from whytree.service.ledger.storage.integrity import require_unaltered
from whytree.service.ledger.tables import decisions, idempotency_keys

_KEYS_A_DELETE = 5000


class Retry(NamedTuple):
    """What recognises a request when it comes again."""

    key_hash: bytes
    request: str


def retry_of(caller: Caller, key: str, request: str) -> Retry:
    """What recognises a request that this caller sends with this idempotency key."""
    return Retry(sha256(f"{caller.key_id}\0{key}".encode()).digest(), request)


def key_reused() -> Invalid:
    """The error for a key that another request has taken."""
    detail = "This Idempotency-Key was already used for another request. Send a new key with each new request."
    return Invalid("idempotency_key_reused", detail, "Idempotency-Key")


def first_attempt(ctx: Context, retry: Retry, *, erased_too: bool = False) -> Sequence[Row[Any]] | None:
    """The stored decisions of the request that took this key, or None if the key is free."""
    with ctx.db.read() as connection:
        claim = connection.execute(
            select(idempotency_keys, decisions.c.block, decisions.c.position)
            .outerjoin(decisions, decisions.c.id == idempotency_keys.c.first_decision)
            .where(idempotency_keys.c.key_hash == retry.key_hash)
        ).first()
        if claim is None:
            return None
        if claim.request != retry.request:
            raise key_reused()
        first = claim.position or 0
        rows = connection.execute(
            select(decisions)
            .where(decisions.c.block == claim.block, decisions.c.position.between(first, first + claim.size - 1))
            .order_by(decisions.c.position)
        ).all()
    if len(rows) < claim.size or (not erased_too and any(row.erased_by is not None for row in rows)):
        detail = "The first answer to this Idempotency-Key has been erased. Send a new key to get a new decision."
        raise Gone("decision_erased", detail, "Idempotency-Key")
    for row in rows:
        require_unaltered(ctx, row)
    return rows


def claim_for_job(retry: Retry, connection: Connection, job_id: str) -> None:
    """Take a key for a job, or raise IntegrityError.

    A job's ID starts with its time, so its key expires like any other.
    """
    connection.execute(insert(idempotency_keys).values(**retry._asdict(), first_decision=job_id, size=0))


def first_job(ctx: Context, retry: Retry) -> str | None:
    """The ID of the job that took this key, or None if the key is free."""
    with ctx.db.read() as connection:
        claim = connection.execute(
            select(idempotency_keys).where(idempotency_keys.c.key_hash == retry.key_hash)
        ).first()
    if claim is not None and claim.request != retry.request:
        raise key_reused()
    return None if claim is None else claim.first_decision


def forget_old_keys(ctx: Context) -> bool:
    """Delete some of the keys that are past their time. True if more remain."""
    old = select(idempotency_keys.c.key_hash).where(
        idempotency_keys.c.first_decision < clock.id_prefix(clock.days_ago(ctx.settings.idempotency_days))
    )
    with ctx.db.read() as connection:
        if connection.execute(old.limit(1)).first() is None:
            return False
    with ctx.db.write() as connection:
        some = idempotency_keys.c.key_hash.in_(old.limit(_KEYS_A_DELETE))
        return connection.execute(delete(idempotency_keys).where(some)).rowcount == _KEYS_A_DELETE
