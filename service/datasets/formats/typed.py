"""Parquet and JSON, whose cells have types and whose tables need no finding."""

from pathlib import Path

import duckdb

from whytree.service.datasets.formats.staging import CellSql, Intake, Staged, no_rows, write_cells
from whytree.service.datasets.storage.engine import literal
from whytree.service.kit.errors import Invalid

_WHOLE = {f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")}
_LONGEST_RECORD = 2**24
_FLAT = 'Send a list of flat records, or one flat record a line, such as {"income": 41000, "home": "rent"}.'


def stage_parquet(intake: Intake, path: Path) -> Staged:
    """Store the cells of a Parquet file."""
    try:
        return _stage_parquet(intake, path)
    except duckdb.OutOfMemoryException:
        raise
    except (duckdb.Error, UnicodeError):
        raise Invalid(
            "damaged_parquet", "The Parquet file is damaged, cut short or encrypted. Write it again.", "file"
        ) from None


def _stage_parquet(intake: Intake, path: Path) -> Staged:
    run = intake.engine.run
    file = literal(path)
    [(rows,)] = run(f"SELECT num_rows FROM parquet_file_metadata({file})")
    intake.check_rows(rows)
    source = f"read_parquet({file}, hive_partitioning = false)"
    described = [(name, type) for name, type, *_ in run(f"DESCRIBE FROM {source}")]
    intake.check_columns(len(described))
    [(size,)] = run(f"SELECT coalesce(sum(total_uncompressed_size), 0) FROM parquet_metadata({file})")
    intake.check_unpacked(max(size, rows * len(described)))
    if not rows:
        raise no_rows()
    columns = [_parquet_column(f"f{position}", name, type) for position, (name, type) in enumerate(described)]
    fields = ", ".join(f"f{position}" for position in range(len(columns)))
    table = f"{source} AS source({fields})"
    # DuckDB renames a column that differs from another only in letter case. The file's schema has the true names.
    names = [name for (name,) in run(f"SELECT name FROM parquet_schema({file})")[1:]]
    for at, (name, type) in enumerate(described):
        if type == "BLOB" and run(f"FROM {table} WHERE f{at} IS NOT NULL AND try(decode(f{at})) IS NULL LIMIT 1"):
            detail = f"The column {name!r} holds bytes that are not UTF-8 text. Write it as text, or leave it out."
            raise Invalid("binary_column", detail, "file")
    return Staged("parquet", write_cells(intake, table, columns), names, len(columns), lambda row: f"row {row + 1}")


def _parquet_column(cell: str, name: str, type: str) -> CellSql:
    text = f"{cell}::VARCHAR"
    if type.endswith("]") or type.startswith(("STRUCT", "MAP", "UNION", "VARIANT", "GEOMETRY")):
        raise Invalid(
            "nested_data", f"The column {name!r} holds lists or records. Flatten it, or leave it out.", "file"
        )
    if type in _WHOLE:  # a longer number is a code, and a double would change its last digits
        return CellSql(text, f"{cell}::DOUBLE", "abs({number}) < 1e15")
    if type == "DOUBLE":
        return CellSql(f"CASE WHEN isinf({cell}) THEN {text} END", cell)
    if type == "FLOAT":  # through text, so that 0.1 is the 0.1 of a CSV file
        return CellSql(f"CASE WHEN isinf({cell}) THEN {text} END", f"{text}::DOUBLE")
    if type.startswith("DECIMAL"):
        return CellSql(f"regexp_replace({text}, '[.]0+$', '')", f"{text}::DOUBLE", "abs({number}) < 1e15")
    if type == "BLOB":  # some programs do not mark their text as text
        return CellSql(f"decode({cell})")
    if type.startswith("TIMESTAMP"):
        return CellSql(f"CASE WHEN isfinite({cell}) THEN make_timestamp(epoch_us({cell}))::VARCHAR END")
    return CellSql(text)


def stage_json(intake: Intake, path: Path, *, is_array: bool) -> Staged:
    """Store the cells of a JSON file: one array of records, or a record a line."""
    source = (
        f"read_json_objects({literal(path)}, format = '{'array' if is_array else 'unstructured'}',"
        f" maximum_object_size = {_LONGEST_RECORD}, compression = 'uncompressed', hive_partitioning = false)"
    )
    try:
        intake.engine.run(
            f"CREATE TEMP TABLE records AS SELECT json FROM {source} LIMIT {intake.settings.max_dataset_rows + 1}"
        )
    except duckdb.InvalidInputException as error:
        after_path = str(error).partition(str(path))[2]
        cause = after_path.partition("\n")[0].strip('", .').removesuffix(". Try auto-detecting the JSON format")
        raise Invalid(
            "bad_json", f"The file is not valid JSON, or has a very large record: {cause}. {_FLAT}", "file"
        ) from None
    names = _keys(intake)
    pointers = ", ".join(literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names)
    values = (
        f"(SELECT rowid, json_extract_string(json, [{pointers}]) AS texts, json_type(json,"
        f" [{pointers}]) AS types FROM records)"
    )
    _refuse_nested(intake, values, names)
    columns = [
        CellSql(
            f"texts[{index}]",
            f"CASE WHEN types[{index}] = 'DOUBLE' OR types[{index}] LIKE '%INT' THEN texts[{index}]::DOUBLE END",
            "(abs({number}) < 1e15 OR NOT regexp_full_match({text}, '-?[0-9]+'))",  # a longer whole number is a code
        )
        for index in range(1, len(names) + 1)
    ]
    cells = write_cells(intake, values, columns)
    intake.engine.run("DROP TABLE records")
    return Staged("json", cells, names, len(names), lambda row: f"record {row + 1}")


def _keys(intake: Intake) -> list[str]:
    """Every key, in the order of first appearance."""
    run = intake.engine.run
    [(rows, not_object)] = run("SELECT count(*), min(rowid) FILTER (json_type(json) != 'OBJECT') FROM records")
    intake.check_rows(rows)
    if not_object is not None:
        raise Invalid("nested_data", f"Item {not_object + 1} of the JSON is not a record. {_FLAT}", "file")
    key_lists = "(SELECT json_keys(json) AS keys, min(rowid) AS first FROM records GROUP BY ALL)"
    for (row,) in run(f"SELECT first FROM {key_lists} WHERE list_unique(keys) < len(keys) ORDER BY 1 LIMIT 1"):
        raise Invalid("bad_json", f"Record {row + 1} has the same key twice. Give each column one value.", "file")
    keys = run(
        f"SELECT key FROM (SELECT first, unnest(keys) AS key, generate_subscripts(keys, 1) AS place FROM {key_lists})"
        f" GROUP BY key ORDER BY min((first, place)) LIMIT {intake.settings.max_dataset_columns + 1}"
    )
    intake.check_columns(len(keys))
    if not keys:
        raise no_rows()
    if any("\0" in key for (key,) in keys):
        raise Invalid("bad_json", "A key holds a NUL character. Rename it.", "file")
    return [key for (key,) in keys]


def _refuse_nested(intake: Intake, values: str, names: list[str]) -> None:
    place = "coalesce(list_position(types, 'OBJECT'), list_position(types, 'ARRAY'))"
    for row, index in intake.engine.run(
        f"SELECT rowid, {place} AS place FROM {values} WHERE place IS NOT NULL LIMIT 1"
    ):
        detail = f"The JSON is nested: {names[index - 1]!r} in record {row + 1} holds a list or another record. {_FLAT}"
        raise Invalid("nested_data", detail, "file")
