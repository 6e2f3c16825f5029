"""A scoring's rows as decisions in the log."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from whytree.core.kit.feedback import Progress
from whytree.core.kit.threads import blocks
from whytree.service.datasets.matrix import ModelReader
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.erased import mark_of, marks_on
from whytree.service.deciding.decisions import Applicant, record_decisions
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.ledger.removal.erasure import erase_decisions
from whytree.service.ledger.values import CallersId, FeatureName, SentValue
from whytree.service.registry.version import Version

_ROWS_A_READ = 20_000
_STORABLE = TypeAdapter(tuple[list[CallersId | None], list[FeatureName], list[SentValue]])


def record_rows(
    ctx: Context,
    job: RunningJob,
    version: Version,
    reader: ModelReader,
    names: list[str],
    id_position: int,
    progress: Progress,
) -> Path:
    """Record every row, with its values in the columns `names`. Returns a file of the decisions' IDs, one a line."""
    total = reader.dataset.rows
    parts = [range(total)[part] for part in blocks(total, _ROWS_A_READ)]
    for rows in parts:  # a recorded decision cannot be taken back, so check all first
        progress(0.1 * rows.start / total, "checking")
        _check(version, reader, names, id_position, rows)
    path = reader.cells.engine.folder / "decisions.csv"
    done = 0
    with path.open("w") as file:
        for rows in parts:
            ids = _applicant_ids(reader, id_position, rows)
            by_row = zip(*reader.values(names, rows), strict=True)
            features = [dict(zip(names, values, strict=True)) for values in by_row]
            # The keys make a second attempt at the job find the first one's decisions.
            key_at = partial(_key, job.id, rows)
            progress(0.1 + 0.9 * done / total, "recording")
            for recorded in record_decisions(ctx, job.caller, version, ids, features, key_at=key_at):
                file.write("\n".join(recorded) + "\n")
                first = done - rows.start
                _erase_again(ctx, job, reader.dataset, zip(recorded, ids[first : first + len(recorded)], strict=True))
                done += len(recorded)
                progress(0.1 + 0.9 * done / total, "recording")
    return path


def _erase_again(ctx: Context, job: RunningJob, dataset: Dataset, recorded: Iterable[tuple[str, str | None]]) -> None:
    """Of decisions just recorded, each with its applicant's ID, erase those about someone who has been erased.

    An erasure marks the data set before it reads the log. So either it finds a decision, or this finds its mark.
    """
    with ctx.db.read() as connection:
        marks = marks_on(connection, dataset)
    if marks and (theirs := [id for id, applicant in recorded if mark_of(dataset, applicant or "") in marks]):
        erase_decisions(ctx, theirs, job.caller)


def _key(job_id: str, rows: range, at: int) -> str:
    return f"{job_id}:{rows[at]}"


def _applicant_ids(reader: ModelReader, position: int, rows: range) -> list[str | None]:
    (ids,) = reader.cells.engine.columns(reader.cells.as_written_sql(position, rows)).values()
    return ids


def _check(version: Version, reader: ModelReader, names: list[str], id_position: int, rows: range) -> None:
    """Refuse what a request could not hold. Routing has read the model's numbers, and any number can be stored."""
    routed = {column.name for column in version.decider.columns if column.type == "numeric"}
    ids = _applicant_ids(reader, id_position, rows)
    others = [name for name in names if name not in routed]
    with suppress(ValidationError):
        _STORABLE.validate_python((ids, names, chain.from_iterable(map(set, reader.values(others, rows)))))
        return
    for row, id, *values in zip(rows, ids, *reader.values(names, rows), strict=True):
        try:
            Applicant(applicant_id=id, features=dict(zip(names, values, strict=True)))
        except ValidationError as error:
            first = error.errors()[0]
            detail = (
                f"Row {row + 1:,} cannot be recorded: {'.'.join(map(str, first['loc'][:2]))}: {first['msg']}."
                " Nothing was recorded."
            )
            raise Invalid("unreadable_value", detail, "dataset") from None
