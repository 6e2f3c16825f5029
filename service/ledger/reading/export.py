"""A search of the log as a download: the facts that it gives of each decision, and the CSV file of them."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import orjson

from whytree.service.kit.access.callers import Caller, require
from whytree.service.kit.context import Context
from whytree.service.kit.http.paging import read_cursor
from whytree.service.kit.http.spreadsheet import csv_text
from whytree.service.ledger.reading.recorded import StoredDecision, explained, listed
from whytree.service.ledger.reading.refusals import standing_refusal
from whytree.service.ledger.reading.search import search, stream
from whytree.service.ledger.schemas import DecisionFilter
from whytree.service.ledger.tables import decisions
from whytree.service.registry.cache import load_version

_COLUMNS = (
    *("decision_id", "decided_at", "applicant_id", "model", "version"),
    *("prediction", "favorable", "needs_review", "leaf", "outcome", "caller"),
    *("probabilities", "features", "path", "warnings", "action", "rules_hit", "score", "reference"),
    *("review_favorable", "review_reason", "reviewer", "reviewed_at"),
    *("final_action", "refusal_reasons", "refusal_codes"),
    *("derived", "grade", "terms", "final_grade", "final_terms"),
)
_ROWS_A_WRITE = 200
_UTF8_MARK = "\ufeff"  # without it, Excel misreads every name that is not ASCII


def matches(
    ctx: Context, wanted: DecisionFilter, limit: int | None, cursor: str | None, caller: Caller
) -> Iterator[StoredDecision]:
    """The decisions that a download holds."""
    require(caller, "auditor")
    query = search(ctx, wanted)
    if cursor is not None:
        last = read_cursor(cursor, str)
        query = query.where(decisions.c.id < last if wanted.newest_first else decisions.c.id > last)
    return stream(ctx, query, newest_first=wanted.newest_first, limit=limit)


def facts_of(ctx: Context, stored: StoredDecision, caller: Caller) -> dict[str, Any]:
    """What a download says of one decision, by the name of each column, and whether it `is_altered`."""
    decision = listed(ctx, stored, caller)
    review = decision["review"].model_dump(mode="json") if decision["review"] else {}
    refusal = None
    if decision["final_action"] == "decline" and (in_full := explained(ctx, stored, caller)):
        refusal = standing_refusal(in_full, load_version(ctx, in_full.model, in_full.version))
    return {name: decision.get(name) for name in _COLUMNS} | {
        "path": [step.text for step in decision["path"]],
        "warnings": [warning.message for warning in decision["warnings"]],
        "review_favorable": review.get("favorable"),
        "review_reason": review.get("reason"),
        "reviewer": review.get("reviewer"),
        "reviewed_at": review.get("reviewed_at"),
        "refusal_reasons": refusal.reasons if refusal else [],
        "refusal_codes": refusal.codes if refusal else [],
        "is_altered": any(warning.code == "record_altered" for warning in decision["warnings"]),
    }


def decisions_csv(
    ctx: Context, wanted: DecisionFilter, limit: int | None, cursor: str | None, caller: Caller
) -> Iterator[str]:
    """The text of the file, in pieces.

    A mistake in the search, or an outage, is raised now, while it can be answered.
    """
    lines = _lines(ctx, matches(ctx, wanted, limit, cursor, caller), caller)
    return chain([_UTF8_MARK + csv_text([_COLUMNS]) + next(lines, "")], lines)


def _lines(ctx: Context, rows: Iterator[StoredDecision], caller: Caller) -> Iterator[str]:
    while some := [facts_of(ctx, stored, caller) for stored in islice(rows, _ROWS_A_WRITE)]:
        yield csv_text([_cell(name, facts[name]) for name in _COLUMNS] for facts in some)


def _cell(name: str, value: Any) -> object:
    """A list as one text, and a mapping as JSON, or as an empty cell if it has nothing."""
    if isinstance(value, list | tuple):
        return (" " if name == "warnings" else "; ").join(value)
    if isinstance(value, dict):
        return orjson.dumps(value).decode() if value or name == "features" else None
    return value
