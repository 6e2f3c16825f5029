"""The worker that `whytree serve` keeps running."""

import logging
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from whytree.service.kit.children import start_command
from whytree.service.kit.database.database import new_id

log = logging.getLogger(__name__)


@contextmanager
def supervised_worker() -> Iterator[None]:
    """Keep a worker running during the block, and start another whenever it exits."""
    stop = threading.Event()
    # A copy: libraries set variables as this thread imports them, and a child that starts just then fails to exec.
    supervisor = threading.Thread(target=_supervise, args=(stop, os.environ.copy()))
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()


def _supervise(stop: threading.Event, environment: dict[str, str]) -> None:
    worker_id = new_id()  # a successor has the same ID, so DBOS hands it the unfinished jobs at once
    while not stop.is_set():
        with start_command("worker", "--supervised-as", worker_id, environment=environment) as worker:
            while worker.poll() is None and not stop.wait(0.2):
                pass
            _end(worker)
        if not stop.wait(1):
            log.warning("the worker exited with status %d, and is being started again", worker.returncode)


def _end(worker: subprocess.Popen[bytes]) -> None:
    """Ask the worker to stop, and kill it if it has not in five seconds."""
    worker.terminate()
    try:
        worker.wait(5)
    except subprocess.TimeoutExpired:
        worker.kill()
