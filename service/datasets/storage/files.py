"""Parquet files kept in the database, in chunks, so that one backup holds them and every process reaches them.

A file is written in many short transactions, and counts only once `keep_file` has run in the transaction that
records its owner. Until then its writer keeps touching it, and a file that nobody touches is swept away.
"""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection, delete, func, insert, select, update
from sqlalchemy.exc import SQLAlchemyError

from whytree.core.kit.feedback import Progress, no_progress
from whytree.service.datasets.storage.engine import Engine, literal
from whytree.service.datasets.tables import file_chunks, stored_files
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import new_id, now
from whytree.service.kit.errors import NotFound, Unavailable

CHUNK_BYTES = 2 * 2**20
ABANDONED_AFTER = timedelta(minutes=5)
_SECONDS_BETWEEN_TOUCHES = 30
_CHUNKS_A_DELETE = 4


@contextmanager
def new_file(ctx: Context) -> Iterator[str]:
    """The ID of an empty file, which is removed at the end of the block unless it was kept."""
    file_id = new_id()
    with ctx.db.write() as connection:
        connection.execute(insert(stored_files).values(id=file_id, bytes=0, kept=False, touched_at=now()))
    done = threading.Event()
    threading.Thread(target=_keep_touching, args=(ctx, file_id, done), daemon=True).start()
    try:
        yield file_id
    finally:
        done.set()
        remove_unkept(ctx, file_id)


def _keep_touching(ctx: Context, file_id: str, done: threading.Event) -> None:
    while not done.wait(_SECONDS_BETWEEN_TOUCHES):
        with suppress(SQLAlchemyError), ctx.db.write() as connection:  # the writer reports an outage
            connection.execute(update(stored_files).where(stored_files.c.id == file_id).values(touched_at=now()))


def write_file(
    ctx: Context, file_id: str, path: Path, progress: Progress = no_progress, stored: Collection[int] = ()
) -> None:
    """Store the file at `path`. `stored` has the offsets of its chunks that are in the database already."""
    size = path.stat().st_size
    with path.open("rb") as file:
        for start in range(0, size, CHUNK_BYTES):
            progress(start / size, "storing")
            if start not in stored:
                _write_chunk(ctx, file_id, start, _chunk_at(file, start))
    with ctx.db.write() as connection:
        if connection.scalar(select(func.sum(file_chunks.c.size)).where(file_chunks.c.file_id == file_id)) != size:
            raise Unavailable("file_not_stored", "The database restarted while the file was stored. Try again.")
        connection.execute(
            update(stored_files).where(stored_files.c.id == file_id).values(bytes=size, touched_at=now())
        )


def write_growing_file(ctx: Context, file_id: str, path: Path, is_growing: Callable[[], bool]) -> None:
    """Store `path` while another process writes it. `is_growing` waits a moment before it answers true.

    DuckDB writes from several threads, so a file can have holes until it is finished. The parser may also give one up
    and start another. So a chunk that was stored early is kept only if the finished file has the same bytes.
    """
    digests: dict[int, bytes] = {}  # by offset
    while is_growing():
        with suppress(FileNotFoundError), path.open("rb") as file:
            for start in range(len(digests) * CHUNK_BYTES, os.fstat(file.fileno()).st_size - CHUNK_BYTES, CHUNK_BYTES):
                chunk = _chunk_at(file, start)
                _write_chunk(ctx, file_id, start, chunk)
                digests[start] = sha256(chunk).digest()
    with path.open("rb") as file:
        sound = {start for start, digest in digests.items() if sha256(_chunk_at(file, start)).digest() == digest}
    for start in digests.keys() - sound:
        with _polite_write(ctx) as connection:
            connection.execute(
                delete(file_chunks).where(file_chunks.c.file_id == file_id, file_chunks.c.start == start)
            )
    write_file(ctx, file_id, path, stored=sound)


def _chunk_at(file: BinaryIO, start: int) -> bytes:
    return os.pread(file.fileno(), CHUNK_BYTES, start)


def _write_chunk(ctx: Context, file_id: str, start: int, data: bytes) -> None:
    with _polite_write(ctx) as connection:
        connection.execute(insert(file_chunks), {"file_id": file_id, "start": start, "size": len(data), "data": data})


def keep_file(connection: Connection, file_id: str, kept: bool = True) -> None:
    """Make a file count, or with `kept` false give it up, in the transaction that records or deletes its owner."""
    connection.execute(update(stored_files).where(stored_files.c.id == file_id).values(kept=kept, touched_at=now()))


