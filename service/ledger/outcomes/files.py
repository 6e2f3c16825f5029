"""Outcomes from an uploaded file, such as a servicing system's monthly extract."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from sqlalchemy import Row

from whytree.core.schema.columns import EXACT
from whytree.core.schema.reading import Reading
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import get_dataset, open_cells
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.errors import Forbidden, Invalid, TooLarge
from whytree.service.ledger.outcomes.receipts import last_sent, save_progress, taking_turn
from whytree.service.ledger.outcomes.reporting import (
    preview_outcomes,
    read_outcome,
    store_outcomes,
    with_ids,
    with_references,
)
from whytree.service.ledger.outcomes.schemas import OutcomeFile, OutcomeReport, UnmatchedRow
from whytree.service.ledger.storage.integrity import require_unaltered
from whytree.service.registry.lookup import targets_of_models
from whytree.service.registry.version import Version

_MOST_ROWS = 1_000_000
_ROWS_A_READ = 20_000
_ROWS_A_COMMIT = 1000  # on SQLite, decisions wait behind it
_UNMATCHED_LISTED = 10_000


def record_outcome_file(ctx: Context, report: OutcomeReport, caller: Caller) -> OutcomeFile:
    """Store a file's outcomes, after checking every row. If storing is cut short, the same request does the rest."""
    if caller.role != "admin":  # its errors, its counts and the outcomes that it stores all tell what a data set holds
        detail = "Only an admin may report outcomes from a data set. Use the key that uploaded it, or send `rows`."
        raise Forbidden("forbidden", detail, "dataset")
    dataset = get_dataset(ctx, report.dataset or "")
    if dataset.rows > _MOST_ROWS:
        detail = (
            f"The data set has {dataset.rows:,} rows, and the limit for outcomes is {_MOST_ROWS:,}. Send it in parts."
        )
        raise TooLarge("batch_too_large", detail, "dataset")
    file = _describe(ctx, dataset, report, caller)
    by_id = report.reference_column is None and file.key_column == _named(dataset, "decision_id")
    values = _matched(ctx, dataset, file, by_id)
    if report.dry_run:
        for part in _commits(values):
            file.add(preview_outcomes(ctx, part))
    else:
        _store(ctx, file, values, caller)
    return file


def _describe(ctx: Context, dataset: Dataset, report: OutcomeReport, caller: Caller) -> OutcomeFile:
    """The file's record, with its columns chosen and nothing counted yet."""
    key = report.reference_column or _named(dataset, "decision_id") or _named(dataset, "reference")
    if key is None:
        detail = f"{dataset.name!r} has no column `reference` or `decision_id`. Name it in `reference_column`."
        raise Invalid("absent_column", detail, "reference_column")
    key = dataset.id_column(key, "reference_column").name
    column = dataset.column(report.outcome_column or _outcome_column(ctx, dataset, key), "outcome_column").name
    return OutcomeFile(
        id=None,
        status="dry_run" if report.dry_run else "storing",
        created_at=now(),
        created_by=caller.name,
        dataset=dataset.id,
        dataset_name=dataset.name,
        dataset_sha256=dataset.sha256,
        key_column=key,
        outcome_column=column,
        model=report.model,
        sent_before=last_sent(ctx, dataset.sha256),
    )


def _store(ctx: Context, file: OutcomeFile, values: dict[str, str], caller: Caller) -> None:
    with taking_turn(ctx, file):
        for part in _commits(values):
            with ctx.db.write() as connection:
                file.add(store_outcomes(connection, part, caller))
                save_progress(connection, file)
        file.status = "stored"
        with ctx.db.write() as connection:
            save_progress(connection, file)


def _commits(values: dict[str, str]) -> Iterator[dict[str, str]]:
    rest = iter(values.items())
    while part := dict(islice(rest, _ROWS_A_COMMIT)):
        yield part


