"""A scoring's rows as decisions in the log."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from whytree.core.kit.feedback import Progress
from whytree.service.datasets.matrix import ModelReader
from whytree.service.deciding.decisions import Applicant, record_decisions
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.registry.version import Version

_ROWS_A_READ = 20_000
_ROWS_A_COMMIT = 500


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
    rows = reader.dataset.rows
    for start, _ in _batches(
        reader, names, id_position
    ):  # a recorded decision cannot be taken back, so check all first
        progress(0.2 * start / rows, "checking")
    path = reader.cells.engine.folder / "decisions.csv"
    with path.open("w") as file:
        for start, applicants in _batches(reader, names, id_position):
            progress(0.2 + 0.8 * start / rows, "recording")
            # The key makes a second attempt at the job find the first one's decisions.
            ids = record_decisions(
                ctx,
                job.caller,
                version,
                [each.applicant_id for each in applicants],
                [each.features for each in applicants],
                key=f"{job.id}:{start}",
            )
            file.writelines(f"{id}\n" for id in ids)
    return path


def _batches(reader: ModelReader, names: list[str], id_position: int) -> Iterator[tuple[int, list[Applicant]]]:
    for start in range(0, reader.dataset.rows, _ROWS_A_READ):
        rows = range(start, min(start + _ROWS_A_READ, reader.dataset.rows))
        ids = reader.cells.engine.run(reader.cells.as_written_sql(id_position, rows))
        applicants = []
        for row, (id,), features in zip(rows, ids, reader.values(names, rows), strict=True):
            try:
                applicants.append(Applicant(applicant_id=id, features=features))
            except ValidationError as error:
                first = error.errors()[0]
                detail = (
                    f"Row {row + 1:,} cannot be recorded: {'.'.join(map(str, first['loc'][:2]))}: {first['msg']}."
                    " Nothing was recorded."
                )
                raise Invalid("unreadable_value", detail, "dataset") from None
        for offset in range(0, len(applicants), _ROWS_A_COMMIT):
            yield start + offset, applicants[offset : offset + _ROWS_A_COMMIT]
