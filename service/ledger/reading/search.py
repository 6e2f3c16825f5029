"""Searching the log, for a page of decisions or a stream of them all."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, Select, select, text

from whytree.service.answers.workload import LIGHT_WORK, workload_of
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, Problem
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.paging import Page, page_of
from whytree.service.ledger.reading.ownership import open_to
from whytree.service.ledger.reading.recorded import (
    StoredDecision,
    listed,
)
from whytree.service.ledger.schemas import DecisionFilter, DecisionQuery, RecordedDecision
from whytree.service.ledger.storage import clock
from whytree.service.ledger.storage.entries import histories
from whytree.service.ledger.storage.integrity import MALFORMED
from whytree.service.ledger.storage.reads import DecisionRow, all_rows, careful_read
from whytree.service.ledger.tables import decisions, entries
from whytree.service.registry.cache import load_version
from whytree.service.registry.lookup import versions_named

_Query = TypeVar("_Query", bound=Select[*tuple[Any, ...]])
_ROWS_A_READ = 2000
_LIGHT_PAGE = 50
_CHARACTERS_A_MICROSECOND = 20


def within_period(query: _Query, start: datetime | None, end: datetime | None) -> _Query:
    """A query of decisions, kept to those from `start` until before `end` that have not been erased."""
    if start is not None:
        query = query.where(decisions.c.id >= clock.id_prefix(clock.microseconds_at(start)))
    if end is not None:
        query = query.where(decisions.c.id < clock.id_prefix(clock.microseconds_at(end)))
    return query.where(decisions.c.erased_by.is_(None))


def search(ctx: Context, wanted: DecisionFilter) -> Select[*tuple[Any, ...]]:
    """The query for the decisions that a filter matches."""
    query = within_period(select(decisions), wanted.start, wanted.end)
    if wanted.applicant_id is not None:
        query = query.where(decisions.c.applicant_id == wanted.applicant_id)
    if wanted.reference is not None:
        query = query.where(decisions.c.reference == wanted.reference)
    if wanted.model is not None:
        name, number = versions_named(ctx, wanted.model)
        # Hide the model's index where there is a better one: SQLite might choose it, and read the whole log.
        narrow = wanted.applicant_id or wanted.reference or wanted.action == "refer" or wanted.reviewed
        query = query.where((decisions.c.model.concat("") if narrow else decisions.c.model) == name)
        if number is not None:
            query = query.where(decisions.c.version == number)
    return query.where(*_by_action(wanted))


def _by_action(wanted: DecisionFilter) -> Iterator[Any]:
    # SQLite uses a partial index only if the query spells out the index's own condition.
    if wanted.is_queue:
        yield text("awaits_review")
        return
    if wanted.action == "refer":
        yield decisions.c.awaits_review.is_not(None)
    elif wanted.action is not None:
        # Within a JSON string a quote is escaped, so no applicant's text can match this.
        favorable = "true" if wanted.action == "approve" else "false"
        yield decisions.c.awaits_review.is_(None) & decisions.c.result.like(f'%"favorable":{favorable}%')
    reviews = select(entries.c.decision_id).where(text("kind = 'review'"))
    if wanted.reviewed:
        yield decisions.c.id.in_(reviews)
    elif wanted.reviewed is not None:
        yield ~reviews.where(entries.c.decision_id == decisions.c.id).exists()


def _with_histories(connection: Connection, rows: Sequence[Any]) -> list[StoredDecision]:
    found = histories(connection, (row.id for row in rows))
    return [StoredDecision(row, found[row.id]) for row in rows]


def parts_matching(
    ctx: Context, query: Select[*tuple[Any, ...]], *, newest_first: bool, limit: int | None
) -> Iterator[Sequence[DecisionRow]]:
    """The rows of `query`, in short reads: a long one would stop SQLite from emptying its write-ahead log."""
    hand_over("scan")
    key = decisions.c.id
    rest = query = query.order_by(key.desc() if newest_first else key)
    left = sys.maxsize if limit is None else limit
    while left:
        with careful_read(ctx) as connection:
            rows = all_rows(connection, rest.limit(min(left, _ROWS_A_READ)), DecisionRow)
        if rows:
            yield rows
        if len(rows) < _ROWS_A_READ:
            return
        left -= len(rows)
        rest = query.where(key < rows[-1].id if newest_first else key > rows[-1].id)


def stream(
    ctx: Context, query: Select[*tuple[Any, ...]], *, newest_first: bool, limit: int | None
) -> Iterator[StoredDecision]:
    """The rows of `query` one by one, with their reviews and outcomes."""
    for rows in parts_matching(ctx, query, newest_first=newest_first, limit=limit):
        with ctx.db.read() as connection:
            stored = _with_histories(connection, rows)
        yield from stored


def list_decisions(ctx: Context, query: DecisionQuery, caller: Caller) -> Page[RecordedDecision]:
    """A page of the decisions that a query matches, as the caller may see them."""
    if caller.role == "reviewer" and not (query.action == "refer" or query.applicant_id or query.reference):
        detail = "A reviewer may list referred decisions, with action=refer, or those of one applicant_id or reference."
        raise Forbidden("forbidden", detail)
    if caller.role == "scorer" and not query.reference:
        raise Forbidden("forbidden", "A scorer may search only by reference, and finds only its own decisions.")
    if query.limit > _LIGHT_PAGE or query.action in ("approve", "decline"):  # those have no index
        hand_over("page")
    found = search(ctx, query).where(open_to(caller))
    with ctx.db.read() as connection:
        page: Page[Any] = page_of(
            connection, found, decisions.c.id, query, lambda row: row, descending=query.newest_first
        )
        stored = _with_histories(connection, page.items)
    if sum(_work_to_list(ctx, row) for row in page.items) > LIGHT_WORK:
        hand_over("page")
    return Page(items=[RecordedDecision.model_validate(listed(ctx, each, caller)) for each in stored], next=page.next)


def _work_to_list(ctx: Context, row: Row[Any]) -> int:
    """The work of listing a decision, which is made again and written out with all that was sent."""
    with suppress(Problem, *MALFORMED):
        replaying = workload_of(load_version(ctx, row.model, row.version)).decision
        return 2 * replaying + len(row.features) // _CHARACTERS_A_MICROSECOND
    return 0  # it was altered, and is listed as it is
