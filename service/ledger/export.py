"""A search of the log as one CSV file, streamed."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import orjson
from sqlalchemy import Row

from whytree.service.kit.context import Context
from whytree.service.kit.http.paging import read_cursor
from whytree.service.kit.http.spreadsheet import csv_text
from whytree.service.ledger.schemas import DecisionFilter
from whytree.service.ledger.search import listed, search, stream
from whytree.service.ledger.tables import decisions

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
_ROWS_A_WRITE = 200
_UTF8_MARK = "\ufeff"  # without it, Excel misreads every name that is not ASCII


def decisions_csv(ctx: Context, wanted: DecisionFilter, limit: int | None, cursor: str | None) -> Iterator[str]:
    """Newest first. A mistake in the search, or an outage, is raised now, while it can still be answered."""
    query = search(ctx, wanted)
    if cursor is not None:
        query = query.where(decisions.c.id < read_cursor(cursor, str))
    lines = _lines(ctx, islice(stream(ctx, query, newest_first=True), limit))
    header = _UTF8_MARK + csv_text(
        [[*_PLAIN, "probabilities", "features", "path", "warnings", "action", "rules_hit", "score"]]
    )
    return chain([header + next(lines, "")], lines)


def _lines(ctx: Context, rows: Iterator[Row[Any]]) -> Iterator[str]:
    while some := list(islice(rows, _ROWS_A_WRITE)):
        yield csv_text(_cells(listed(ctx, row)) for row in some)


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
    ]
