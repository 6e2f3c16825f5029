"""A data set's stored cells, and reading them in bulk.

Cells are stored before they are interpreted, so that any model's `Reading` can be applied to them later. Column k
of the table is the Parquet columns `n<k>` and `t<k>`. A cell that can only be a number is a DOUBLE in the first;
any other is its text, as written, in the second; an empty cell is NULL in both. Either may be absent if it would
hold nothing.

The bulk path has no rules of its own: it hands each distinct text to `Reading.read`. Amounts and times are mostly
distinct, so their plainest spellings are read in SQL, to the same values.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.schema.columns import Column, Value
from whytree.core.schema.reading import Reading, Scalar
from whytree.service.datasets.storage.engine import Engine, literal

_ISO_DATE = r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}([ T]([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,6})?)?"
_TEXTS_A_FETCH = 200_000
_COLUMNS_A_BLOCK = 50


class UnreadableCell(ValueError):
    """A cell that a reading refuses."""

    def __init__(self, reason: str, row: int) -> None:
        super().__init__(reason)
        self.row = row  # from 0


@dataclass(frozen=True)
class Texts:
    """The commonest distinct texts of a column, which are all of them unless there are very many."""

    counts: dict[str, int]
    distinct: int
    longest: int  # in characters


def stored_names(position: int) -> tuple[str, str]:
    """The Parquet columns that hold the numbers and the texts of the table's column at `position`."""
    return f"n{position}", f"t{position}"


def _value_sql(reading: Reading) -> str | None:
    """SQL for the encoded value of `text` in its column's plainest spelling, and NULL for any other."""
    if reading.type == "numeric" and not (reading.as_shares or reading.bare_shares):
        mark = reading.decimal or "."
        separator = "." if mark == "," else ","
        unit = reading.unit or ""
        grouped = f"|[1-9][0-9]{{0,2}}([{separator}][0-9]{{3}}){{1,4}}" if reading.grouped else ""
        number = f"[-+]?([0-9]{{1,15}}{grouped})([{mark}][0-9]+)?"
        pattern = f"{number}( ?{re.escape(unit)})?"
        if unit != "%":  # a currency may also come first
            pattern += f"|{re.escape(unit)}{number}"
        plain = f"replace(replace(replace(text, {literal(unit)}, ''), '{separator}', ''), '{mark}', '.')"
        return f"CASE WHEN regexp_full_match(text, {literal(pattern)}) THEN try_cast({plain} AS DOUBLE) END"
    if reading.type == "date" and not reading.date_format:
        days = "epoch(date_trunc('second', try_cast(text AS TIMESTAMP))) / 86400"
        return f"CASE WHEN regexp_full_match(text, '{_ISO_DATE}') THEN {days} END"
    return None


