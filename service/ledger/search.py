"""Reading the log: search, one decision in full, and streams for audits."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import orjson
from sqlalchemy import Row, Select, func, select

from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import Label
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, NotFound, Problem
from whytree.service.kit.http.paging import Page, page_of
from whytree.service.ledger import clock
from whytree.service.ledger.answers import as_on_the_day, recorded_action, replays
from whytree.service.ledger.integrity import MALFORMED, record_altered, require_unaltered
from whytree.service.ledger.retries import Gone
from whytree.service.ledger.schemas import DecisionFilter, DecisionQuery, RecordedDecision, RecordedExplanation
from whytree.service.ledger.tables import blocks, decisions, outcomes
from whytree.service.registry.cache import load_version
from whytree.service.registry.lookup import versions_named

_Query = TypeVar("_Query", bound=Select[*tuple[Any, ...]])
_ROWS_A_READ = 2000
_WITH_OUTCOME = decisions.outerjoin(outcomes)


class Logged(NamedTuple):
    decision_id: str
    version: int
    features: dict[str, Any]  # as they were sent
    leaf: int | None
    prediction: Label
    favorable: bool | None
    outcome: Label | None


def _within(query: _Query, start: datetime | None, end: datetime | None) -> _Query:
    if start is not None:
        query = query.where(decisions.c.id >= clock.id_prefix(clock.microseconds_at(start)))
    if end is not None:
        query = query.where(decisions.c.id < clock.id_prefix(clock.microseconds_at(end)))
    return query.where(decisions.c.erased_by.is_(None))


def search(ctx: Context, wanted: DecisionFilter) -> Select[*tuple[Any, ...]]:
    query = _within(select(decisions, outcomes.c.outcome).select_from(_WITH_OUTCOME), wanted.start, wanted.end)
    if wanted.applicant_id is not None:
        query = query.where(decisions.c.applicant_id == wanted.applicant_id)
    if wanted.model is not None:
        name, number = versions_named(ctx, wanted.model)
        # Hide the model's index where there is an applicant's: SQLite might choose it, and read the whole log.
        model = decisions.c.model if wanted.applicant_id is None else decisions.c.model.concat("")
        query = query.where(model == name)
        if number is not None:
            query = query.where(decisions.c.version == number)
    return query


def stream(ctx: Context, query: Select[*tuple[Any, ...]], *, newest_first: bool = False) -> Iterator[Any]:
    """Every row of `query`, in short reads: a long one would stop SQLite from emptying its write-ahead log."""
    key = decisions.c.id
    rest = query = query.order_by(key.desc() if newest_first else key).limit(_ROWS_A_READ)
    while True:
        with ctx.db.read() as connection:
            rows = connection.execute(rest).all()
        yield from rows
        if len(rows) < _ROWS_A_READ:
            return
        rest = query.where(key < rows[-1].id if newest_first else key > rows[-1].id)


def list_decisions(ctx: Context, query: DecisionQuery) -> Page[RecordedDecision]:
    found = search(ctx, query)
    with ctx.db.read() as connection:
        page: Page[Any] = page_of(connection, found, decisions.c.id, query, lambda row: row)
    return Page(items=[RecordedDecision.model_validate(listed(ctx, row)) for row in page.items], next=page.next)


def listed(ctx: Context, row: Row[Any]) -> dict[str, Any]:
    """A row of `search` as the fields of a `RecordedDecision`. One that was altered is shown as it is, and marked."""
    if (fields := _as_answered(ctx, row)) is not None:
        return fields
    warning = Notice("record_altered", record_altered(row).detail)
    try:
        result = orjson.loads(row.result)
        result = {"rules_hit": [], **result, "action": recorded_action(result)}
        fields = {**result, "warnings": [warning], "path": [], **_circumstances(row)}
        return dict(RecordedDecision.model_validate(fields))
    except MALFORMED:
        raise record_altered(row) from None


def get_decision(ctx: Context, decision_id: str, caller: Caller) -> RecordedExplanation:
    query = select(decisions, outcomes.c.outcome, blocks.c.sealed_at).where(decisions.c.id == decision_id)
    with ctx.db.read() as connection:
        row = connection.execute(
            query.select_from(_WITH_OUTCOME.outerjoin(blocks, blocks.c.id == decisions.c.block))
        ).first()
    if row is None:
        raise unknown_decision(decision_id, "decision_id")
    if caller.role == "scorer" and row.key_id != caller.key_id:
        raise Forbidden("forbidden", "A scorer may fetch only the decisions that its own key asked for.")
    if row.erased_by is not None:
        raise Gone("decision_erased", f"Decision {row.id} was made at {row.decided_at}, and has since been erased.")
    if (fields := _as_answered(ctx, row, explain_to=caller)) is None:
        raise record_altered(row)
    cutoff = load_version(ctx, row.model, row.version).decider.cutoff
    return RecordedExplanation.model_validate({**fields, "cutoff": cutoff, "sealed_at": row.sealed_at})


def unknown_decision(decision_id: str, field: str) -> NotFound:
    detail = f"{field}: there is no decision {decision_id!r}. Use the decision_id of a recorded answer."
    return NotFound("unknown_decision", detail, field)


def _as_answered(ctx: Context, row: Row[Any], explain_to: Caller | None = None) -> dict[str, Any] | None:
    """None if the record, or its version, is no longer what made the decision."""
    with suppress(Problem, *MALFORMED):
        answer = as_on_the_day(require_unaltered(ctx, row), row, explain_to is not None)
        if replays(answer.decided, orjson.loads(row.result)):
            return answer.body(explain_to) | _circumstances(row)
    return None


def _circumstances(row: Row[Any]) -> dict[str, Any]:
    return {
        "decision_id": row.id,
        "applicant_id": row.applicant_id,
        "model": row.model,
        "version": row.version,
        "decided_at": row.decided_at,
        "caller": row.caller,
        "features": orjson.loads(row.features),
        "outcome": row.outcome and orjson.loads(row.outcome),
    }


def iter_decisions(
    ctx: Context,
    model: str,
    start: datetime | None,
    end: datetime | None,
    version: int | None = None,
    *,
    newest_first: bool = False,
) -> Iterator[Logged]:
    """A model's decisions from `start` until before `end`, in order of time, less those erased. Each is checked."""
    query = _within(select(decisions, outcomes.c.outcome).select_from(_WITH_OUTCOME), start, end)
    query = query.where(decisions.c.model == model)
    if version is not None:
        query = query.where(decisions.c.version == version)
    for row in stream(ctx, query, newest_first=newest_first):
        require_unaltered(ctx, row)
        try:
            features, result = orjson.loads(row.features), orjson.loads(row.result)
            outcome = row.outcome and orjson.loads(row.outcome)
            logged = Logged(
                row.id, row.version, features, result["leaf"], result["prediction"], result["favorable"], outcome
            )
        except MALFORMED:
            raise record_altered(row) from None
        yield logged


def count_by_version(ctx: Context, model: str, start: datetime | None, end: datetime | None) -> dict[int, int]:
    query = _within(select(decisions.c.version, func.count()), start, end).where(decisions.c.model == model)
    with ctx.db.read() as connection:
        return dict(connection.execute(query.group_by(decisions.c.version)).tuples().all())
