"""From a file to its cells and columns, in a process of its own unless it is small, plain and outside the server.

That process yields the CPU to decisions, holds no lock that they need, returns its memory when it ends, and
takes only itself down if a parser crashes on a damaged file.
"""

import multiprocessing
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeAlias

import duckdb

from whytree.core.kit.feedback import Notice
from whytree.service.datasets.columns.profile import DescribedColumn, describe_columns
from whytree.service.datasets.formats.detect import is_packed, stage
from whytree.service.datasets.formats.staging import CELLS_FILE, Intake, past_limit
from whytree.service.datasets.schemas import UploadOptions
from whytree.service.datasets.storage.engine import open_engine
from whytree.service.kit.children import start_child
from whytree.service.kit.errors import Invalid, Problem
from whytree.service.kit.restarting import in_server
from whytree.service.kit.settings import Settings
from whytree.service.kit.temporary import adopt_folder

Store: TypeAlias = Callable[[Path, Callable[[], bool]], None]

_SMALL_BYTES = 2**18
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Parsed:
    """What parsing found in a file, beside the cells that it wrote."""

    format: str
    rows: int
    columns: list[DescribedColumn]
    warnings: list[Notice]


class Parser:
    """Parses one file. A process pool would not do: it can neither report a step nor kill a parser that is busy."""

    def __init__(self, settings: Settings, expected_bytes: int = 0) -> None:
        """For a file that is known to be large, start the child now, while the file is still arriving."""
        self._settings = settings
        self._niceness = settings.worker_niceness
        self._cleanup = ExitStack()
        self._child = self._start() if expected_bytes > _SMALL_BYTES else None
        self._written = False

    def parse(self, path: Path, options: UploadOptions, folder: Path, store: Store) -> Parsed:
        """Write a file's cells into `folder`, and describe its columns.

        `store` runs all the while, saving the cells.
        """
        arguments = self._settings, path, options, folder
        parsed: object
        if not in_server() and path.stat().st_size <= _SMALL_BYTES and not is_packed(path):
            _, parsed = _steps(*arguments)
            store(folder / CELLS_FILE, lambda: False)
        else:
            with self._cleanup:
                child = self._child or self._start()
                child.send(arguments)
                store(folder / CELLS_FILE, partial(self._is_growing, child))
                parsed = _receive(child)
        assert isinstance(parsed, Parsed)
        return parsed

    def close(self) -> None:
        self._cleanup.close()

    def _start(self) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            process = start_child(_be_child, theirs, self._niceness)
        for last_first in (ours.close, process.join, process.kill):
            self._cleanup.callback(last_first)
        return ours

    def _is_growing(self, child: Connection) -> bool:
        if not self._written and child.poll(_POLL_SECONDS):
            _receive(child)
            self._written = True
        return not self._written


def _steps(settings: Settings, path: Path, options: UploadOptions, folder: Path) -> Iterator[Path | Parsed]:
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


def _receive(child: Connection) -> object:
    try:
        message = child.recv()
    except (EOFError, ConnectionError):
        detail = "The file is damaged, or needs more memory than the server has. Save the table alone as CSV."
        raise Invalid("unreadable_file", detail, "file") from None
    if isinstance(message, Exception):
        raise message
    return message


def _be_child(parent: Connection, niceness: int) -> None:
    os.nice(niceness)
    arguments = parent.recv()
    adopt_folder(arguments[-1])
    try:
        for step in _steps(*arguments):
            parent.send(step)
    except Problem as problem:
        parent.send(problem)
    except Exception:
        parent.send(RuntimeError(traceback.format_exc()))
