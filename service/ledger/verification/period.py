"""Reading one period of the log, and refusing it if anything in it was edited, removed, inserted or hidden."""

from collections.abc import Iterable, Iterator, Sequence, Set
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, true

from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict
from whytree.service.ledger.schemas import LogProblem, Verification
from whytree.service.ledger.storage import clock
from whytree.service.ledger.storage.reads import DecisionRow
from whytree.service.ledger.tables import blocks, decisions
from whytree.service.ledger.verification.contents import ContentCheck
from whytree.service.ledger.verification.entries import EntryCheck, backdated_entries, entry_checks
from whytree.service.ledger.verification.shares import Share

_REFUSED = ("record", "erasure", "entry", "unknown_format")  # how the codes begin. Other problems change no figure.


class PeriodCheck:
    """The blocks that were written in a period, of every model: a decision may have been hidden under another."""

    def __init__(self, ctx: Context, start: datetime | None, end: datetime | None) -> None:
        self._ctx = ctx
        self._start = start
        query = select(func.min(blocks.c.id), func.max(blocks.c.id))
        if start is not None:
            query = query.where(blocks.c.written_at >= clock.time_text(clock.microseconds_at(start)))
        if end is not None:
            query = query.where(blocks.c.written_at < clock.time_text(clock.microseconds_at(end)))
        with ctx.db.read() as connection:
            self._first, self._last = connection.execute(query).one()
            self._ends_the_log = self._last == connection.scalar(select(func.max(blocks.c.id)))

    def decisions(self) -> Iterator[Sequence[DecisionRow]]:
        """The rows of those blocks, in parts that have passed their check. The last part may run past the period."""
        if self._first is None:
            return
        report = Verification(head="")
        # Where the period runs to an end of the log, so does the reading, to find a decision that is in no block.
        share = Share(after=None if self._start is None else self._first - 1)
        for reached, rows in ContentCheck(self._ctx, report).checked_parts(share, with_queue=False):
            _refuse(report.problems)
            report.problems.clear()  # it lists only so many, and harmless ones must not crowd out the rest
            yield rows
            if reached >= self._last:
                self._last = reached
                if not self._ends_the_log:
                    return

    def outside(self) -> ColumnElement[bool]:
        """The condition that a decision is in none of the blocks that `decisions` has read."""
        return true() if self._first is None else ~decisions.c.block.between(self._first, self._last)

    def entries(self) -> Iterator[EntryCheck]:
        """All the reviews and outcomes since the period began, in parts. Give each to `require_sound` as it comes."""
        if self._first is None:
            return
        yield from entry_checks(self._ctx, self._first)
        with self._ctx.db.read() as connection:
            _refuse(backdated_entries(connection, self._start, self._first))

    def require_sound(self, part: EntryCheck, known_kept: Set[str]) -> None:
        """Refuse a part that was altered. `known_kept` are decisions that were just read, and need no looking up."""
        _refuse(part.problems(known_kept))


def _refuse(problems: Iterable[LogProblem]) -> None:
    for problem in problems:
        if problem.code.startswith(_REFUSED):
            raise Conflict("record_altered", f"{problem.detail} Run `whytree verify` to learn what changed.")
