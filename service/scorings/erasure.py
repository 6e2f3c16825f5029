"""Removing one applicant's rows from the files of scorings."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from sqlalchemy import select, update

from whytree.core.kit.feedback import Notice
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.engine import Engine, literal, open_engine
from whytree.service.datasets.storage.erased import mark_sql
from whytree.service.datasets.storage.files import fetch_parquet, keep_file, new_file, remove_unkept, write_file
from whytree.service.datasets.storage.scratch import scratch_folder
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound
from whytree.service.kit.jobs.tables import jobs
from whytree.service.scorings.tables import scorings

_ID_COLUMN = jobs.c.request["applicant_id_column"].as_string()
_WITH_IDS = (jobs.c.kind == "scoring") & _ID_COLUMN.is_not(None)


def id_columns(ctx: Context) -> set[str]:
    """The names of the columns from which any scoring took applicants' IDs."""
    with ctx.db.read() as connection:
        return set(connection.scalars(select(_ID_COLUMN).where(_WITH_IDS)))


def scorings_holding(ctx: Context, applicant_id: str) -> list[str]:
    """The IDs of the scorings that have a row of this applicant."""
    return [id for id in _with_ids(ctx) if _if_held(ctx, id, applicant_id, lambda _engine, _file: True)]


def erase_from_scorings(ctx: Context, applicant_id: str, caller: Caller) -> list[str]:
    """Remove an applicant's rows from every scoring, and return the IDs of those that had any."""
    erase = partial(_replace_file, ctx, caller, applicant_id)
    return [id for id in _with_ids(ctx) if _if_held(ctx, id, applicant_id, partial(erase, id))]


def without_erased(engine: Engine, path: Path, dataset: Dataset, marks: Collection[str]) -> tuple[Path, list[Notice]]:
    """A scoring's file, less the rows of the applicants whose erasure left `marks` on its data set."""
    if not marks:
        return path, []
    rest = engine.folder / "without-erased.parquet"
    erased = f"{mark_sql(dataset, 'applicant_id')} IN (SELECT unnest($1))"
    others = f"FROM read_parquet({literal(path)}) WHERE ({erased}) IS NOT TRUE ORDER BY row"
    ((kept,),) = engine.run(f"COPY ({others}) TO {literal(rest)} (FORMAT parquet, COMPRESSION zstd)", list(marks))
    if kept == dataset.rows:
        return path, []
    message = f"Applicants who have been erased were left out: {dataset.rows - kept:,} of the {dataset.rows:,} rows."
    return rest, [Notice("erased_applicants", message)]


def _with_ids(ctx: Context) -> Sequence[str]:
    query = select(scorings.c.id).join(jobs, jobs.c.id == scorings.c.id).where(_WITH_IDS)
    with ctx.db.read() as connection:
        return connection.scalars(query.order_by(scorings.c.id)).all()


def _if_held(ctx: Context, id: str, applicant_id: str, then: Callable[[Engine, str], bool]) -> bool:
    """Whether a scoring holds the applicant, in which case `then` is run on its file.

    It starts again if `then` finds that another erasure has replaced the file, so that neither undoes the other.
    """
    tried = None
    while True:
        with ctx.db.read() as connection:
            file_id = connection.scalar(select(scorings.c.file_id).where(scorings.c.id == id))
        if file_id in (None, tried):
            return False
        tried = file_id
        with suppress(NotFound), scratch_folder() as folder, open_engine(ctx.settings, folder) as engine:
            ids = literal(fetch_parquet(ctx, engine, file_id, ["applicant_id"]))
            if not engine.run(f"SELECT 1 FROM read_parquet({ids}) WHERE applicant_id = $1 LIMIT 1", applicant_id):
                return False
            if then(engine, file_id):
                return True


def _replace_file(ctx: Context, caller: Caller, applicant_id: str, id: str, engine: Engine, old: str) -> bool:
    whole = literal(fetch_parquet(ctx, engine, old))
    rest = engine.folder / "rest.parquet"
    others = f"FROM read_parquet({whole}) WHERE applicant_id IS DISTINCT FROM $1"
    engine.run(f"COPY ({others}) TO {literal(rest)} (FORMAT parquet, COMPRESSION zstd)", applicant_id)
    with new_file(ctx) as new:
        write_file(ctx, new, rest)
        with ctx.db.write() as connection:
            swap = update(scorings).where(scorings.c.id == id, scorings.c.file_id == old).values(file_id=new)
            if not connection.execute(swap).rowcount:
                return False
            keep_file(connection, new)
            keep_file(connection, old, kept=False)
            record_event(connection, caller, "applicant_erased", f"scoring {id}", {})
    remove_unkept(ctx, old)
    return True