class Cells:
    """The cells in one local Parquet file. If that is a partial copy, `fetched` has the columns that may be read."""

    def __init__(self, engine: Engine, path: Path, fetched: Collection[str] | None = None) -> None:
        self.engine = engine
        self.path = path
        self._table = f"read_parquet({literal(path)}, hive_partitioning = false)"
        parts = engine.run(
            "SELECT path_in_schema, sum(num_values), sum(num_values - stats_null_count)"
            f" FROM parquet_metadata({literal(path)}) GROUP BY ALL"
        )
        self.rows = int(parts[0][1]) if parts else 0
        self._filled = Counter({name: int(filled) for name, _, filled in parts})
        self._present = self._filled.keys() & (self._filled if fetched is None else fetched)
        self._held = -1, range(0)

    def count_numbers(self, position: int) -> int:
        return self._filled[f"n{position}"]

    def count_texts(self, position: int) -> int:
        return self._filled[f"t{position}"]

    def numbers(self, position: int, rows: range | None = None) -> Floats:
        """The stored numbers, with NaN for every other cell."""
        if not self.count_numbers(position):
            return np.full(self.rows if rows is None else len(rows), np.nan)
        return self.engine.arrays(f"SELECT coalesce(n{position}, 'NaN'::DOUBLE) FROM {self._within(rows, position)}")[0]

    def texts(self, position: int, most: int) -> Texts:
        if not self.count_texts(position):
            return Texts({}, 0, 0)
        self.engine.run(
            f"CREATE OR REPLACE TEMP TABLE counts AS SELECT t{position} AS text, count(*) AS n"
            f" FROM {self._within(None, position)} WHERE t{position} IS NOT NULL GROUP BY ALL"
        )
        [(distinct, longest)] = self.engine.run("SELECT count(*), max(length(text)) FROM counts")
        most = min(most, max(1000, 2**28 // (longest + 1)))
        # Ordering ties by hash makes the sample fair when the file is sorted.
        counts = self.engine.run(f"SELECT text, n FROM counts ORDER BY n DESC, hash(text) LIMIT {most}")
        return Texts(dict(counts), distinct, longest)

    def first_rows(self, position: int, texts: list[str], most: int = 5) -> list[tuple[int, str]]:
        """The first rows that hold one of `texts`, and the text in each."""
        return self.engine.run(
            f"SELECT file_row_number, t{position} FROM {self._table}"
            f" WHERE t{position} IN (SELECT unnest($1)) ORDER BY 1 LIMIT {most}",
            texts,
        )

    def first_row_longer(self, position: int, length: int) -> int:
        query = f"SELECT min(file_row_number) FROM {self._table} WHERE length(t{position}) > {length}"
        return self.engine.run(query)[0][0]

    def raw(self, positions: list[int], rows: range) -> list[list[Scalar]]:
        """Rows of cells, as numbers, texts and None."""
        return list(map(list, zip(*self.raw_columns(positions, rows), strict=True)))

    def raw_columns(self, positions: list[int], rows: range) -> list[list[Scalar]]:
        """As `raw`, by column."""
        names = [name for position in positions for name in stored_names(position) if self._filled[name]]
        query = f"SELECT {', '.join(dict.fromkeys(names)) or 'NULL'} FROM {self._within(rows)}"
        stored = self.engine.columns(query)
        columns = []
        for position in positions:
            numbers, texts = map(stored.get, stored_names(position))
            if numbers and texts:
                numbers = [text if number is None else number for number, text in zip(numbers, texts, strict=True)]
            columns.append(numbers or texts or [None] * len(rows))
        return columns

    def as_written_sql(self, position: int, rows: range | None = None) -> str:
        """A query for each cell as unpadded text, with no reading applied: for IDs."""
        number = f"regexp_replace(n{position}::VARCHAR, '[.]0$', '')" if self.count_numbers(position) else "NULL"
        text = f"trim(t{position})" if self.count_texts(position) else "NULL::VARCHAR"
        return f"SELECT coalesce({number}, {text}) FROM {self._within(rows)}"

    def encoded(
        self, position: int, reading: Reading, encode: Callable[[Value], float] | None = None, rows: range | None = None
    ) -> Floats:
        """Each cell of a column, read and then encoded. Numbers and dates need no `encode`."""
        encode = encode or Column("", reading.type).encode
        first = 0 if rows is None else rows.start

        def convert(cell: Scalar) -> float:
            try:
                return encode(reading.read(cell))
            except ValueError:
                return math.inf  # no value encodes as this

        values = self.numbers(position, rows)
        if (reading.type != "numeric" or reading.bare_shares != reading.as_shares) and self.count_numbers(position):
            present = ~np.isnan(values)
            distinct, inverse = np.unique(values[present], return_inverse=True)
            values[present] = np.array([convert(number) for number in distinct.tolist()])[inverse]
        if self.count_texts(position):
            texts = f"(SELECT file_row_number - {first} AS row, t{position} AS text"
            texts += f" FROM {self._within(rows, position)} WHERE t{position} IS NOT NULL)"
            if value := _value_sql(reading):
                texts = self._fill_in_sql(values, texts, value)
            self._fill_texts(values, texts, convert)
        if reading.type != "categorical" and reading.missing_as_values:
            values[np.isin(values, [encode(value) for value in reading.missing_as_values])] = np.nan
        if (unreadable := np.isinf(values)).any():
            raise self._unreadable(position, reading, first + int(unreadable.argmax()))
        return values

    def _fill_in_sql(self, values: Floats, texts: str, value: str) -> str:
        """Fill in the texts for which the SQL `value` is not NULL. Returns the query for the rest."""
        self.engine.run(
            f"CREATE OR REPLACE TEMP TABLE read AS SELECT row, {value} AS value,"
            f" CASE WHEN value IS NULL THEN text END AS rest FROM {texts}"
        )
        rows, found = self.engine.arrays("SELECT row, value FROM read WHERE value IS NOT NULL")
        values[rows] = found
        return "(SELECT row, rest AS text FROM read WHERE value IS NULL)"

    def _fill_texts(self, values: Floats, texts: str, convert: Callable[[Scalar], float]) -> None:
        [(distinct,)] = self.engine.run(
            "CREATE OR REPLACE TEMP TABLE known AS SELECT row_number() OVER () - 1 AS id,"
            f" text FROM (SELECT DISTINCT text FROM {texts})"
        )
        if not distinct:
            return
        meanings = np.empty(distinct)
        for start in range(0, distinct, _TEXTS_A_FETCH):
            known = self.engine.run(f"SELECT id, text FROM known WHERE id >= {start} AND id < {start + _TEXTS_A_FETCH}")
            meanings[[id for id, _ in known]] = [convert(text) for _, text in known]
        rows, ids = self.engine.arrays(f"SELECT row, id FROM {texts} JOIN known USING (text)")
        values[rows] = meanings[ids]

    def _unreadable(self, position: int, reading: Reading, row: int) -> UnreadableCell:
        try:
            reading.read(self.raw([position], range(row, row + 1))[0][0])
        except ValueError as error:
            return UnreadableCell(str(error), row)
        raise AssertionError("a cell that could not be read in bulk was read alone")

    def _within(self, rows: range | None, position: int | None = None) -> str:
        """SQL for the stored `rows`, in at least the column at `position`; in all columns if there is none."""
        rows = range(self.rows) if rows is None else rows
        narrow = len(self._filled) <= 3 * _COLUMNS_A_BLOCK
        table = self._table if position is None or narrow else self._block(position // _COLUMNS_A_BLOCK, rows)
        if len(rows) == self.rows:
            return table
        names = "*" if position is None else ", ".join(self._readable([position]))
        within = f"file_row_number >= {rows.start} AND file_row_number < {rows.stop}"
        return f"(SELECT {names}, file_row_number FROM {table} WHERE {within})"

    def _block(self, number: int, rows: range) -> str:
        """A table of one block of neighbouring columns.

        A query of a wide file takes time for each column that it has.
        """
        held, held_rows = self._held
        if held != number or rows.start < held_rows.start or rows.stop > held_rows.stop:
            names = ", ".join(self._readable(range(number * _COLUMNS_A_BLOCK, (number + 1) * _COLUMNS_A_BLOCK)))
            self.engine.run(
                f"CREATE OR REPLACE TEMP TABLE block AS SELECT file_row_number, {names} FROM {self._within(rows)}"
            )
            self._held = number, rows
        return "block"

    def _readable(self, positions: Iterable[int]) -> list[str]:
        return [name for position in positions for name in stored_names(position) if name in self._present]
