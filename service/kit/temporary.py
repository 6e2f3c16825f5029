"""Temporary folders, which may hold applicants' data, and so must not outlast a process that is killed.

A process holds a lock on each folder that it is using, and the kernel drops the lock however the process ends. So any
process can tell which folders have been abandoned, even among several servers that share one `TMPDIR`.
"""

import fcntl
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "whytree-scratch-"
_SECONDS_BETWEEN_SWEEPS = 30

_in_use: set[Path] = set()


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A new folder, which is gone when the block ends."""
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        with _locked(folder) as is_ours:
            if not is_ours:
                continue  # a sweep came between making it and locking it
            _in_use.add(folder)
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
                _in_use.discard(folder)
            return


def adopt_folder(folder: Path) -> None:
    """Count a parent's folder as this process's own, to be removed if the parent is killed."""
    _in_use.add(folder)


def remove_own_folders() -> None:
    """Remove the folders that this process is using, since it is about to exit without unwinding its threads."""
    for folder in list(_in_use):
        with suppress(OSError):  # under a new name, the threads that still run can add nothing to it
            shutil.rmtree(folder.rename(f"{folder}-ended"), ignore_errors=True)


def remove_abandoned_folders() -> None:
    """Remove the folders whose processes have ended."""
    with suppress(OSError):  # there may be no usable temporary folder, which whoever needs one will report
        for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with suppress(OSError), _locked(folder) as is_abandoned:  # another user's cannot be opened
                if is_abandoned:
                    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def sweeping_folders() -> Iterator[None]:
    """Remove abandoned folders now, at intervals, and when the block ends."""
    done = threading.Event()

    def sweep() -> None:
        while not done.wait(_SECONDS_BETWEEN_SWEEPS):
            remove_abandoned_folders()

    remove_abandoned_folders()
    threading.Thread(target=sweep, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        remove_abandoned_folders()


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Try to lock the folder for the block. False if someone else has it, or it is gone."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        yield False
        return
    try:
        yield _try_lock(descriptor) and folder.exists()
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
