"""Checking stored decisions against what their version decides. A row may have been altered into anything."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import orjson

from whytree.service.answers.batches import FEWEST_ROWS, batch_of
from whytree.service.answers.results import recorded_action, replays
from whytree.service.kit.errors import Problem
from whytree.service.ledger.schemas import LogProblem
from whytree.service.ledger.storage.integrity import MALFORMED
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version


def replay_problems(version: Version | None, rows: Sequence[Any], *, has_search_keys: bool) -> Iterator[LogProblem]:
    """How some rows differ from what their `version` decides. That is None if it is gone or altered."""
    erased = [row for row in rows if row.erased_by is not None]
    kept = [row for row in rows if row.erased_by is None]
    for row in erased + (_unconfirmed(version, kept) if version else kept):
        if has_search_keys and not _has_its_search_keys(row):
            how = "is filed under another reference or action than its own."
            yield LogProblem.of_decision("search_key_edited", row, how)
        if version and row.erased_by is None and not _replays(version, row):
            how = f"is not what {version.reference} decides for its features."
            yield LogProblem.of_decision("replay_differs", row, how)


def _unconfirmed(version: Version, rows: list[Any]) -> list[Any]:
    """All but the rows that are stored, to the byte, as deciding them now would store them."""
    with suppress(*MALFORMED):
        if len(rows) >= FEWEST_ROWS and (batch := batch_of(version, [orjson.loads(row.features) for row in rows])):
            return [
                row
                for row, (text, _, referred) in zip(rows, batch.results([row.reference for row in rows]), strict=True)
                if row.result != text or (row.awaits_review is None) != (referred is None)
            ]
    return rows


def _replays(version: Version, row: Any) -> bool:
    try:
        decided = version.explainer.follow(reader_of(version).read(orjson.loads(row.features))).verdict
        return replays(decided, orjson.loads(row.result))
    except (Problem, *MALFORMED):
        return False


def _has_its_search_keys(row: Any) -> bool:
    if row.erased_by is not None:
        return row.reference is None and row.awaits_review is None
    try:
        result = orjson.loads(row.result)
        referred = recorded_action(result) == "refer"
    except MALFORMED:
        return True  # its hash tells
    return row.reference == result.get("reference") and referred == (row.awaits_review is not None)
