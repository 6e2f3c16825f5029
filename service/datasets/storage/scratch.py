"""Scratch folders whose large files do not hold up the database, which often shares their disk."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from whytree.service.kit.temporary import temporary_folder

_LARGE_BYTES = 2**26
_SECONDS_BETWEEN_SYNCS = 0.05


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder that is gone when the block ends. Freeing gigabytes takes seconds, so a thread waits for that."""
    with ExitStack() as held:
        with temporary_folder() as folder:
            yield folder
            large = [held.enter_context(path.open("rb")) for path in _large_files(folder)]
        if large:
            threading.Thread(target=held.pop_all().close, daemon=True).start()


@contextmanager
def synced_steadily(folder: Path) -> Iterator[None]:
    """Sync a folder's large files as they grow.

    Left alone, the kernel writes gigabytes in one burst, and a decision's commit waits seconds behind them.
    """
    done = threading.Event()

    def sync() -> None:
        while not done.wait(_SECONDS_BETWEEN_SYNCS):
            with suppress(OSError):  # a file was replaced, or the disk is full, which its writer will report
                for path in _large_files(folder):
                    with path.open("rb") as file:
                        os.fsync(file.fileno())

    threading.Thread(target=sync, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _large_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.is_file() and path.stat().st_size > _LARGE_BYTES]
