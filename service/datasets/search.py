"""Finding the data sets that hold a person's ID."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from sqlalchemy import select

from whytree.core.schema.names import names_identifier
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.erased import is_marked
from whytree.service.datasets.storage.store import get_dataset, open_cells
from whytree.service.datasets.tables import datasets
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound


def datasets_holding(
    ctx: Context, applicant_id: str, keys: Collection[str], id_columns: Collection[str]
) -> list[Dataset]:
    """The data sets that have an applicant's ID or any of their other `keys`, or that an earlier erasure found them in.

    It looks in the columns that seem to identify rows, and in those that are named in `id_columns`.
    """
    with ctx.db.read() as connection:
        ids = connection.scalars(select(datasets.c.id).order_by(datasets.c.id)).all()
    found = []
    for id in ids:
        with suppress(NotFound):  # it was deleted meanwhile
            dataset = get_dataset(ctx, id)
            names = [
                each.name
                for each in dataset.columns
                if each.identifier or {each.name, each.name.casefold()} & set(id_columns) or names_identifier(each.name)
            ]
            if is_marked(ctx, dataset, applicant_id) or (names and _holds(ctx, dataset, names, [applicant_id, *keys])):
                found.append(dataset)
    return found


def _holds(ctx: Context, dataset: Dataset, names: list[str], texts: Sequence[str]) -> bool:
    with open_cells(ctx, dataset, names) as cells:
        columns = (cells.as_written_sql(dataset.positions[name]) for name in names)
        return any(
            cells.engine.run(f"FROM ({sql}) AS ids(id) WHERE list_contains($1, id) LIMIT 1", list(texts))
            for sql in columns
        )
