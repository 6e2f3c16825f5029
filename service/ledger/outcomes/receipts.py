"""The lasting record of each file of outcomes, which is also its turn to be stored.

A large file is stored in many short transactions, so that decisions never wait long behind it. Two files would then
interleave, so only the one whose record has the turn may store anything. A file that falls silent loses its turn.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import JSON, Connection, Row, insert, literal, select, update

from whytree.service.datasets.tables import datasets
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import dialect_insert, new_id, now
from whytree.service.kit.errors import NotFound, Unavailable
from whytree.service.kit.http.paging import Page, page_of
from whytree.service.ledger.outcomes.schemas import OutcomeFile, OutcomeFileQuery, OutcomeFileSummary
from whytree.service.ledger.tables import outcome_files, unmatched_outcomes

_FORMAT_VERSION = 1
_SECONDS_BETWEEN_TRIES = 0.2


@contextmanager
def taking_turn(ctx: Context, file: OutcomeFile) -> Iterator[None]:
    """Wait until no other file is being stored, then give `file` its ID and begin its record."""
    while not _take_turn(ctx, file):
        time.sleep(_SECONDS_BETWEEN_TRIES)
    try:
        yield
    finally:
        with ctx.db.write() as connection:
            connection.execute(update(outcome_files).where(outcome_files.c.id == file.id).values(has_turn=None))


def _take_turn(ctx: Context, file: OutcomeFile) -> bool:
    file.id = new_id()
    file.created_at = now()
    silent = outcome_files.c.has_turn & (outcome_files.c.touched_at < _silent_before(ctx))
    with ctx.db.write() as connection:
        connection.execute(update(outcome_files).where(silent).values(has_turn=None))
        begin = dialect_insert(connection)(outcome_files).values(
            id=file.id,
            dataset_id=file.dataset,
            dataset_sha256=file.dataset_sha256,
            key_column=file.key_column,
            has_turn=True,
            touched_at=now(),
            document=_document(file),
        )
        if connection.scalar(begin.on_conflict_do_nothing().returning(outcome_files.c.id)) is None:
            return False
        _keep_unmatched(connection, file)
    return True


def _keep_unmatched(connection: Connection, file: OutcomeFile) -> None:
    """Store the rows that were left out, unless the data set was deleted after it was read."""
    rows = literal([row.model_dump() for row in file.unmatched], JSON)
    kept = select(literal(file.id), datasets.c.id, rows).where(datasets.c.id == file.dataset)
    connection.execute(insert(unmatched_outcomes).from_select(["file_id", "dataset_id", "rows"], kept))


def save_progress(connection: Connection, file: OutcomeFile) -> None:
    """Update the record in the transaction that stores a part of the file. It fails if the turn has been lost."""
    own_turn = (outcome_files.c.id == file.id) & outcome_files.c.has_turn
    saving = update(outcome_files).where(own_turn).values(touched_at=now(), document=_document(file))
    if not connection.execute(saving).rowcount:
        detail = "Storing this file stalled partway, and another file of outcomes went ahead. Send the request again."
        raise Unavailable("outcomes_cut_short", detail)


def list_outcome_files(ctx: Context, query: OutcomeFileQuery) -> Page[OutcomeFileSummary]:
    """A page of the files' records, newest first."""
    found = select(outcome_files)
    if query.dataset is not None:
        found = found.where(outcome_files.c.dataset_id == query.dataset)
    with ctx.db.read() as connection:
        return page_of(connection, found, outcome_files.c.id, query, lambda row: _summary(ctx, row))


def get_outcome_file(ctx: Context, id: str) -> OutcomeFile:
    """One file's record, with the rows that it left out."""
    query = select(outcome_files, unmatched_outcomes.c.rows).outerjoin(unmatched_outcomes)
    with ctx.db.read() as connection:
        row = connection.execute(query.where(outcome_files.c.id == id)).first()
    if row is None:
        raise NotFound("unknown_outcome_file", f"There is no file of outcomes {id!r}. GET /outcomes/files lists them.")
    return OutcomeFile(**dict(_summary(ctx, row)), unmatched=row.rows or [])


def last_sent(ctx: Context, sha256: str) -> datetime | None:
    """When a file with these very bytes was last sent, under whatever name."""
    same = select(outcome_files).where(outcome_files.c.dataset_sha256 == sha256)
    with ctx.db.read() as connection:
        row = connection.execute(same.order_by(outcome_files.c.id.desc()).limit(1)).first()
    return None if row is None else _summary(ctx, row).created_at


def key_columns(ctx: Context) -> set[str]:
    """The names of the columns by which any file of outcomes was matched to decisions."""
    with ctx.db.read() as connection:
        return set(connection.scalars(select(outcome_files.c.key_column).distinct()))


def _document(file: OutcomeFile) -> dict[str, Any]:
    return file.model_dump(mode="json", exclude={"unmatched"}) | {"format_version": _FORMAT_VERSION}


def _summary(ctx: Context, row: Row[Any]) -> OutcomeFileSummary:
    file = OutcomeFileSummary(**row.document)
    if file.status == "storing" and (not row.has_turn or row.touched_at < _silent_before(ctx)):
        file.status = "cut_short"
    return file


def _silent_before(ctx: Context) -> datetime:
    return now() - timedelta(seconds=ctx.settings.worker_timeout_seconds)
