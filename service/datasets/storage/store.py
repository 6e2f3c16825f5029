"""Data sets in the database."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Row, column, delete, insert, select, table, update

from whytree.core.schema.columns import Value
from whytree.service.datasets.schemas import Dataset, DatasetSummary
from whytree.service.datasets.storage.cells import Cells, stored_names
from whytree.service.datasets.storage.engine import open_engine
from whytree.service.datasets.storage.files import fetch_parquet, keep_file, remove_unkept
from whytree.service.datasets.storage.scratch import scratch_folder
from whytree.service.datasets.tables import datasets
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, NotFound
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.paging import Page, Paging, cursor_after, page_of, read_cursor
from whytree.service.kit.jobs.queue import uses_dataset

FORMAT_VERSION = 1
_LIGHT_COLUMNS = 100
_VERSIONS = table("model_versions", column("dataset_id"), column("test_dataset_id"))
_OWN_COLUMNS = [name for name in DatasetSummary.model_fields if name in datasets.c]
_SUMMARY = [
    datasets.c[name] if name in _OWN_COLUMNS else datasets.c.document[name].label(name)
    for name in DatasetSummary.model_fields
]


class RowPage(Page[dict[str, Value]]):
    """Rows as typed values, keyed by name."""


def add_dataset(connection: Connection, dataset: Dataset) -> None:
    """Store a data set whose file of cells has been written."""
    summary = {name: getattr(dataset, name) for name in _OWN_COLUMNS}
    document = dataset.model_dump(mode="json", exclude=set(summary)) | {
        "format_version": FORMAT_VERSION,
        "readings": {name: asdict(reading) for name, reading in dataset.readings.items()},
        "positions": dataset.positions,
    }
    connection.execute(insert(datasets).values(**summary, file_id=dataset.file_id, document=document))
    keep_file(connection, dataset.file_id)


def get_dataset(ctx: Context, id: str) -> Dataset:
    """A data set's description, with no cells."""
    with ctx.db.read() as connection:
        row = connection.execute(select(datasets).where(datasets.c.id == id)).first()
    if row is None:
        raise _not_found(id)
    if len(row.document["columns"]) > _LIGHT_COLUMNS:
        hand_over("page")
    return Dataset.model_validate({**row._mapping, **row.document})


def list_datasets(ctx: Context, paging: Paging) -> Page[DatasetSummary]:
    """A page of the data sets, newest first."""
    with ctx.db.read() as connection:
        return page_of(connection, select(*_SUMMARY), datasets.c.id, paging, _summary)


def dataset_rows(ctx: Context, id: str, paging: Paging) -> RowPage:
    """A page of a data set's rows, as typed values."""
    dataset = get_dataset(ctx, id)
    start = 0 if paging.cursor is None else min(read_cursor(paging.cursor, int), dataset.rows)
    rows = range(start, min(start + paging.limit, dataset.rows))
    names = [column.name for column in dataset.columns]
    with open_cells(ctx, dataset, names, rows) as cells:
        raw = cells.raw([dataset.positions[name] for name in names], rows) if rows else []
    items = [{name: dataset.readings[name].read(cell) for name, cell in zip(names, row, strict=True)} for row in raw]
    return RowPage(items=items, next=cursor_after(rows.stop) if rows.stop < dataset.rows else None)


def delete_dataset(ctx: Context, id: str, caller: Caller) -> None:
    """Delete a data set for good. Versions that learned from it keep its name and hash, and go on deciding."""
    with ctx.db.write() as connection:
        found = select(datasets.c.file_id, datasets.c.name).where(datasets.c.id == id).with_for_update()
        if (gone := connection.execute(found).first()) is None:
            raise _not_found(id)
        if uses_dataset(connection, id):
            raise Conflict(
                "dataset_in_use", f"A job is using the data set {gone.name!r}. Cancel it, or wait for it to end."
            )
        for link in _VERSIONS.c:
            connection.execute(update(_VERSIONS).where(link == id).values({link: None}))
        connection.execute(delete(datasets).where(datasets.c.id == id))
        keep_file(connection, gone.file_id, kept=False)
        record_event(connection, caller, "dataset_deleted", id, {"name": gone.name})
    remove_unkept(ctx, gone.file_id)


@contextmanager
def open_cells(ctx: Context, dataset: Dataset, names: Iterable[str], rows: range | None = None) -> Iterator[Cells]:
    """The stored cells, of which only those in the columns `names` and in `rows` may be read."""
    hand_over("page")
    stored = {stored for name in names for stored in stored_names(dataset.positions[name])}
    with scratch_folder() as folder, open_engine(ctx.settings, folder) as engine:
        yield Cells(engine, fetch_parquet(ctx, engine, dataset.file_id, stored, rows), stored)


def _summary(row: Row[Any]) -> DatasetSummary:
    return DatasetSummary(**{name: value for name, value in row._mapping.items() if value is not None})


def _not_found(id: str) -> NotFound:
    return NotFound("unknown_dataset", f"There is no data set {id!r}. GET /datasets lists their IDs.", "dataset")
