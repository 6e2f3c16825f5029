"""A model's recorded decisions in a period, read once, by column, and checked as they are read.

Evaluations, audits, drift and comparisons all get their decisions from `LogReader`.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import compress
from typing import Any, NamedTuple, get_args

import numpy as np
from sqlalchemy import Select, func, select

from whytree.core.kit.arrays import Ints
from whytree.service.kit.context import Context
from whytree.service.kit.http.heavy import hand_over
from whytree.service.ledger.reading.search import parts_matching, within_period
from whytree.service.ledger.storage import clock
from whytree.service.ledger.storage.entries import Entry, Kind
from whytree.service.ledger.storage.integrity import decision_altered, edited_rows, record_altered
from whytree.service.ledger.storage.reads import DecisionRow, all_rows, snapshot
from whytree.service.ledger.tables import decisions, entries
from whytree.service.ledger.verification.period import PeriodCheck
from whytree.service.registry.tables import model_versions
from whytree.service.registry.version import Version

_ID = np.dtype("S32")
_NOT_READ = -1


class Decisions(NamedTuple):
    """Some decisions that one version made, by column, as they are stored."""

    maker: Version
    ids: Sequence[str]
    decided_at: Sequence[str]
    features: Sequence[str]
    results: Sequence[str]
    references: Sequence[str | None]


class FollowUps(NamedTuple):
    """Some reviews, or some outcomes. Each replaces any that was given earlier for its decision."""

    kind: Kind
    ids: Sequence[str]  # of their decisions
    rows: Ints  # the places of those decisions, in the order in which they were read
    contents: Sequence[str]


class Selection(NamedTuple):
    """The decisions that some versions of a model made from `start` until before `end`, less those erased."""

    model: str
    makers: Mapping[int, Version]
    start: datetime | None
    end: datetime
    latest: int | None = None  # only so many of the newest

    @property
    def query(self) -> Select[Any]:
        of_makers = (decisions.c.model == self.model) & decisions.c.version.in_(list(self.makers))
        return within_period(select(decisions), self.start, self.end).where(of_makers)

    def id_at(self, ctx: Context, row: int) -> str | None:
        """The ID of the decision that a reader's `order` puts in this place."""
        ids = self.query.with_only_columns(decisions.c.id)
        in_order = ids.order_by(decisions.c.id if self.latest is None else decisions.c.id.desc())
        with ctx.db.read() as connection:
            return connection.scalar(in_order.offset(row).limit(1))


