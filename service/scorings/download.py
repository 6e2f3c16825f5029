"""A scoring's rows, streamed in bounded memory."""

from collections.abc import Iterator

from whytree.service.datasets.storage.engine import identifier, literal, open_engine
from whytree.service.datasets.storage.files import fetch_parquet, read_chunks
from whytree.service.datasets.storage.scratch import scratch_folder
from whytree.service.kit.context import Context
from whytree.service.kit.http.spreadsheet import safe_text_sql

_ROWS_A_PIECE = 122_880  # a row group


def parquet_bytes(ctx: Context, file_id: str) -> Iterator[bytes]:
    """A scoring's file, as it is stored."""
    return (data for _, data in read_chunks(ctx, file_id))


def csv_bytes(ctx: Context, file_id: str, rows: int) -> Iterator[bytes]:
    """A scoring's `rows` as CSV, in which no text can pass for a spreadsheet's formula."""
    with scratch_folder() as folder, open_engine(ctx.settings, folder) as engine:
        table = f"read_parquet({literal(fetch_parquet(ctx, engine, file_id))})"
        columns = ", ".join(
            f"{safe_text_sql(identifier(name)) if type == 'VARCHAR' else identifier(name)} AS {identifier(name)}"
            for name, type, *_ in engine.run(f"DESCRIBE FROM {table}")
        )
        piece = folder / "piece.csv"
        for start in range(0, rows, _ROWS_A_PIECE):
            query = f"SELECT {columns} FROM {table} WHERE row > {start} AND row <= {start + _ROWS_A_PIECE}"
            engine.run(f"COPY ({query}) TO {literal(piece)} (FORMAT csv, HEADER {start == 0})")
            with piece.open("rb") as file:
                while block := file.read(2**20):
                    yield block
            piece.unlink()