def _matched(ctx: Context, dataset: Dataset, file: OutcomeFile, by_id: bool) -> dict[str, str]:
    """Each decision's outcome. The rows left out are noted in `file`."""
    key = file.key_column
    column = file.outcome_column
    reading = dataset.readings[column]

    @cache
    def read(version: Version, cell: Any) -> str | None:
        return read_outcome(version, cell, column, reading)

    values: dict[str, str] = {}
    ignored = set()
    for rows in _parts(ctx, dataset, key, column):
        keys = [own for _, own, _ in rows if own]
        found = with_ids(ctx, keys) if by_id else _by_reference(ctx, keys, dataset.readings[key], file.model)
        for row, own, cell in rows:
            if reading.read(cell) is None:
                file.blank += 1
            elif not own or own not in found or found[own][0].erased_by is not None:
                file.unmatched_count += 1
                if len(file.unmatched) < _UNMATCHED_LISTED:
                    file.unmatched.append(_unmatched(row, own, was_erased=own in found))
            else:
                for decision in found[own]:
                    try:
                        text = read(require_unaltered(ctx, decision), cell)
                    except Invalid as problem:
                        raise Invalid(
                            problem.code, f"Row {row:,}, {problem.detail} Nothing was stored.", "dataset"
                        ) from None
                    if text is None:
                        ignored.add(decision.id)
                    elif values.setdefault(decision.id, text) != text:
                        detail = f"Row {row:,} contradicts an earlier row for {own!r}. Keep one. Nothing was stored."
                        raise Invalid("contradictory_outcomes", detail, "dataset")
    file.ignored = len(ignored - values.keys())
    return values


def _unmatched(row: int, key: str | None, *, was_erased: bool) -> UnmatchedRow:
    if not key:
        return UnmatchedRow(row=row, reference=None, cause="no_reference")
    return UnmatchedRow(row=row, reference=key, cause="erased" if was_erased else "unknown")


def _by_reference(ctx: Context, keys: list[str], reading: Reading, model: str | None) -> dict[str, list[Row[Any]]]:
    """The decisions by key.

    One matches as it is written, or else as the whole number that was saved as 1017.0 or 1,017.
    """
    found = with_references(ctx, keys, model)
    digits = {own: text for own in keys if own not in found and (text := _digits(own, reading)) not in (None, own)}
    plain = with_references(ctx, filter(None, digits.values()), model)
    return found | {own: plain[text] for own, text in digits.items() if text in plain}


def _digits(key: str, reading: Reading) -> str | None:
    """A key as a plain whole number. None if it has leading zeros, or more digits than a float keeps."""
    with suppress(ValueError):
        number = reading.read(key)
        if isinstance(number, int | float) and number % 1 == 0 and number < EXACT and not key.startswith("0"):
            return f"{number:.0f}"
    return None


def _named(dataset: Dataset, name: str) -> str | None:
    """The column of that name, however its words are cased and joined."""
    letters = re.compile(r"[\s_-]")
    alike = [own for own in dataset.positions if letters.sub("", own).casefold() == letters.sub("", name).casefold()]
    if name in alike:
        return name
    return alike[0] if len(alike) == 1 else None


def _outcome_column(ctx: Context, dataset: Dataset, key: str) -> str:
    if named := _named(dataset, "outcome"):
        return named
    others = {name for name in dataset.positions if name != key}
    if len(others) != 1:
        others &= {_named(dataset, target) for target in targets_of_models(ctx)}
    if len(others) != 1:
        detail = f"It is unclear which column of {dataset.name!r} holds the outcomes. Name it in `outcome_column`."
        raise Invalid("absent_column", detail, "outcome_column")
    return others.pop()


def _parts(ctx: Context, dataset: Dataset, key: str, column: str) -> Iterator[list[tuple[int, str | None, Any]]]:
    """Each row's number, its key as it was written, and its cell in `column`."""
    with open_cells(ctx, dataset, [key, column]) as cells:
        for start in range(0, dataset.rows, _ROWS_A_READ):
            rows = range(start, min(start + _ROWS_A_READ, dataset.rows))
            keys = cells.engine.run(cells.as_written_sql(dataset.positions[key], rows))
            outcomes = cells.raw([dataset.positions[column]], rows)
            yield [(row + 1, own, cell) for row, (own,), (cell,) in zip(rows, keys, outcomes, strict=True)]
