"""Blocks, and the chain that seals them.

A block is stored in the same transaction as its decisions, and commits to them. Writers therefore share no lock.
Within about a second some process seals it: gives it the next number, and a hash that covers the block before.
"""

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import orjson
from sqlalchemy import Connection, Select, bindparam, func, insert, select, text, update

from whytree.service.kit.context import Context
from whytree.service.ledger.schemas import Head
from whytree.service.ledger.storage import clock, hashing
from whytree.service.ledger.tables import blocks

NoteKind: TypeAlias = Literal["entries", "erasure", "retention", "control"]
"""The blocks that hold no decisions, and say what they have to say in their note."""

_SEALING_LOCK = 0x77687974_00000005
_BLOCKS_A_SEAL = 1000
_SEAL_ATTEMPTS = 50
_SECONDS_BETWEEN_ATTEMPTS = 0.02
_UNSEALED = select(blocks).where(blocks.c.number.is_(None)).order_by(blocks.c.id)


class Block(NamedTuple):
    """A block as it is written, before it has an ID or a place in the chain."""

    format_version: int
    kind: str
    written_at: str
    size: int
    digest: bytes
    note: str


def new_block(kind: str, hashes: Sequence[bytes] = (), note: str = "") -> Block:
    """A block that commits to the decisions with these `hashes`, or to a `note`."""
    written_at = clock.time_text(clock.microseconds())
    return Block(hashing.FORMAT_VERSION, kind, written_at, len(hashes), hashing.block_digest(hashes), note)


def add_block(connection: Connection, kind: NoteKind, note: object) -> int:
    """Write a block that holds a note, and return its ID."""
    block = new_block(kind, note=orjson.dumps(note).decode())
    return connection.execute(insert(blocks).returning(blocks.c.id), block._asdict()).scalar_one()


def notes_of_kind(kind: NoteKind) -> Select[Any]:
    """The query for the blocks of one kind."""
    # SQLite uses a partial index only if the query spells out the index's own condition.
    return select(blocks).where(text("kind <> 'decisions'"), blocks.c.kind == kind)


def take_chain(ctx: Context, connection: Connection) -> bool:
    """Try to become, until this write ends, the one process that may extend the chain."""
    return ctx.db.is_sqlite or bool(connection.scalar(select(func.pg_try_advisory_xact_lock(_SEALING_LOCK))))


def seal(ctx: Context) -> None:
    """Chain every block that is waiting, unless another process is doing so."""
    with ctx.db.read() as connection:
        more = connection.execute(_UNSEALED.limit(1)).first() is not None
    while more:
        with ctx.db.write() as connection:
            more = take_chain(ctx, connection) and _seal_some(connection) == _BLOCKS_A_SEAL


def seal_through(ctx: Context, block_id: int) -> None:
    """Chain a block that has been committed. If another process is sealing, wait for it, but only about a second."""
    for _ in range(_SEAL_ATTEMPTS):
        seal(ctx)
        with ctx.db.read() as connection:
            if connection.scalar(select(blocks.c.number).where(blocks.c.id == block_id)) is not None:
                return
        time.sleep(_SECONDS_BETWEEN_ATTEMPTS)


def sealed_count(connection: Connection) -> int:
    """The number of the chain's last block, or 0 if it has none."""
    return _head(connection).blocks


def _seal_some(connection: Connection) -> int:
    head = _head(connection)
    previous = bytes.fromhex(head.head)
    sealed_at = clock.time_text(clock.microseconds())
    seals = []
    for number, block in enumerate(connection.execute(_UNSEALED.limit(_BLOCKS_A_SEAL)).all(), head.blocks + 1):
        previous = hashing.block_hash(block, previous, number, sealed_at)
        seals.append({"block": block.id, "number": number, "sealed_at": sealed_at, "hash": previous})
    if seals:
        connection.execute(update(blocks).where(blocks.c.id == bindparam("block")), seals)
    return len(seals)


def _head(connection: Connection) -> Head:
    sealed = select(blocks.c.number, blocks.c.hash, blocks.c.sealed_at).where(blocks.c.number.is_not(None))
    last = connection.execute(sealed.order_by(blocks.c.number.desc()).limit(1)).first()
    if last is None:
        return Head(head=hashing.GENESIS.hex(), blocks=0, sealed_at=None)
    return Head(head=last.hash.hex(), blocks=last.number, sealed_at=last.sealed_at)


def read_head(ctx: Context) -> Head:
    """The end of the chain, after sealing what waits, so that it covers the decisions answered so far."""
    seal(ctx)
    with ctx.db.read() as connection:
        return _head(connection)
