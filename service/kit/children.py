"""Starting child processes, and ending them with their parent.

Every child watches a pipe or a socket whose other end its parent holds. The kernel closes that end however the parent
ends, SIGKILL included, so no child is left behind with applicants' data or a share of the CPU.
"""

import multiprocessing
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing.connection import Listener
from multiprocessing.process import BaseProcess
from typing import NoReturn

from whytree.service.kit.temporary import remove_own_folders

_LONGEST_SOCKET_FOLDER = 70  # bytes. A socket's whole path may have only about 100.


def start_child(work: Callable[..., object], *arguments: object) -> BaseProcess:
    """Run `work(*arguments)` in a new interpreter."""
    child = multiprocessing.get_context("spawn").Process(target=_be_child, args=(work, *arguments), daemon=True)
    child.start()
    return child


def start_connected_child(work: Callable[..., object], *arguments: object, preload: str) -> socket.socket:
    """Run `work(connection, *arguments)` in a child, and return the connection's other end. Closing it ends the child.

    The child is forked from a process that has only imported the module `preload`, so it is ready in a moment.
    """
    _choose_socket_folder()
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload([preload])
    ours, theirs = socket.socketpair()
    with theirs:
        forks.Process(target=_be_connected_child, args=(work, theirs, *arguments), daemon=True).start()
    return ours


def start_pool(size: int) -> ProcessPoolExecutor:
    """Start a pool of processes, for a command that has no threads and no open connections.

    A fork spares each process the second that it takes to import the code.
    """
    method = "fork" if sys.platform == "linux" else "spawn"
    return ProcessPoolExecutor(size, multiprocessing.get_context(method), _exit_with_parent)


def start_command(*arguments: str, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Run a `whytree` command, which learns of its parent's end from `when_input_closes`."""
    return subprocess.Popen([sys.executable, "-m", "whytree", *arguments], stdin=subprocess.PIPE, env=environment)


def when_input_closes(action: Callable[[], object]) -> None:
    """Call `action` on a thread when standard input closes."""
    _when_closed(sys.stdin.fileno(), action)


def when_parent_ends(action: Callable[[], object]) -> None:
    """Call `action` on a thread when the parent ends, if `multiprocessing` started this process, as uvicorn's does."""
    if parent := multiprocessing.parent_process():
        _when_closed(parent.sentinel, action)


def exit_now(status: int = 0) -> NoReturn:
    """End this process without waiting for its threads, and leave none of its temporary folders."""
    remove_own_folders()
    os._exit(status)


@cache
def _choose_socket_folder() -> None:
    """Have `multiprocessing` keep its sockets under /tmp, if `TMPDIR` is too long a path for them."""
    usual = tempfile.gettempdir()
    if len(os.fsencode(usual)) > _LONGEST_SOCKET_FOLDER:
        tempfile.tempdir = "/tmp"
        try:
            Listener().close()  # the first socket settles the folder for all that follow
        finally:
            tempfile.tempdir = usual


def _be_child(work: Callable[..., object], *arguments: object) -> None:
    _exit_with_parent()
    work(*arguments)


def _be_connected_child(work: Callable[..., object], connection: socket.socket, *arguments: object) -> None:
    multiprocessing.current_process().daemon = False  # so that it may start children of its own
    _when_closed(connection.fileno(), exit_now)
    work(connection, *arguments)


def _exit_with_parent() -> None:
    when_parent_ends(lambda: exit_now(1))


def _when_closed(descriptor: int, action: Callable[[], object]) -> None:
    def watch() -> None:
        poller = select.poll()
        poller.register(descriptor, select.POLLHUP)
        poller.poll()
        action()

    threading.Thread(target=watch, daemon=True).start()
