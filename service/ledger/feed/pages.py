"""Reading one page of the feed, in the order of the chain. Each review has a block of its own."""

from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, Row, Select, select

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, NotFound
from whytree.service.kit.http.heavy import hand_over
from whytree.service.ledger.feed.cursors import cursor_at, position_of
from whytree.service.ledger.feed.schemas import DecisionChange, DecisionChanges
from whytree.service.ledger.reading.final import final_fields
from whytree.service.ledger.reading.ownership import open_to
from whytree.service.ledger.storage.chain import sealed_count
from whytree.service.ledger.storage.entries import Entry, History
from whytree.service.ledger.storage.integrity import MALFORMED, require_unaltered
from whytree.service.ledger.tables import blocks, decisions, entries

_BLOCKS_A_READ = 20_000  # a long read would stop SQLite from emptying its write-ahead log
_LIGHT_ITEMS = 50
_ENTRY_COLUMNS = [entries.c[name].label(f"entry_{name}") for name in Entry._fields]


class FeedPage(NamedTuple):
    """An answer of the feed, and the number of the last block that it covers."""

    changes: DecisionChanges
    position: int


def reviews_between(after: int, through: int) -> Select[Any]:
    """The query for the numbers of the blocks that hold a review, past `after` and up to `through`."""
    query = select(blocks.c.number).join(entries, entries.c.block == blocks.c.id)
    # Hide both kinds from the planner, which might choose their indexes and so read every review ever made.
    is_review = (blocks.c.kind.concat("") == "entries") & (entries.c.kind.concat("") == "review")
    return query.where(blocks.c.number > after, blocks.c.number <= through, is_review)


def read_page(ctx: Context, cursor: str | None, limit: int, caller: Caller) -> FeedPage:
    """The first reviews past a cursor that are open to the caller. A page that is not full ends at the chain's head."""
    with ctx.db.read() as connection:
        position = position_of(connection, cursor)
        head = sealed_count(connection)
    rows: list[Row[Any]] = []
    while position < head and len(rows) < limit:
        through = min(position + _BLOCKS_A_READ, head)
        with ctx.db.read() as connection:
            rows += _reviews(connection, reviews_between(position, through).limit(limit - len(rows)), caller)
        position = rows[-1].number if len(rows) == limit else through
    if len(rows) > _LIGHT_ITEMS:
        hand_over("page")
    with ctx.db.read() as connection:
        following = cursor_at(connection, position)
    return FeedPage(DecisionChanges(items=[_change(ctx, row) for row in rows], next=following), position)


def _reviews(connection: Connection, query: Select[Any], caller: Caller) -> list[Row[Any]]:
    """Each review with its decision. One statement reads both, so that no erasure can come between them."""
    query = query.add_columns(*decisions.c, *_ENTRY_COLUMNS).join(decisions, decisions.c.id == entries.c.decision_id)
    return list(connection.execute(query.where(open_to(caller)).order_by(blocks.c.number)))


def _change(ctx: Context, row: Row[Any]) -> DecisionChange:
    """The item for one review. An altered record must neither pay out a loan nor block the reviews behind it."""
    entry = Entry._make(row[-len(_ENTRY_COLUMNS) :])
    fields = dict.fromkeys(DecisionChange.model_fields) | {"decision_id": row.id, "reference": row.reference}
    with suppress(Conflict, NotFound, *MALFORMED):
        version = require_unaltered(ctx, row)
        if entry.matches_its_hash:
            fields |= final_fields(version, orjson.loads(row.result), History([entry]).review)
            fields["reviewed_at"] = entry.made_at
    return DecisionChange.model_validate(fields)
