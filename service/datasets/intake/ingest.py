"""From an uploaded file to a stored data set."""

import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from whytree.service.datasets.formats.staging import past_limit
from whytree.service.datasets.intake.parsing import Parser
from whytree.service.datasets.schemas import Dataset, UploadOptions
from whytree.service.datasets.storage.files import new_file, write_growing_file
from whytree.service.datasets.storage.scratch import scratch_folder, synced_steadily
from whytree.service.datasets.storage.store import add_dataset, get_dataset
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import new_id, now
from whytree.service.kit.errors import Invalid


def _readers(ctx: Context) -> threading.Semaphore:
    return threading.Semaphore(ctx.settings.concurrent_uploads)


def create_dataset(
    ctx: Context,
    path: Path,
    sha256: str,
    options: UploadOptions,
    caller: Caller,
    *,
    id: str | None = None,
    parser: Parser | None = None,
) -> Dataset:
    """Read and store the file at `path`, which is left as it is."""
    size = path.stat().st_size
    check_upload_size(ctx, size)
    given = options.model_dump(exclude_defaults=True, exclude={"name", "corrects"})
    corrections = [] if options.corrects is None else _corrections(get_dataset(ctx, options.corrects), sha256, given)
    parser = parser or Parser(ctx.settings)
    with ctx.part(_readers), scratch_folder() as folder, synced_steadily(folder), new_file(ctx) as file_id:
        parsed = parser.parse(path.resolve(), options, folder, partial(write_growing_file, ctx, file_id))
        dataset = Dataset(
            id=id or new_id(),
            name=options.name or path.name,
            rows=parsed.rows,
            sha256=sha256,
            bytes=size,
            created_at=now(),
            format=parsed.format,
            options=given,
            corrects=options.corrects,
            corrections=corrections,
            columns=[column.profile for column in parsed.columns],
            warnings=parsed.warnings,
            readings={column.profile.name: column.reading for column in parsed.columns},
            positions={column.profile.name: column.position for column in parsed.columns},
            file_id=file_id,
        )
        with ctx.db.write() as connection:
            add_dataset(connection, dataset)
            record_event(connection, caller, "dataset_created", dataset.id, {"name": dataset.name, "sha256": sha256})
    return dataset


def _corrections(earlier: Dataset, sha256: str, options: Mapping[str, object]) -> list[str]:
    """The options that were added or dropped, as they are written in a query."""
    if sha256 != earlier.sha256:
        detail = f"This is not the file that {earlier.name!r} was read from. Send that file, or upload this one as new."
        raise Invalid("another_file", detail, "file")
    before, after = (
        [f"{name}={each}" for name, value in given.items() for each in (value if isinstance(value, list) else [value])]
        for given in (earlier.options, options)
    )
    return [new for new in after if new not in before] + [f"without {old}" for old in before if old not in after]


def check_upload_size(ctx: Context, size: int) -> None:
    """Refuse an upload of `size` bytes if that is past the limit."""
    if size > ctx.settings.max_upload_bytes:
        raise past_limit("The upload has more than {:,} bytes", ctx.settings, "max_upload_bytes")
