"""Who changed keys, erased an applicant or deleted something. An event never holds an applicant's data."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import JSON, Column, Connection, Integer, String, Table, insert, select

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import Moment, Serial, metadata, now
from whytree.service.kit.http.paging import Page, Paging, page_of
from whytree.service.kit.http.schemas import Text

events = Table(
    "events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("format_version", Integer, nullable=False, default=1),
    Column("created_at", Moment, nullable=False),
    Column("key_id", String, nullable=False),
    Column("created_by", String, nullable=False),
    Column("action", String, nullable=False),
    Column("subject", String, nullable=False),
    Column("detail", JSON, nullable=False),
)


class Event(BaseModel):
    id: int
    created_at: datetime
    created_by: str = Field(
        description="The name of the key or the person, or `cli:USER` for a command.", examples=["cli:root"]
    )
    action: str = Field(
        description="One of `key_created`, `key_revoked`, `signed_in`, `retention_set`, `control_set`, "
        "`applicant_erased`, `decisions_expired`, `dataset_created`, `dataset_deleted`, `version_imported`, "
        "`version_revised`, `version_edited`, `scoring_deleted` and `job_cancelled`.",
        examples=["key_created"],
    )
    subject: str = Field(description="What was acted on.", examples=["loan-backend"])
    detail: dict[str, Any] = Field(examples=[{"role": "scorer"}])


class EventQuery(Paging):
    action: Text | None = Field(None, description="Only events with this action.")


def record_event(connection: Connection, caller: Caller, action: str, subject: str, detail: dict[str, Any]) -> None:
    """Record a change in the transaction that makes it."""
    who = {"key_id": caller.key_id, "created_by": caller.name}
    connection.execute(insert(events).values(created_at=now(), action=action, subject=subject, detail=detail, **who))


def list_events(ctx: Context, query: EventQuery) -> Page[Event]:
    """One page of events, newest first."""
    matching = select(events) if query.action is None else select(events).where(events.c.action == query.action)
    with ctx.db.read() as connection:
        return page_of(connection, matching, events.c.id, query, lambda row: Event(**row._asdict()))
