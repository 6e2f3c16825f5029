"""Documents about one version that are written once and never change: audits, evaluations and searches."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import JSON, Column, Connection, Index, Integer, LargeBinary, String, Table, insert, select

from whytree.service.kit.context import Context
from whytree.service.kit.database.database import metadata
from whytree.service.kit.errors import NotFound
from whytree.service.kit.http.heavy import LIGHT_BYTES, hand_over
from whytree.service.kit.http.paging import Page, Paging, page_of
from whytree.service.kit.http.schemas import Text
from whytree.service.registry.lookup import versions_named


class ArchivedDocument(BaseModel):
    """What every archived document has. It is a stored format: a new field needs a default that suits old documents."""

    id: str = Field(description="The same as the ID of the job that made it.")
    format_version: Literal[1] = 1
    model: str
    version: int
    created_at: datetime
    created_by: str


class ArchiveQuery(Paging):
    """The query of a list of audits, evaluations or searches."""

    model: Text | None = Field(None, description="Only those of this model, or with `loans@3` of this version.")


Summary = TypeVar("Summary", bound=ArchivedDocument)
Document = TypeVar("Document", bound=ArchivedDocument)


def archive_table(name: str) -> Table:
    """The table of one kind of document."""
    return Table(
        name,
        metadata,
        Column("id", String, primary_key=True),
        Column("model", String, nullable=False),
        Column("version", Integer, nullable=False),
        Column("summary", JSON, nullable=False),  # what lists show, so that they read no document
        Column("document", LargeBinary, nullable=False),
        Index(None, "model", "id"),
    )


@dataclass(frozen=True)
class Archive(Generic[Summary, Document]):
    """The stored documents of one kind, such as audits."""

    noun: str
    table: Table
    summary: type[Summary]
    document: type[Document]  # has every field of `summary`

    def add(self, connection: Connection, document: Document) -> None:
        """Store a document. If a job that ran twice stores it again, the first is kept."""
        if connection.scalar(select(self.table.c.id).where(self.table.c.id == document.id)) is None:
            row = {
                "summary": document.model_dump(mode="json", by_alias=True, include=set(self.summary.model_fields)),
                "document": document.model_dump_json(by_alias=True).encode(),
            }
            connection.execute(insert(self.table), document.model_dump(include={"id", "model", "version"}) | row)

    def get(self, ctx: Context, id: str) -> Document:
        with ctx.db.read() as connection:
            stored = connection.scalar(select(self.table.c.document).where(self.table.c.id == id))
        if stored is None:
            detail = f"There is no {self.noun} {id[:80]!r}. If its job has not ended, wait for that."
            raise NotFound(f"unknown_{self.noun}", detail)
        if len(stored) > LIGHT_BYTES:
            hand_over("page")
        return self.document.model_validate_json(stored)

    def page(self, ctx: Context, wanted: ArchiveQuery) -> Page[Summary]:
        """A page of summaries, newest first."""
        columns = self.table.c
        query = select(columns.id, columns.summary)
        if wanted.model is not None:
            name, number = versions_named(ctx, wanted.model)
            query = query.where(columns.model == name)
            if number is not None:
                query = query.where(columns.version == number)
        with ctx.db.read() as connection:
            return page_of(connection, query, columns.id, wanted, lambda row: self.summary.model_validate(row.summary))
