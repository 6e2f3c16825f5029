"""From a file to its cells and columns, in a process of its own unless the file is small and plain.

That process yields the CPU to decisions, holds no lock that they need, returns its memory when it ends, and
takes only itself down if a parser crashes on a damaged file.
"""

import os
import pickle
import select
import shutil
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeAlias

import duckdb

from whytree.core.feedback import Notice
from whytree.service.datasets.engine import open_engine
from whytree.service.datasets.formats.detect import is_packed, stage
from whytree.service.datasets.formats.staging import CELLS_FILE, Intake, past_limit
from whytree.service.datasets.profile import Described, describe_columns
from whytree.service.datasets.schemas import UploadOptions
from whytree.service.datasets.settings import DatasetSettings
from whytree.service.errors import Invalid, Problem

if TYPE_CHECKING:  # the child starts sooner without it
    from whytree.service.settings import Settings

IsGrowing: TypeAlias = Callable[[], bool]
Store: TypeAlias = Callable[[Path, IsGrowing], None]

_SMALL_BYTES = 2**18
_POLL_MILLISECONDS = 20


@dataclass(frozen=True)
class Parsed:
    format: str
    rows: int
    columns: list[Described]
    warnings: list[Notice]


def parse_file(settings: "Settings", path: Path, options: UploadOptions, folder: Path, store: Store) -> Parsed:
    """`store` runs while the file of cells is written, and then while the columns are described."""
    own_settings = DatasetSettings(**{name: getattr(settings, name) for name in DatasetSettings.model_fields})
    arguments = own_settings, path, options, folder
    if path.stat().st_size <= _SMALL_BYTES and not is_packed(path):
        _, parsed = _steps(*arguments)
        store(folder / CELLS_FILE, lambda: False)
    else:
        parsed = _parse_in_child(settings.worker_niceness, arguments, partial(store, folder / CELLS_FILE))
    assert isinstance(parsed, Parsed)
    return parsed


def _steps(settings: DatasetSettings, path: Path, options: UploadOptions, folder: Path) -> Iterator[Path | Parsed]:
    with open_engine(settings, folder, path) as engine:
        intake = Intake(engine, options, settings)
        try:
            staged = stage(intake, path)
            yield staged.cells.path
            columns = describe_columns(intake, staged)
        except (duckdb.OutOfMemoryException, MemoryError):
            raise past_limit(
                "Reading the file needs more than {:,} bytes of memory", settings, "file_memory_bytes"
            ) from None
    yield Parsed(staged.format, staged.cells.rows, columns, intake.warnings)


def _parse_in_child(niceness: int, arguments: tuple[object, ...], store: Callable[[IsGrowing], None]) -> object:
    # Pickles pass only between these two processes of ours. None is stored, and none comes from a user.
    command = [sys.executable, "-P", "-c", f"import {__name__} as parsing; parsing.serve_parent({niceness})"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin and child.stdout
        messages, written = child.stdout, False

        def is_growing() -> bool:
            nonlocal written
            if not written and _has_message(messages):
                written = bool(_receive(messages))
            return not written

        try:
            pickle.dump(arguments, child.stdin)
            child.stdin.flush()
            store(is_growing)
            return _receive(messages)
        finally:
            child.kill()


def _has_message(messages: IO[bytes]) -> bool:
    poll = select.poll()
    poll.register(messages, select.POLLIN)
    return bool(poll.poll(_POLL_MILLISECONDS))


def _receive(messages: IO[bytes]) -> object:
    try:
        message = pickle.load(messages)
    except EOFError:
        detail = "The file is damaged, or needs more memory than the server has. Save the table alone as CSV."
        raise Invalid("unreadable_file", detail, "file") from None
    if isinstance(message, Exception):
        raise message
    return message


def serve_parent(niceness: int) -> None:
    """The child's side of `_parse_in_child`."""
    os.nice(niceness)
    arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, args=[arguments[-1]], daemon=True).start()
    try:
        for step in _steps(*arguments):
            _send(step)
    except Problem as problem:
        _send(problem)
    except Exception:
        _send(RuntimeError(traceback.format_exc()))


def _send(message: object) -> None:
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _end_with_parent(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
