"""Deleting decisions that are past the retention period. Their blocks stay, so every earlier head still checks."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, Row, delete, func, select, update

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict
from whytree.service.ledger.storage import clock
from whytree.service.ledger.storage.chain import add_block, notes_of_kind, take_chain
from whytree.service.ledger.storage.entries import altered_blocks, histories
from whytree.service.ledger.storage.integrity import block_problems, unlisted_erasures
from whytree.service.ledger.tables import blocks, decisions, retention_period

_BLOCKS_A_STEP = 1000
_DECISIONS_A_STEP = 2000
_RETENTION = Caller("", "retention", "admin")


class RetentionNote(BaseModel):
    """The note of a retention block."""

    days: int
    before: str  # every block that it emptied was written before this time
    through: int  # the number of the last such block; the first follows the previous retention's last
    decisions: int
    damaged: list[int]  # the IDs of blocks that failed their check. Deleting them must not hide that.


def stored_period(connection: Connection, *, lock: bool = False) -> int | None:
    """The days for which decisions are kept, or None for ever."""
    query = select(retention_period.c.days)
    return connection.scalar(query.with_for_update() if lock else query)


def set_period(ctx: Context, days: int | None, caller: Caller, *, confirmed: bool = False) -> None:
    """Set how long decisions are kept.

    A shorter period must be `confirmed`, or the refusal says what it would delete.
    """
    with ctx.db.write() as connection:
        previous = stored_period(connection, lock=True)
        if confirmed or days is None or (previous is not None and days >= previous):
            connection.execute(update(retention_period).values(days=days))
            record_event(connection, caller, "retention_set", "decisions", {"days": days, "previous_days": previous})
            return
    loss = _loss_under(ctx, days)
    raise Conflict("unconfirmed", f"Nothing was changed. {loss} To go ahead, run the command again with --yes.")


def _loss_under(ctx: Context, days: int) -> str:
    cutoff = clock.days_ago(days)
    older = decisions.c.id < clock.id_prefix(cutoff)
    with ctx.db.read() as connection:
        total, lost = connection.execute(select(func.count(), func.count().filter(older)).select_from(decisions)).one()
    return (
        f"A period of {days:,} days deletes, for good, {lost:,} of the {total:,} decisions in {ctx.db.place}: those "
        f"made before {clock.time_text(cutoff)[:10]}, with their reviews and outcomes. The rest follow as "
        "they reach that age."
    )


def apply_retention(ctx: Context) -> bool:
    """Delete the oldest few expired decisions. True if there may be more to do, so that the caller must come again."""
    with ctx.db.read() as connection:
        if (days := stored_period(connection)) is None:
            return False
        before = clock.time_text(clock.days_ago(days))
        if not _expired_blocks(connection, before):
            return False
    with ctx.db.write() as connection:
        if stored_period(connection, lock=True) != days or not take_chain(ctx, connection):
            return True  # the period has just changed, or another server is sealing
        if not (expired := _expired_blocks(connection, before)):
            return False
        held = decisions.c.block.in_([block.id for block in expired])
        rows = connection.execute(select(decisions).where(held).order_by(decisions.c.block, decisions.c.position)).all()
        damaged = _damaged(connection, expired, rows)
        connection.execute(delete(decisions).where(held))
        note = RetentionNote(days=days, before=before, through=expired[-1].number, decisions=len(rows), damaged=damaged)
        block = add_block(connection, "retention", note=note.model_dump())
        record_event(connection, _RETENTION, "decisions_expired", f"block {block}", note.model_dump())
    return True


def _expired_blocks(connection: Connection, before: str) -> list[Row[Any]]:
    """The next blocks in the chain that hold decisions, up to the first that is too young."""
    query = select(blocks).where(blocks.c.number > _expired_through(connection), blocks.c.size > 0)
    expired = []
    size = 0
    for block in connection.execute(query.order_by(blocks.c.number).limit(_BLOCKS_A_STEP)).all():
        if block.written_at >= before or size >= _DECISIONS_A_STEP:
            break
        expired.append(block)
        size += block.size
    return expired


def _expired_through(connection: Connection) -> int:
    last = connection.execute(notes_of_kind("retention").order_by(blocks.c.id.desc()).limit(1)).first()
    return 0 if last is None else RetentionNote.model_validate_json(last.note).through


def _damaged(connection: Connection, expired: Sequence[Row[Any]], rows: Sequence[Row[Any]]) -> list[int]:
    by_block = defaultdict(list)
    for row in rows:
        by_block[row.block].append(row)
    damaged = {block.id for block in expired if any(block_problems(block, by_block[block.id]))}
    damaged |= altered_blocks(histories(connection, (row.id for row in rows)).values())
    return sorted(damaged | {row.block for row in unlisted_erasures(connection, rows)})


def read_retention(note: Any) -> RetentionNote | None:
    """A retention block's note, or None if it is not a valid one."""
    try:
        return RetentionNote.model_validate_json(note)
    except ValidationError:
        return None
