"""The process that has imported whytree, and forks a copy of itself for each `stand_in.py` that asks."""

import fcntl
import gc
import marshal
import multiprocessing
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from importlib import import_module

import numpy as np

from whytree.core import TreeClassifier
from whytree.service.app.factory import FEATURES

MODULES = (
    *(f"whytree.service.{feature}.routes" for feature in FEATURES),
    *(f"whytree.service.app.{name}" for name in ("cli", "handlers", "serving")),
    "whytree.service.kit.database.upgrade",
    "whytree.service.kit.jobs.worker",
    "matplotlib.figure",
    "psycopg",
    "scipy.optimize",
    "scipy.stats",
)
# Variables that count only while Python starts or imports. A process that differs in one needs a Python of its own.
READ_AT_START = (
    "PYTHONPATH",
    "PYTHONHASHSEED",
    "HOME",
    "XDG_CACHE_HOME",
    "WHYTREE_CACHE_DIR",
    "_WHYTREE_METRICS_FOLDER",
)
MOST_DESCRIPTORS = 200


def preload():
    for module in MODULES:
        import_module(module)
    rows = np.arange(40.0).reshape(20, 2)
    TreeClassifier(max_depth=1).fit(rows, rows[:, 0] > 9).predict(rows)  # starts Numba
    gc.freeze()


def next_caller(listener):
    """Fork for each connection, and return it in the fork. The original exits when its input closes."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return connection
        connection.close()
    os._exit(0)


def can_run(request):
    return all(request["environment"].get(name) == os.environ.get(name) for name in READ_AT_START)


def watch(connection, process_id):
    """Tell the stand-in how the process ends.

    If the stand-in is killed, the kernel kills the process as the connection closes, so before any parent can notice.
    """
    fcntl.fcntl(connection, fcntl.F_SETOWN, process_id)
    fcntl.fcntl(connection, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(connection, fcntl.F_SETFL, os.O_ASYNC)
    with suppress(OSError):
        connection.sendall(b"%d\n" % process_id)
        _, status = os.waitpid(process_id, 0)
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def take_place(request, received, program):
    """Give this process the stand-in's group, files, folder and environment."""
    os.setpgid(0, request["group"])
    spares = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, 2 * MOST_DESCRIPTORS) for descriptor in received]
    for descriptor in received:
        os.close(descriptor)
    for spare, number in zip(spares, request["descriptors"], strict=True):
        os.dup2(spare, number)
        os.close(spare)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    tempfile.tempdir = None
    sys.executable = program  # so that its own children start quickly too
    multiprocessing.set_executable(program)


def run(arguments):
    """Do what Python does with these arguments."""
    arguments = [argument for argument in arguments if argument != "-P"]  # this process has it already
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        sys.modules["__main__"] = type(sys)("__main__")
        exec(arguments[1], vars(sys.modules["__main__"]))
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


def main(program):
    preload()
    listener = socket.create_server(f"{program}.socket", family=socket.AF_UNIX)
    print("ready", flush=True)
    connection = next_caller(listener)
    _, received, _, _ = socket.recv_fds(connection, 1, MOST_DESCRIPTORS)
    with connection.makefile("rb") as stream:
        request = marshal.load(stream)
    if not can_run(request):
        connection.sendall(b"0\n")
        os._exit(0)
    if process_id := os.fork():
        for descriptor in received:
            os.close(descriptor)
        watch(connection, process_id)
    connection.close()
    take_place(request, received, program)
    run(request["arguments"])


if __name__ == "__main__":
    main(sys.argv[1])
