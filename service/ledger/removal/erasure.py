"""Erasing one applicant from the log, in a way that the log still proves everything else."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, select, update

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.ledger.storage.chain import add_block, seal
from whytree.service.ledger.storage.entries import History, altered_blocks, histories
from whytree.service.ledger.storage.integrity import ErasureNote, content_hash_of
from whytree.service.ledger.tables import decisions, entries

_DECISIONS_A_BLOCK = 1000
_CHECKPOINT_MILLISECONDS = 250
_EMPTIED = ("salt", "applicant_id", "features", "result", "reference", "awaits_review")


class HeldInLog(NamedTuple):
    """Counts of an applicant's decisions, and of those with an outcome and with a review."""

    decisions: int = 0
    outcomes: int = 0
    reviews: int = 0


def held_in_log(ctx: Context, applicant_id: str) -> HeldInLog:
    """What an erasure of this applicant would remove from the log."""
    with ctx.db.read() as connection:
        ids = connection.scalars(select(decisions.c.id).where(decisions.c.applicant_id == applicant_id)).all()
        return _counted(histories(connection, ids).values())


def keys_of(ctx: Context, applicant_id: str) -> set[str]:
    """The IDs and references of the applicant's decisions."""
    theirs = select(decisions.c.id, decisions.c.reference).where(decisions.c.applicant_id == applicant_id)
    with ctx.db.read() as connection:
        return {key for row in connection.execute(theirs) for key in row if key is not None}


def erase_from_log(ctx: Context, applicant_id: str, caller: Caller) -> HeldInLog:
    """Empty the applicant's decisions, and delete their outcomes and reviews."""
    return _erase(ctx, decisions.c.applicant_id == applicant_id, caller)


def erase_decisions(ctx: Context, decision_ids: Collection[str], caller: Caller) -> HeldInLog:
    """Empty some decisions, whoever they are about, and delete their outcomes and reviews."""
    return _erase(ctx, decisions.c.id.in_(decision_ids) & decisions.c.erased_by.is_(None), caller)


def _erase(ctx: Context, which: ColumnElement[bool], caller: Caller) -> HeldInLog:
    parts: list[HeldInLog] = []
    while not parts or parts[-1].decisions == _DECISIONS_A_BLOCK:
        with ctx.db.write() as connection:
            parts.append(_erase_some(connection, which, caller))
    if parts[0].decisions:
        seal(ctx)
    return HeldInLog(*map(sum, zip(*parts, strict=True)))


def _counted(found: Collection[History]) -> HeldInLog:
    outcomes = sum(bool(history.of_kind("outcome")) for history in found)
    reviews = sum(bool(history.of_kind("review")) for history in found)
    return HeldInLog(len(found), outcomes, reviews)


def _erase_some(connection: Connection, which: ColumnElement[bool], caller: Caller) -> HeldInLog:
    theirs = select(decisions).where(which).order_by(decisions.c.id)
    rows = connection.execute(theirs.limit(_DECISIONS_A_BLOCK).with_for_update()).all()
    if not rows:
        return HeldInLog()
    ids = [row.id for row in rows]
    added = histories(connection, ids).values()
    note = ErasureNote(caller=caller.name, key_id=caller.key_id, decisions=ids, damaged=sorted(altered_blocks(added)))
    block = add_block(connection, "erasure", note.model_dump())
    emptied = update(decisions).values(**dict.fromkeys(_EMPTIED), erased_by=block)
    # The hash left behind is of the content as found, so a record that had been edited goes on failing its check.
    connection.execute(
        emptied.where(decisions.c.id == bindparam("decision")),
        [{"decision": row.id, "content_hash": content_hash_of(row)} for row in rows],
    )
    connection.execute(delete(entries).where(entries.c.decision_id.in_(ids)))
    held = _counted(added)
    record_event(connection, caller, "applicant_erased", f"block {block}", held._asdict())
    return held


def empty_write_ahead_log(ctx: Context) -> None:
    """Empty SQLite's write-ahead log, in which old copies of the erased pages lie.

    Decisions wait meanwhile, so a long reader is not waited for.
    """
    if not ctx.db.is_sqlite:
        return
    with ctx.db.read() as connection:
        usual = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_MILLISECONDS}")
        try:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {usual}")