def remove_unkept(ctx: Context, file_id: str) -> None:
    """Delete a file, unless it is kept."""
    with ctx.db.read() as connection:
        if connection.scalar(select(stored_files.c.kept).where(stored_files.c.id == file_id)) is not False:
            return
    _remove_chunks(ctx, file_id)
    with ctx.db.write() as connection:
        connection.execute(delete(stored_files).where(stored_files.c.id == file_id))


def _remove_chunks(ctx: Context, file_id: str) -> None:
    mine = file_chunks.c.file_id == file_id
    with ctx.db.read() as connection:
        starts = connection.scalars(select(file_chunks.c.start).where(mine).order_by(file_chunks.c.start)).all()
    for start in starts[::-_CHUNKS_A_DELETE][::-1]:
        with _polite_write(ctx) as connection:
            connection.execute(delete(file_chunks).where(mine, file_chunks.c.start <= start))


def sweep_files(ctx: Context) -> None:
    """Delete the files whose writers gave them up, or died."""
    stale = select(stored_files.c.id).where(~stored_files.c.kept, stored_files.c.touched_at < now() - ABANDONED_AFTER)
    with ctx.db.read() as connection:
        abandoned = connection.scalars(stale).all()
    for file_id in abandoned:
        remove_unkept(ctx, file_id)


@contextmanager
def _polite_write(ctx: Context) -> Iterator[Connection]:
    """A transaction, then a pause on SQLite: its other writers poll for the lock, and need a gap to find it free."""
    started = time.monotonic()
    with ctx.db.write() as connection:
        if not ctx.db.is_sqlite:  # the next ordinary commit waits for the disk on behalf of all before it
            connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
        yield connection
    if ctx.db.is_sqlite:
        time.sleep(min((time.monotonic() - started) / 8, 0.05))


def read_chunks(ctx: Context, file_id: str, spans: Iterable[range] | None = None) -> Iterator[tuple[int, bytes]]:
    """The offset and bytes of each chunk in order, or of those that overlap `spans` of the file's bytes."""
    mine = file_chunks.c.file_id == file_id
    with ctx.db.read() as connection:
        chunks = connection.execute(select(file_chunks.c.start, file_chunks.c.size).where(mine).order_by("start")).all()
    ahead = sorted([range(2**63 - 1)] if spans is None else spans, key=lambda span: -span.start)
    for start, size in chunks:
        while ahead and ahead[-1].stop <= start:
            ahead.pop()
        if ahead and ahead[-1].start < start + size:
            with ctx.db.read() as connection:
                data = connection.scalar(select(file_chunks.c.data).where(mine, file_chunks.c.start == start))
            if data is None:
                raise _deleted()
            yield start, data


def file_size(ctx: Context, file_id: str) -> int:
    """The size of a kept file, in bytes."""
    with ctx.db.read() as connection:
        size = connection.scalar(select(stored_files.c.bytes).where(stored_files.c.id == file_id, stored_files.c.kept))
    if size is None:
        raise _deleted()
    return size


def fetch_parquet(
    ctx: Context, engine: Engine, file_id: str, columns: Collection[str] | None = None, rows: range | None = None
) -> Path:
    """A local copy in which only the footer and the parts that hold `columns` and `rows` are filled in."""
    size = file_size(ctx, file_id)
    path = engine.folder / f"{file_id}.parquet"
    with path.open("w+b", buffering=0) as file:
        fetched: set[int] = set()

        def fill(spans: Iterable[range]) -> None:
            for start, data in read_chunks(ctx, file_id, spans):
                file.seek(start)
                file.write(data)
                fetched.add(start)

        fill([range(4), range(size - 8, size)])
        if len(fetched) * CHUNK_BYTES < size:
            file.seek(size - 8)
            footer_bytes = int.from_bytes(file.read(4), "little")
            fill([range(size - 8 - footer_bytes, size)])
            fill(_spans(engine, path, columns, rows))
    file_size(ctx, file_id)  # a delete that began meanwhile may have taken chunks before they were listed
    return path


def _spans(engine: Engine, path: Path, columns: Collection[str] | None, rows: range | None) -> list[range]:
    parts = engine.run(
        "SELECT path_in_schema, sum(row_group_num_rows) OVER (PARTITION BY column_id ORDER BY row_group_id),"
        " row_group_num_rows, coalesce(dictionary_page_offset, data_page_offset), total_compressed_size"
        f" FROM parquet_metadata({literal(path)})"
    )
    return [
        range(start, start + size)
        for name, end_row, n_rows, start, size in parts
        if (columns is None or name in columns)
        and (rows is None or (end_row > rows.start and end_row - n_rows < rows.stop))
    ]


def _deleted() -> NotFound:
    return NotFound("file_deleted", "The data was deleted while it was being read.")
