"""Reading the log: search, one decision in full, and streams for audits."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import orjson
from sqlalchemy import Connection, Row, Select, func, select, text

from whytree.core.kit.feedback import Notice
from whytree.core.policy.actions import Action
from whytree.core.schema.columns import Label
from whytree.service.answers.answer import as_on_the_day, recorded_action, replays
from whytree.service.answers.workload import LIGHT_WORK, hand_over_if_heavy, workload_of
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, NotFound, Problem
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.paging import Page, page_of
from whytree.service.ledger.reading.reviewer_view import for_reviewer
from whytree.service.ledger.schemas import DecisionFilter, DecisionQuery, RecordedDecision, RecordedExplanation, Review
from whytree.service.ledger.storage import clock
from whytree.service.ledger.storage.entries import History, histories
from whytree.service.ledger.storage.integrity import MALFORMED, record_altered, require_unaltered
from whytree.service.ledger.storage.retries import Gone
from whytree.service.ledger.tables import blocks, decisions, entries
from whytree.service.registry.cache import load_version
from whytree.service.registry.lookup import versions_named

_Query = TypeVar("_Query", bound=Select[*tuple[Any, ...]])
_ROWS_A_READ = 2000
_LIGHT_PAGE = 50
_CHARACTERS_A_MICROSECOND = 20


class StoredDecision(NamedTuple):
    row: Any  # of `decisions`
    history: History


class Logged(NamedTuple):
    decision_id: str
    version: int
    features: dict[str, Any]  # as they were sent
    leaf: int | None
    prediction: Label
    favorable: bool | None
    outcome: Label | None
    action: Action | None
    reviewed_favorable: bool | None  # what a person decided, if one did
    score: int | None
    decided_at: str


def _within(query: _Query, start: datetime | None, end: datetime | None) -> _Query:
    if start is not None:
        query = query.where(decisions.c.id >= clock.id_prefix(clock.microseconds_at(start)))
    if end is not None:
        query = query.where(decisions.c.id < clock.id_prefix(clock.microseconds_at(end)))
    return query.where(decisions.c.erased_by.is_(None))


def search(ctx: Context, wanted: DecisionFilter) -> Select[*tuple[Any, ...]]:
    query = _within(select(decisions), wanted.start, wanted.end)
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


def _with_histories(connection: Connection, rows: Sequence[Row[Any]]) -> list[StoredDecision]:
    found = histories(connection, (row.id for row in rows))
    return [StoredDecision(row, found[row.id]) for row in rows]


def stream(ctx: Context, query: Select[*tuple[Any, ...]], *, newest_first: bool = False) -> Iterator[StoredDecision]:
    """Every row of `query`, in short reads: a long one would stop SQLite from emptying its write-ahead log."""
    hand_over("scan")
    key = decisions.c.id
    rest = query = query.order_by(key.desc() if newest_first else key).limit(_ROWS_A_READ)
    while True:
        with ctx.db.read() as connection:
            rows = connection.execute(rest).all()
            stored = _with_histories(connection, rows)
        yield from stored
        if len(rows) < _ROWS_A_READ:
            return
        rest = query.where(key < rows[-1].id if newest_first else key > rows[-1].id)


def list_decisions(ctx: Context, query: DecisionQuery, caller: Caller) -> Page[RecordedDecision]:
    if caller.role == "reviewer" and not (query.action == "refer" or query.applicant_id or query.reference):
        detail = "A reviewer may list referred decisions, with action=refer, or those of one applicant_id or reference."
        raise Forbidden("forbidden", detail)
    if query.limit > _LIGHT_PAGE or query.action in ("approve", "decline"):  # those have no index
        hand_over("page")
    found = search(ctx, query)
    with ctx.db.read() as connection:
        page: Page[Any] = page_of(
            connection, found, decisions.c.id, query, lambda row: row, descending=query.newest_first
        )
        stored = _with_histories(connection, page.items)
    if sum(_work_to_list(ctx, row) for row in page.items) > LIGHT_WORK:
        hand_over("page")
    return Page(items=[RecordedDecision.model_validate(listed(ctx, each, caller)) for each in stored], next=page.next)


def _work_to_list(ctx: Context, row: Row[Any]) -> int:
    """A listed decision is made again, and written out with all that was sent."""
    with suppress(Problem, *MALFORMED):
        replaying = workload_of(load_version(ctx, row.model, row.version)).decision
        return 2 * replaying + len(row.features) // _CHARACTERS_A_MICROSECOND
    return 0  # it was altered, and is listed as it is


def listed(ctx: Context, stored: StoredDecision, caller: Caller) -> dict[str, Any]:
    """The fields of a `RecordedDecision`. One that was altered is shown as it is, and marked."""
    if (fields := _as_answered(ctx, stored, caller, explain=False)) is not None:
        return fields
    warning = Notice("record_altered", record_altered(stored.row).detail)
    try:
        result = orjson.loads(stored.row.result)
        fields = {"rules_hit": [], "score": None, "reference": None, **result, "action": recorded_action(result)}
        fields |= {"warnings": [warning], "path": [], "parts": None, **_circumstances(stored, fields["action"])}
        if caller.role == "reviewer":  # with no version to trust, nothing says what may be shown
            fields |= {"features": {}, "rules_hit": []}
        return dict(RecordedDecision.model_validate(fields))
    except MALFORMED:
        raise record_altered(stored.row) from None


def explained(
    ctx: Context, stored: StoredDecision, caller: Caller, sealed_at: str | None = None
) -> RecordedExplanation | None:
    """A decision in full, or None if it was altered."""
    row, history = stored
    if (fields := _as_answered(ctx, stored, caller, explain=True)) is None:
        return None
    fields |= {"cutoff": load_version(ctx, row.model, row.version).decider.cutoff, "sealed_at": sealed_at}
    return RecordedExplanation.model_validate(fields | {"reviews": history.reviews, "outcomes": history.outcomes})


def get_decision(ctx: Context, decision_id: str, caller: Caller) -> RecordedExplanation:
    query = select(decisions, blocks.c.sealed_at).outerjoin(blocks, blocks.c.id == decisions.c.block)
    with ctx.db.read() as connection:
        row = connection.execute(query.where(decisions.c.id == decision_id)).first()
        history = histories(connection, [decision_id])[decision_id]
    if row is not None and caller.role == "scorer" and row.key_id != caller.key_id:
        raise Forbidden("forbidden", "A scorer may fetch only the decisions that its own key asked for.")
    row = require_kept(row, decision_id)
    if (decision := explained(ctx, StoredDecision(row, history), caller, row.sealed_at)) is None:
        raise record_altered(row)
    return decision


def require_kept(row: Row[Any] | None, decision_id: str) -> Row[Any]:
    if row is None:
        raise unknown_decision(decision_id, "decision_id")
    if row.erased_by is not None:
        raise Gone("decision_erased", f"Decision {row.id} was made at {row.decided_at}, and has since been erased.")
    return row


def unknown_decision(decision_id: str, field: str) -> NotFound:
    detail = f"{field}: there is no decision {decision_id!r}. Use the decision_id of a recorded answer."
    return NotFound("unknown_decision", detail, field)


def _as_answered(ctx: Context, stored: StoredDecision, caller: Caller, *, explain: bool) -> dict[str, Any] | None:
    """None if the record, or its version, is no longer what made the decision."""
    with suppress(Problem, *MALFORMED):
        version = require_unaltered(ctx, stored.row)
        if explain:
            hand_over_if_heavy(version, [orjson.loads(stored.row.features)], explain=True)
        answer = as_on_the_day(version, stored.row, explain)
        if replays(answer.decided, orjson.loads(stored.row.result)) and stored.history.is_unaltered:
            fields = answer.body(caller) | _circumstances(stored, answer.decided.action)
            return for_reviewer(version, fields) if caller.role == "reviewer" else fields
    return None


def _circumstances(stored: StoredDecision, action: Action | None) -> dict[str, Any]:
    row, history = stored
    return {
        "decision_id": row.id,
        "applicant_id": row.applicant_id,
        "model": row.model,
        "version": row.version,
        "decided_at": row.decided_at,
        "caller": row.caller,
        "features": orjson.loads(row.features),
        "outcome": history.outcome,
        "review": history.review,
        "final_action": _final_action(action, history.review),
    }


def _final_action(action: Action | None, review: Review | None) -> Action | None:
    if review is not None:
        return "approve" if review.favorable else "decline"
    return None if action == "refer" else action


def iter_decisions(
    ctx: Context,
    model: str,
    start: datetime | None,
    end: datetime | None,
    versions: Collection[int] | None = None,
    *,
    newest_first: bool = False,
) -> Iterator[Logged]:
    """A model's decisions from `start` until before `end`, in order of time, less those erased. Each is checked."""
    query = _within(select(decisions), start, end).where(decisions.c.model == model)
    if versions is not None:
        query = query.where(decisions.c.version.in_(list(versions)))
    for row, history in stream(ctx, query, newest_first=newest_first):
        require_unaltered(ctx, row)
        if not history.is_unaltered:
            raise record_altered(row)
        try:
            features, result, review = orjson.loads(row.features), orjson.loads(row.result), history.review
            decided = result["leaf"], result["prediction"], result["favorable"]
            later = history.outcome, recorded_action(result), None if review is None else review.favorable
            logged = Logged(row.id, row.version, features, *decided, *later, result.get("score"), row.decided_at)
        except MALFORMED:
            raise record_altered(row) from None
        yield logged


def count_by_version(ctx: Context, model: str, start: datetime | None, end: datetime | None) -> dict[int, int]:
    query = _within(select(decisions.c.version, func.count()), start, end).where(decisions.c.model == model)
    with ctx.db.read() as connection:
        return dict(connection.execute(query.group_by(decisions.c.version)).tuples().all())
