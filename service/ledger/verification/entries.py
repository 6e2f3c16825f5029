"""Checking reviews and outcomes against the blocks that list them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import Connection, Row, select

from whytree.service.kit.context import Context
from whytree.service.ledger.schemas import LogProblem
from whytree.service.ledger.storage import clock
from whytree.service.ledger.storage.chain import notes_of_kind
from whytree.service.ledger.storage.entries import ENTRIES_A_BLOCK, Entry, rows_with
from whytree.service.ledger.storage.integrity import MALFORMED, block_name
from whytree.service.ledger.storage.reads import all_rows, snapshot
from whytree.service.ledger.tables import blocks, decisions, entries

_ENTRIES_A_READ = 5000


class EntryCheck:
    """The check of the next few blocks of entries past the block `after`. It needs reads that all see one moment."""

    def __init__(self, connection: Connection, after: int | None) -> None:
        self._connection = connection
        listing = notes_of_kind("entries").order_by(blocks.c.id)
        stored = select(entries)
        if after is not None:
            listing = listing.where(blocks.c.id > after)
            stored = stored.where(entries.c.block > after)
        self._listed: list[tuple[Row[Any], dict[str, str] | None]] = []
        self.last: int | None = None
        """Where the next part begins, or None if this is the last."""
        size = 0
        with connection.execute(listing.limit(_ENTRIES_A_READ)) as result:
            for block in result:
                listed = _listed_in(block)
                self._listed.append((block, listed))
                size += max(1, len(listed or ()))
                if size >= _ENTRIES_A_READ:
                    self.last = block.id
                    stored = stored.where(entries.c.block <= block.id)
                    break
        # By range, and open at the log's two ends, so that an entry which belongs to no block is read too.
        self.entries = all_rows(connection, stored, Entry)

    def problems(self, known_kept: Set[str] = frozenset()) -> Iterator[LogProblem]:
        """What is wrong. `known_kept` are decisions of these entries that are known not to be erased or gone."""
        query = select(decisions.c.id).where(decisions.c.erased_by.is_(None))
        unknown = [id for _, listed in self._listed for id in listed or () if id not in known_kept]
        kept = {id for (id,) in rows_with(self._connection, query, decisions.c.id, unknown)}.union(known_kept)
        by_block = defaultdict(list)
        for entry in self.entries:
            by_block[entry.block].append(entry)
        for block, listed in self._listed:
            if listed is None:
                yield LogProblem.of_block(
                    "block_edited", block.id, f"{block_name(block)} has no valid list of entries."
                )
            else:
                yield from self._of_block(block.id, listed, by_block.pop(block.id, []), kept)
        for strays in by_block.values():
            for entry in strays:
                yield _problem("entry_inserted", entry.block, entry.decision_id, "is in no block: it was inserted.")

    def _of_block(
        self, block: int, listed: dict[str, str], held: Sequence[Entry], kept: Set[str]
    ) -> Iterator[LogProblem]:
        for entry in held:
            if not entry.matches_its_hash or listed.get(entry.decision_id) != entry.hash.hex():
                yield _problem(
                    "entry_edited", block, entry.decision_id, "does not match its hash: it was edited or forged."
                )
            elif entry.decision_id not in kept:
                yield _problem(
                    "erasure_undone", block, entry.decision_id, "is stored, but the decision is erased or gone."
                )
        for id in sorted(kept & (listed.keys() - {entry.decision_id for entry in held})):
            yield _problem("entry_removed", block, id, "was removed.")


def entry_checks(ctx: Context, after: int | None) -> Iterator[EntryCheck]:
    """The checks of all the entries past the block `after`. Each can be used only until the next is asked for."""
    while True:
        with snapshot(ctx) as connection:
            part = EntryCheck(connection, after)
            yield part
        if (after := part.last) is None:
            return


def backdated_entries(connection: Connection, start: datetime | None, first_block: int) -> Iterator[LogProblem]:
    """Entries that claim a block from before their decision, where a check of only a period would not look."""
    since = "" if start is None else clock.id_prefix(clock.microseconds_at(start))
    query = select(entries).where(entries.c.decision_id >= since, entries.c.block <= first_block)
    for entry in connection.execute(query.limit(1)).all():
        yield _problem("entry_inserted", entry.block, entry.decision_id, "is older than it: it was inserted.")


def _listed_in(block: Row[Any]) -> dict[str, str] | None:
    """Each entry's hash, by its decision."""
    try:
        listed = {str(id): hash for id, hash in orjson.loads(block.note)}
    except MALFORMED:
        return None
    return listed if len(listed) <= ENTRIES_A_BLOCK else None


def _problem(code: str, block: Any, decision_id: Any, what: str) -> LogProblem:
    problem = LogProblem.of_block(code, block, f"A review or an outcome of decision {decision_id} {what}")
    return problem.model_copy(update={"decision_id": str(decision_id)})
