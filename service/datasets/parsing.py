"""From a file to its cells and columns, in a process of its own unless the file is small and plain.

That process yields the CPU to decisions, holds no lock that they need, returns its memory when it ends, and
takes only itself down if a parser crashes on a damaged file.
"""

import os
import pickle
import shutil
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from whytree.core.feedback import Notice
from whytree.service.datasets.engine import open_engine
from whytree.service.datasets.formats.detect import is_packed, stage
from whytree.service.datasets.formats.staging import Intake, past_limit
from whytree.service.datasets.profile import Described, describe_columns
from whytree.service.datasets.schemas import UploadOptions
from whytree.service.datasets.settings import DatasetSettings
from whytree.service.errors import Invalid, Problem

if TYPE_CHECKING:  # the child starts sooner without it
    from whytree.service.settings import Settings

_SMALL_BYTES = 2**18


@dataclass(frozen=True)
class Parsed:
    format: str
    rows: int
    columns: list[Described]
    warnings: list[Notice]


def parse_file(
    settings: "Settings", path: Path, options: UploadOptions, folder: Path, store: Callable[[Path], None]
) -> Parsed:
    """`store` is given the file of cells as soon as it is written, while the columns are still being described."""
    own_settings = DatasetSettings(**{name: getattr(settings, name) for name in DatasetSettings.model_fields})
    is_slight = path.stat().st_size <= _SMALL_BYTES and not is_packed(path)
    steps = _steps if is_slight else partial(_steps_in_child, settings.worker_niceness)
    for step in steps(own_settings, path, options, folder):
        if isinstance(step, Parsed):
            parsed = step
        else:
            store(step)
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


def _steps_in_child(
    niceness: int, settings: DatasetSettings, path: Path, options: UploadOptions, folder: Path
) -> Iterator[Path | Parsed]:
    # Pickles pass only between these two processes of ours. None is stored, and none comes from a user.
    with subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as parsing; parsing.serve_parent({niceness})"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as child:
        assert child.stdin and child.stdout
        try:
            pickle.dump((settings, path, options, folder), child.stdin)
            child.stdin.flush()
            step = None
            while not isinstance(step, Parsed):
                step = pickle.load(child.stdout)
                if isinstance(step, Exception):
                    raise step
                yield step
        except EOFError:
            detail = (
                "The file is damaged, or needs more memory than WHYTREE_FILE_MEMORY_BYTES allows."
                " Save the table alone as CSV, and send that."
            )
            raise Invalid("unreadable_file", detail, "file") from None
        finally:
            child.kill()


def serve_parent(niceness: int) -> None:
    """The child's side of `_steps_in_child`."""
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
