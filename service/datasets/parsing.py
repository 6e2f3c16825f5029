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
from contextlib import closing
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

Store: TypeAlias = Callable[[Path, Callable[[], bool]], None]

_SMALL_BYTES = 2**18
_POLL_MILLISECONDS = 20


@dataclass(frozen=True)
class Parsed:
    format: str
    rows: int
    columns: list[Described]
    warnings: list[Notice]


class Parser:
    """Parses one file. Pickles pass only between it and its child: none is stored, and none comes from a user."""

    def __init__(self, settings: "Settings", expected_bytes: int = 0) -> None:
        """For a file that is known to be large, the child starts up while the file is still arriving."""
        self._settings = DatasetSettings(**{name: getattr(settings, name) for name in DatasetSettings.model_fields})
        self._command = f"import {__name__} as parsing; parsing.serve_parent({settings.worker_niceness})"
        self._child = self._start() if expected_bytes > _SMALL_BYTES else None
        self._written = False

    def parse(self, path: Path, options: UploadOptions, folder: Path, store: Store) -> Parsed:
        """`store` runs while the file of cells is written, and then while the columns are described."""
        arguments = self._settings, path, options, folder
        parsed: object
        if path.stat().st_size <= _SMALL_BYTES and not is_packed(path):
            _, parsed = _steps(*arguments)
            store(folder / CELLS_FILE, lambda: False)
        else:
            child = self._child = self._child or self._start()
            assert child.stdin and child.stdout
            with closing(self):
                _send(arguments, child.stdin)
                store(folder / CELLS_FILE, partial(self._is_growing, child.stdout))
                parsed = _receive(child.stdout)
        assert isinstance(parsed, Parsed)
        return parsed

    def close(self) -> None:
        if self._child:
            with self._child:
                self._child.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-c", self._command], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def _is_growing(self, messages: IO[bytes]) -> bool:
        poll = select.poll()
        poll.register(messages, select.POLLIN)
        if not self._written and poll.poll(_POLL_MILLISECONDS):
            _receive(messages)
            self._written = True
        return not self._written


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
    """The child's side of `Parser`."""
    os.nice(niceness)
    arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, args=[arguments[-1]], daemon=True).start()
    try:
        for step in _steps(*arguments):
            _send(step, sys.stdout.buffer)
    except Problem as problem:
        _send(problem, sys.stdout.buffer)
    except Exception:
        _send(RuntimeError(traceback.format_exc()), sys.stdout.buffer)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _end_with_parent(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
