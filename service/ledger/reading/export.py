"""A search of the log as one CSV file, streamed."""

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

_PLAIN = (
    "decision_id",
    "decided_at",
    "applicant_id",
    "model",
    "version",
    "prediction",
    "favorable",
    "needs_review",
    "leaf",
    "outcome",
    "caller",
)
_MORE = ("probabilities", "features", "path", "warnings", "action", "rules_hit", "score", "reference")
_REVIEW = ("review_favorable", "review_reason", "reviewer", "reviewed_at")
_FINAL = ("final_action", "refusal_reasons", "refusal_codes")
_PRICED = ("derived", "grade", "terms", "final_grade", "final_terms")
_ROWS_A_WRITE = 200
_UTF8_MARK = "\ufeff"  # without it, Excel misreads every name that is not ASCII


def decisions_csv(
    ctx: Context, wanted: DecisionFilter, limit: int | None, cursor: str | None, caller: Caller
) -> Iterator[str]:
    """The text of the file, in pieces.

    A mistake in the search, or an outage, is raised now, while it can be answered.
    """
    require(caller, "auditor")
    query = search(ctx, wanted)
    if cursor is not None:
        last = read_cursor(cursor, str)
        query = query.where(decisions.c.id < last if wanted.newest_first else decisions.c.id > last)
    lines = _lines(ctx, islice(stream(ctx, query, newest_first=wanted.newest_first), limit), caller)
    header = _UTF8_MARK + csv_text([[*_PLAIN, *_MORE, *_REVIEW, *_FINAL, *_PRICED]])
    return chain([header + next(lines, "")], lines)


def _lines(ctx: Context, rows: Iterator[StoredDecision], caller: Caller) -> Iterator[str]:
    while some := list(islice(rows, _ROWS_A_WRITE)):
        yield csv_text(_line(ctx, row, caller) for row in some)


def _line(ctx: Context, stored: StoredDecision, caller: Caller) -> list[object]:
    decision = listed(ctx, stored, caller)
    reasons: list[str] = []
    codes: list[str] = []
    if decision["final_action"] == "decline" and (in_full := explained(ctx, stored, caller)):
        refusal = standing_refusal(in_full, load_version(ctx, in_full.model, in_full.version))
        reasons = refusal.reasons
        codes = refusal.codes
    priced = (_cell(decision[name]) for name in _PRICED)
    return [*_cells(decision), decision["final_action"], "; ".join(reasons), "; ".join(codes), *priced]


def _cell(value: object) -> object:
    """A name as it is, and a mapping as JSON, or as an empty cell if it has nothing."""
    if isinstance(value, dict):
        return orjson.dumps(value).decode() if value else None
    return value


def _cells(decision: dict[str, Any]) -> list[object]:
    return [
        *(decision[name] for name in _PLAIN),
        decision["probabilities"] and orjson.dumps(decision["probabilities"]).decode(),
        orjson.dumps(decision["features"]).decode(),
        "; ".join(step.text for step in decision["path"]),
        " ".join(warning.message for warning in decision["warnings"]),
        decision["action"],
        "; ".join(decision["rules_hit"]),
        decision["score"],
        decision["reference"],
        *(decision["review"].model_dump(mode="json").values() if decision["review"] else [None] * len(_REVIEW)),
    ]