class LogReader:
    """One reading of a selection, of which the index has `counted` so many. Take `decisions`, and then `follow_ups`.

    Either raises `record_altered` for a row that fails its hash. The `latest` are found through an index. A whole
    period is read by block, so a decision, a review or an outcome that was removed, inserted or hidden is refused too.
    """

    def __init__(self, ctx: Context, selection: Selection, counted: int) -> None:
        hand_over("scan")
        self._ctx = ctx
        self._selection = selection
        self.expected = min(counted, selection.latest or counted)
        self._period = PeriodCheck(ctx, selection.start, selection.end) if selection.latest is None else None
        self._searched: list[Select[Any]] = []  # the parts that were found through the index
        self._ids = np.empty(0, _ID)  # ascending
        self._rows = np.empty(0, np.intp)  # the place in which each of those was read

    @property
    def order(self) -> Ints:
        """The decisions' places as they were read, in order of time. The newest is first if they are the `latest`."""
        return self._rows if self._selection.latest is None else self._rows[::-1]

    def decisions(self) -> Iterator[Decisions]:
        """The decisions, in parts, and in no set order."""
        ids = bytearray()
        for part in self._checked_parts():
            ids += _id_array(part.ids).data
            yield part
        self._ids = np.frombuffer(ids, _ID)
        self._rows = np.argsort(self._ids, kind="stable")
        self._ids.sort(kind="stable")  # in place, to spare memory

    def follow_ups(self) -> Iterator[FollowUps]:
        """The reviews and outcomes of those decisions."""
        in_force = {kind: np.zeros(len(self._ids), np.int32) for kind in get_args(Kind)}  # each one's number
        for found, rows in self._checked_entries():
            if not found:
                continue
            columns = Entry._make(zip(*found, strict=True))
            kinds = np.array(columns.kind, object)
            numbers = np.array(columns.number, np.int32)
            for kind, highest in in_force.items():
                chosen = (kinds == kind) & (rows != _NOT_READ)
                np.maximum.at(highest, rows[chosen], numbers[chosen])
                chosen[chosen] = numbers[chosen] == highest[rows[chosen]]
                flags = chosen.tolist()
                ids = list(compress(columns.decision_id, flags))
                yield FollowUps(kind, ids, rows[chosen], list(compress(columns.content, flags)))

    def _checked_parts(self) -> Iterator[Decisions]:
        if self._period is None:
            yield from self._search(self._selection.query)
            return
        found = 0
        for rows in self._period.decisions():
            for part in self._by_maker(self._of_model_and_period(rows)):
                found += len(part.ids)
                yield part
        # A slow commit, or a clock that was set back, can put a decision in a block of another period.
        if found != self.expected:
            yield from self._search(self._selection.query.where(self._period.outside()))

    def _of_model_and_period(self, rows: Sequence[DecisionRow]) -> list[DecisionRow]:
        model, _, start, end, _ = self._selection
        first_id = "" if start is None else clock.id_prefix(clock.microseconds_at(start))
        end_id = clock.id_prefix(clock.microseconds_at(end))
        return [row for row in rows if row.model == model and row.erased_by is None and first_id <= row.id < end_id]

    def _search(self, query: Select[Any]) -> Iterator[Decisions]:
        for rows in parts_matching(self._ctx, query, newest_first=True, limit=self._selection.latest):
            if edited := edited_rows(rows):
                raise record_altered(edited[0])
            self._searched.append(query.where(decisions.c.id >= rows[-1].id, decisions.c.id <= rows[0].id))
            yield from self._by_maker(rows)

    def _by_maker(self, rows: Sequence[DecisionRow]) -> Iterator[Decisions]:
        makers = self._selection.makers
        numbers = {row.version for row in rows}
        for number in sorted(numbers & makers.keys()):
            maker = makers[number]
            made = rows if len(numbers) == 1 else [row for row in rows if row.version == number]
            columns = DecisionRow._make(zip(*made, strict=True))
            digest = bytes.fromhex(maker.sha256)
            if columns.version_sha256.count(digest) != len(made):
                raise record_altered(next(row for row in made if row.version_sha256 != digest))
            yield Decisions(maker, columns.id, columns.decided_at, columns.features, columns.result, columns.reference)

    def _checked_entries(self) -> Iterator[tuple[Sequence[Entry], Ints]]:
        """Entries, in parts, each with the place of its decision."""
        for query in self._searched:
            theirs = entries.c.decision_id.in_(query.with_only_columns(decisions.c.id))
            with snapshot(self._ctx) as connection:
                found = all_rows(connection, select(entries).where(theirs), Entry)
            for entry in found:
                if not entry.matches_its_hash:
                    raise decision_altered(entry.decision_id)
            yield found, self._rows_of([entry.decision_id for entry in found])
        if self._period is None:
            return
        for part in self._period.entries():
            ids = [entry.decision_id for entry in part.entries]
            rows = self._rows_of(ids)
            self._period.require_sound(part, known_kept=set(compress(ids, (rows != _NOT_READ).tolist())))
            yield part.entries, rows

    def _rows_of(self, ids: Sequence[str]) -> Ints:
        """The place in which each of some decisions was read, or `_NOT_READ`."""
        if not len(self._ids):
            return np.full(len(ids), _NOT_READ)
        wanted = _id_array(ids)
        at = np.searchsorted(self._ids, wanted).clip(max=len(self._ids) - 1)
        return np.where(self._ids[at] == wanted, self._rows[at], _NOT_READ)


def _id_array(ids: Sequence[str]) -> np.ndarray:
    try:
        return np.array(ids, _ID)
    except UnicodeEncodeError:
        raise decision_altered(next(id for id in ids if not str(id).isascii())) from None


def require_stored_makers(ctx: Context, model: str) -> None:
    """Refuse a log in which a decision names a version of the model that is not stored, as an edited one may."""
    stored = select(model_versions.c.version).where(model_versions.c.model == model)
    query = select(decisions.c.id).where(decisions.c.model == model, decisions.c.version.not_in(stored))
    with ctx.db.read() as connection:
        if (id := connection.scalar(query.limit(1))) is not None:
            raise decision_altered(id)


def count_by_version(ctx: Context, model: str, start: datetime | None, end: datetime | None) -> dict[int, int]:
    """How many decisions each of a model's versions made in a period."""
    query = within_period(select(decisions.c.version, func.count()), start, end).where(decisions.c.model == model)
    with ctx.db.read() as connection:
        return dict(connection.execute(query.group_by(decisions.c.version)).all())
