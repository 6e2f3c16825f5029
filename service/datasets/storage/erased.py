"""Which data sets still hold someone who was erased.

A data set never changes, so an erasure marks it. A later erasure then still names it, although the references that
led to it are gone, and a scoring leaves that person out. A mark is a hash of the applicant's ID with the file's own
hash, so it counts for every upload of the same file. It is deleted with its data set.
"""

from collections.abc import Iterable
from hashlib import sha256

from sqlalchemy import Connection, select

from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.engine import literal
from whytree.service.datasets.tables import datasets, erased_applicants
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import dialect_insert

_MARKS = select(erased_applicants.c.digest).join(datasets)


def mark_of(dataset: Dataset, applicant_id: str) -> str:
    """The mark that an applicant's erasure leaves on a data set."""
    return sha256(f"{dataset.sha256}{applicant_id}".encode()).hexdigest()


def mark_sql(dataset: Dataset, expression: str) -> str:
    """`mark_of` a VARCHAR expression, in DuckDB's SQL."""
    return f"sha256({literal(dataset.sha256)} || {expression})"


def mark_erased(ctx: Context, holding: Iterable[Dataset], applicant_id: str) -> None:
    """Leave an applicant's mark on each data set that holds them."""
    for dataset in holding:
        with ctx.db.write() as connection:
            if lock_marks(connection, dataset):
                mark = {"dataset_id": dataset.id, "digest": mark_of(dataset, applicant_id)}
                connection.execute(dialect_insert(connection)(erased_applicants).on_conflict_do_nothing(), mark)


def lock_marks(connection: Connection, dataset: Dataset) -> bool:
    """Keep others from marking the data set until this write ends. False if it has been deleted."""
    return connection.scalar(select(datasets.c.id).where(datasets.c.id == dataset.id).with_for_update()) is not None


def marks_on(connection: Connection, dataset: Dataset) -> set[str]:
    """The marks on a data set, and on every other upload of the same file."""
    return set(connection.scalars(_MARKS.where(datasets.c.sha256 == dataset.sha256)))


def is_marked(ctx: Context, dataset: Dataset, applicant_id: str) -> bool:
    """Whether an erasure of this applicant has marked the data set."""
    theirs = _MARKS.where(erased_applicants.c.digest == mark_of(dataset, applicant_id))
    with ctx.db.read() as connection:
        return connection.scalar(theirs.where(datasets.c.sha256 == dataset.sha256).limit(1)) is not None
