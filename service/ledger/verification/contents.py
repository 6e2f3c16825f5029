"""Checking what the blocks hold: their decisions, entries, erasures and retentions."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, inspect, null, select

from whytree.service.kit.context import Context
from whytree.service.kit.errors import Problem
from whytree.service.ledger.removal.retention import read_retention
from whytree.service.ledger.schemas import LogProblem, Verification
from whytree.service.ledger.storage import hashing
from whytree.service.ledger.storage.chain import notes_of_kind
from whytree.service.ledger.storage.entries import rows_with
from whytree.service.ledger.storage.integrity import (
    MALFORMED,
    block_name,
    block_problems,
    digest_problems,
    edited_rows,
    read_erasure,
    unlisted_erasures,
)
from whytree.service.ledger.storage.reads import BlockRow, DecisionRow, all_rows, snapshot
from whytree.service.ledger.tables import blocks, decisions, entries
from whytree.service.ledger.verification.entries import entry_checks
from whytree.service.ledger.verification.replay import replay_problems
from whytree.service.ledger.verification.shares import Share
from whytree.service.registry.cache import load_version
from whytree.service.registry.version import Version
from whytree.service.registry.versions import stored_digests

_BLOCKS_A_READ = 2000
_DECISIONS_A_READ = 5000
_PROBLEMS_SHOWN = 1000
_SEARCH_KEYS = ("reference", "awaits_review")


def add_problem(report: Verification, problem: LogProblem) -> None:
    """Count a problem in a report, and list it unless too many are listed already."""
    report.valid = False
    report.problem_count += 1
    if len(report.problems) < _PROBLEMS_SHOWN:
        report.problems.append(problem)


class _Expiry(NamedTuple):
    through: int
    before: str


class ContentCheck:
    """The check of each block against its decisions, and of each decision against the version that made it."""

    def __init__(self, ctx: Context, report: Verification) -> None:
        self.ctx = ctx
        self.report = report
        self.expiries: list[_Expiry] = []
        self.last_retention: int | None = None
        self.digests: dict[tuple[str, int], str] = {}
        self.altered: set[tuple[Any, Any]] = set()
        # A copy of a log of format 1 is checked as it stands: it may be read-only, and is evidence.
        self.has_entries = inspect(ctx.db.engine).has_table(entries.name)
        absent = () if self.has_entries else _SEARCH_KEYS
        self.decisions = select(*(null().label(each.name) if each.name in absent else each for each in decisions.c))

    def found(self, problem: LogProblem) -> None:
        add_problem(self.report, problem)

    def check(self, share: Share) -> None:
        self.read_digests()
        for _, rows in self.checked_parts(share):
            self.replay(rows)

    def check_entries(self) -> None:
        for part in entry_checks(self.ctx, None):
            self.report.entries += len(part.entries)
            for problem in part.problems():
                self.found(problem)

    def checked_parts(self, share: Share, *, with_queue: bool = True) -> Iterator[tuple[int, Sequence[Any]]]:
        """Check the hashes in a share of the blocks, in parts. Gives each part's last ID, and its decisions."""
        after = share.after
        finished = False
        while not finished:
            with snapshot(self.ctx) as connection:
                self.read_retentions(connection)
                some, finished = self.next_blocks(connection, after, share.last)
                rows = self.decisions_between(connection, after, share.last if finished else some[-1].id)
                self.check_erasures(connection, some, rows)
                if self.has_entries and with_queue:
                    self.check_queue(connection, rows)
            self.check_blocks(some, rows)
            after = some[-1].id if some else after
            yield after or 0, rows

    def next_blocks(
        self, connection: Connection, after: int | None, last: int | None
    ) -> tuple[Sequence[BlockRow], bool]:
        """The next few blocks, and whether they are the last."""
        query = select(blocks) if after is None else select(blocks).where(blocks.c.id > after)
        query = query if last is None else query.where(blocks.c.id <= last)
        some = []
        size = 0
        with connection.execute(query.order_by(blocks.c.id).limit(_BLOCKS_A_READ)) as result:
            for block in map(BlockRow._make, iter(result.cursor.fetchone, None)):
                some.append(block)
                if isinstance(block.size, int) and self.expiry_of(block) is None:
                    size += block.size
                if size >= _DECISIONS_A_READ:
                    return some, False
        return some, len(some) < _BLOCKS_A_READ

    def decisions_between(self, connection: Connection, after: int | None, last: int | None) -> Sequence[Any]:
        """The decisions in a range of blocks, open at the log's two ends so that one in no block is read too."""
        query = self.decisions.order_by(decisions.c.block, decisions.c.position)
        if after is not None:
            query = query.where(decisions.c.block > after)
        if last is not None:
            query = query.where(decisions.c.block <= last)
        return all_rows(connection, query, DecisionRow)

    def check_blocks(self, some: Sequence[BlockRow], rows: Sequence[Any]) -> None:
        by_block = defaultdict(list)
        for row in rows:
            by_block[row.block].append(row)
        with_edits = {row.block for row in edited_rows(rows)}  # all at once, since most blocks may hold one decision
        for block in some:
            held = by_block.pop(block.id, [])
            if block.format_version not in hashing.KNOWN_FORMATS:
                detail = f"{block_name(block)} has format {block.format_version}, which this release does not know."
                self.found(LogProblem.of_block("unknown_format", block.id, detail))
            elif not held and block.size and (expiry := self.expiry_of(block)):
                self.check_expired(block, expiry)
            else:
                problems_of = block_problems if block.id in with_edits else digest_problems
                for problem in problems_of(block, held):
                    self.found(problem)
        for strays in by_block.values():
            for row in strays:
                self.found(
                    LogProblem.of_decision(
                        "record_inserted", row, "is in no block: it was inserted, or its block was removed."
                    )
                )
        self.report.checked += len(rows)
        self.report.unsealed += sum(block.number is None for block in some)

    def expiry_of(self, block: BlockRow) -> _Expiry | None:
        """The retention that emptied this block, if one did."""
        if not self.expiries or not isinstance(block.number, int):
            return None
        at = bisect_left(self.expiries, block.number, key=lambda expiry: expiry.through)
        return self.expiries[at] if at < len(self.expiries) else None

    def check_expired(self, block: BlockRow, expiry: _Expiry) -> None:
        if isinstance(block.size, int) and str(block.written_at) < expiry.before:
            self.report.expired += block.size
        else:
            detail = (
                f"{block_name(block)} lost its decisions to a retention that covers only those before {expiry.before}."
            )
            self.found(LogProblem.of_block("record_removed", block.id, detail))

    def read_retentions(self, connection: Connection) -> None:
        query = notes_of_kind("retention").order_by(blocks.c.id)
        if self.last_retention is not None:
            query = query.where(blocks.c.id > self.last_retention)
        for block in connection.execute(query):
            self.last_retention = block.id
            note = read_retention(block.note)
            through = self.expiries[-1].through if self.expiries else 0
            if note is None or note.through <= through or not _waited(block.written_at, note.before, note.days):
                detail = f"{block_name(block)} records a retention that whytree could not have made."
                self.found(LogProblem.of_block("block_edited", block.id, detail))
                continue
            self.expiries.append(_Expiry(note.through, note.before))
            self.report.retention_days = min(note.days, self.report.retention_days or note.days)
            for damaged in note.damaged:
                detail = f"Block {damaged} had been altered when retention deleted its decisions at {block.written_at}."
                self.found(LogProblem.of_block("altered_before_expiry", damaged, detail))

    def check_erasures(self, connection: Connection, some: Sequence[BlockRow], rows: Sequence[Any]) -> None:
        self.report.erased += sum(row.erased_by is not None for row in rows)
        for row in unlisted_erasures(connection, rows):
            self.found(LogProblem.of_decision("erasure_not_recorded", row, "was emptied, but no erasure lists it."))
        for block in some:
            if (note := read_erasure(block)) is None:
                continue
            present = self.decisions.where(decisions.c.id.in_(note.decisions), decisions.c.erased_by.is_(None))
            for row in connection.execute(present).all():
                self.found(LogProblem.of_decision("erasure_undone", row, "was erased, but holds data again."))
            for damaged in note.damaged:
                detail = f"Block {damaged} had been altered when an erasure deleted from it at {block.written_at}."
                self.found(LogProblem.of_block("altered_before_erasure", damaged, detail))

    def check_queue(self, connection: Connection, rows: Sequence[Any]) -> None:
        referred = [row for row in rows if row.awaits_review is not None]
        reviews = select(entries.c.decision_id).where(entries.c.kind == "review")
        reviewed = {id for (id,) in rows_with(connection, reviews, entries.c.decision_id, (row.id for row in referred))}
        for row in referred:
            if bool(row.awaits_review) == (row.id in reviewed):
                self.found(LogProblem.of_decision("search_key_edited", row, "is wrongly in, or out of, the queue."))

    def read_digests(self) -> None:
        for name, number, noted, actual in stored_digests(self.ctx):
            self.digests[name, number] = actual
            if noted != actual:
                self.version_altered(name, number, "does not match the hash noted when it was stored")

    def version_altered(self, name: Any, number: Any, how: str) -> None:
        if (name, number) not in self.altered:
            self.altered.add((name, number))
            self.found(LogProblem(code="version_altered", detail=f"Model version {name}@{number} {how}."))

    def version_that_made(self, name: Any, number: Any, sha256: Any) -> Version | None:
        if (name, number) not in self.digests and (name, number) not in self.altered:
            self.read_digests()  # it may be newer than this check
        with suppress(Problem, *MALFORMED):
            if self.digests[name, number] == sha256.hex():
                version = load_version(self.ctx, name, number)
                if version.sha256 == sha256.hex():
                    return version
        self.version_altered(name, number, "is gone, or is not the one that made its decisions")
        return None

    def replay(self, rows: Sequence[Any]) -> None:
        by_version = defaultdict(list)
        for row in rows:
            by_version[row.model, row.version, row.version_sha256].append(row)
        for key, made in by_version.items():
            for problem in replay_problems(self.version_that_made(*key), made, has_search_keys=self.has_entries):
                self.found(problem)


def _waited(written_at: str, before: str, days: int) -> bool:
    """Whether a retention of `days`, made at `written_at`, may delete what is older than `before`."""
    try:
        age = datetime.fromisoformat(written_at) - datetime.fromisoformat(before)
        return days >= 1 and age >= timedelta(days=days, hours=-1)  # a clock may be set back between two readings
    except (OverflowError, *MALFORMED):
        return False
