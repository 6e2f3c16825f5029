"""A search of the log as one Parquet file, for a warehouse: the facts of the CSV, in typed columns."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import IO

import orjson

from whytree.core.schema.columns import Label, label_key
from whytree.service.datasets.storage.engine import Engine, literal, open_engine
from whytree.service.datasets.storage.scratch import scratch_folder, synced_steadily
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.ledger.reading.export import facts_of, matches
from whytree.service.ledger.reading.recorded import StoredDecision
from whytree.service.ledger.schemas import DecisionFilter
from whytree.service.ledger.storage.integrity import record_altered

MEDIA_TYPE = "application/vnd.apache.parquet"

_TIME = "TIMESTAMPTZ"
_TEXT = "VARCHAR"
_TEXTS = "VARCHAR[]"
_NUMBERS_BY_NAME = "MAP(VARCHAR, DOUBLE)"
# The same for every search, so that files can be loaded into one table. What varies by model is in maps and JSON.
_COLUMNS = {
    "decision_id": _TEXT,
    "decided_at": _TIME,
    "applicant_id": _TEXT,
    "model": _TEXT,
    "version": "INTEGER",
    "prediction": _TEXT,
    "favorable": "BOOLEAN",
    "needs_review": "BOOLEAN",
    "leaf": "INTEGER",
    "outcome": _TEXT,
    "caller": _TEXT,
    "probabilities": _NUMBERS_BY_NAME,
    "features": "JSON",
    "path": _TEXTS,
    "warnings": _TEXTS,
    "action": _TEXT,
    "rules_hit": _TEXTS,
    "score": "BIGINT",
    "reference": _TEXT,
    "review_favorable": "BOOLEAN",
    "review_reason": _TEXT,
    "reviewer": _TEXT,
    "reviewed_at": _TIME,
    "final_action": _TEXT,
    "refusal_reasons": _TEXTS,
    "refusal_codes": _TEXTS,
    "derived": _NUMBERS_BY_NAME,
    "grade": _TEXT,
    "terms": "JSON",
    "final_grade": _TEXT,
    "final_terms": "JSON",
    "prediction_number": "DOUBLE",
    "outcome_number": "DOUBLE",
}
_ROWS_A_PIECE = 10_000  # and in a row group
_BYTES_A_PIECE = 2**25
_BYTES_A_WRITE = 2**20


def decisions_parquet(
    ctx: Context, wanted: DecisionFilter, limit: int | None, cursor: str | None, caller: Caller
) -> Iterator[bytes]:
    """The bytes of the file. It is made whole first, so an altered decision is refused while that can be answered."""
    lines = (_line(ctx, stored, caller) for stored in matches(ctx, wanted, limit, cursor, caller))
    with scratch_folder() as folder, synced_steadily(folder), open_engine(ctx.settings, folder) as engine:
        # The open file outlasts its folder, so no copy has a name on the disk while the caller is reading.
        return _contents(_write(engine, lines).open("rb"))


def _line(ctx: Context, stored: StoredDecision, caller: Caller) -> bytes:
    facts = facts_of(ctx, stored, caller)
    if facts.pop("is_altered"):
        raise record_altered(stored.row)
    for name in ("prediction", "outcome"):
        facts[f"{name}_number"] = _number(facts[name])
        facts[name] = None if facts[name] is None else label_key(facts[name])
    for name in ("features", "terms", "final_terms"):  # as text, which DuckDB keeps to the byte
        facts[name] = None if facts[name] is None else orjson.dumps(facts[name]).decode()
    return orjson.dumps(facts, option=orjson.OPT_APPEND_NEWLINE)


def _number(label: Label | None) -> float | None:
    return None if isinstance(label, bool | str) else label


def _write(engine: Engine, lines: Iterator[bytes]) -> Path:
    """Turn lines of JSON into a Parquet file. They are compressed a piece at a time, to spare the disk."""
    text = engine.folder / "lines.json"
    as_read = {name: _TEXT if type == "JSON" else type for name, type in _COLUMNS.items()}
    columns = ", ".join(f"{literal(name)}: {literal(type)}" for name, type in as_read.items())
    typed = ", ".join(f'"{name}"::{type} AS "{name}"' for name, type in _COLUMNS.items())
    options = f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {_ROWS_A_PIECE}"
    pieces: list[str] = []
    for number in count():
        size = _write_some(text, lines)
        if pieces and not size:
            break
        pieces.append(literal(engine.folder / f"{number}.parquet"))
        reading = f"format = 'newline_delimited', columns = {{{columns}}}, maximum_object_size = {max(size, 2**24)}"
        engine.run(f"COPY (SELECT {typed} FROM read_json({literal(text)}, {reading})) TO {pieces[-1]} ({options})")
    whole = engine.folder / "decisions.parquet"
    engine.run(f"COPY (FROM read_parquet([{', '.join(pieces)}])) TO {literal(whole)} ({options})")
    return whole


def _write_some(path: Path, lines: Iterator[bytes]) -> int:
    """Write one piece's lines, and give their size."""
    with path.open("wb") as file:
        for line in islice(lines, _ROWS_A_PIECE):
            file.write(line)
            if file.tell() >= _BYTES_A_PIECE:
                break
        return file.tell()


def _contents(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while some := file.read(_BYTES_A_WRITE):
            yield some
