"""Finished scorings in the database."""

from sqlalchemy import Connection, delete, insert, select

from whytree.service.datasets.storage.files import keep_file, remove_unkept
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound
from whytree.service.kit.http.paging import Page, Paging, page_of
from whytree.service.scorings.schemas import Scoring
from whytree.service.scorings.tables import scorings

FORMAT_VERSION = 1


def add_scoring(connection: Connection, scoring: Scoring, file_id: str) -> None:
    """Store a scoring whose file has been written."""
    document = scoring.model_dump(mode="json") | {"format_version": FORMAT_VERSION}
    connection.execute(insert(scorings).values(id=scoring.id, file_id=file_id, document=document))
    keep_file(connection, file_id)


def find_scoring(ctx: Context, id: str) -> tuple[Scoring, str]:
    """The scoring, and the ID of its Parquet file."""
    with ctx.db.read() as connection:
        row = connection.execute(select(scorings).where(scorings.c.id == id)).first()
    if row is None:
        raise _not_found(id)
    return Scoring(**row.document), row.file_id


def list_scorings(ctx: Context, paging: Paging) -> Page[Scoring]:
    """A page of the scorings, newest first."""
    with ctx.db.read() as connection:
        return page_of(connection, select(scorings), scorings.c.id, paging, lambda row: Scoring(**row.document))


def delete_scoring(ctx: Context, id: str, caller: Caller) -> None:
    """Delete a scoring and its file."""
    with ctx.db.write() as connection:
        file_id = connection.scalar(delete(scorings).where(scorings.c.id == id).returning(scorings.c.file_id))
        if file_id is None:
            raise _not_found(id)
        keep_file(connection, file_id, kept=False)
        record_event(connection, caller, "scoring_deleted", id, {})
    remove_unkept(ctx, file_id)


def _not_found(id: str) -> NotFound:
    return NotFound("unknown_scoring", f"There is no scoring {id!r}. One exists once its job has succeeded.")
