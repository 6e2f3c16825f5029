"""Erasing one applicant from the log, in a way that the log still proves everything else."""

from sqlalchemy import Connection, bindparam, delete, select, update

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.ledger.chain import add_block, seal
from whytree.service.ledger.integrity import content_hash_of
from whytree.service.ledger.tables import decisions, outcomes

_DECISIONS_A_BLOCK = 1000
_CHECKPOINT_MILLISECONDS = 250


def erase_from_log(ctx: Context, applicant_id: str, caller: Caller) -> tuple[int, int]:
    """Returns how many decisions were emptied, and how many outcomes were deleted with them."""
    erased = removed = 0
    more = True
    while more:
        with ctx.db.write() as connection:
            some, their_outcomes = _erase_some(connection, applicant_id, caller)
        erased, removed, more = erased + some, removed + their_outcomes, some == _DECISIONS_A_BLOCK
    if erased:
        seal(ctx)
    return erased, removed


def _erase_some(connection: Connection, applicant_id: str, caller: Caller) -> tuple[int, int]:
    theirs = select(decisions).where(decisions.c.applicant_id == applicant_id).order_by(decisions.c.id)
    rows = connection.execute(theirs.limit(_DECISIONS_A_BLOCK).with_for_update()).all()
    if not rows:
        return 0, 0
    ids = [row.id for row in rows]
    block = add_block(connection, "erasure", note={"caller": caller.name, "key_id": caller.key_id, "decisions": ids})
    emptied = update(decisions).values(salt=None, applicant_id=None, features=None, result=None, erased_by=block)
    # The hash left behind is of the content as found, so a record that had been edited goes on failing its check.
    connection.execute(
        emptied.where(decisions.c.id == bindparam("decision")),
        [{"decision": row.id, "content_hash": content_hash_of(row)} for row in rows],
    )
    removed = connection.execute(delete(outcomes).where(outcomes.c.decision_id.in_(ids))).rowcount
    record_event(connection, caller, "applicant_erased", f"block {block}", {"decisions": len(ids), "outcomes": removed})
    return len(ids), removed


def empty_write_ahead_log(ctx: Context) -> None:
    """Old copies of the erased pages lie there. Decisions wait meanwhile, so a long reader is not waited for."""
    if not ctx.db.is_sqlite:
        return
    with ctx.db.read() as connection:
        usual = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_MILLISECONDS}")
        try:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {usual}")
