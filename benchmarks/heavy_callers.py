"""The p99 of single recorded decisions beside each kind of heavy caller, as a ratio to that of an idle server.

    python -m benchmarks.heavy_callers [--cases verify waiters] [--seconds 8]

One process with its default settings, on SQLite. One client asks /predict 200 times a second, on a depth-8 tree. A
request's time runs from when it was due, so a stall counts against every request that it delays. The heavy callers
run in another process, and ask again as soon as they are answered. The large tree has no limits, on 130,000 rows.
"""

import argparse
import http.client
import itertools
import json
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.applicants import new_applicants, train_loans, upload_loans
from benchmarks.fill import fill_log
from benchmarks.report import print_machine, print_table
from tests.client import ok
from tests.processes import Server
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings

_RATE = 200
_WARM_SECONDS = 2
_APPLICANTS = new_applicants(1000)
_LARGE = "/models/large/versions/1"


class Caller(NamedTuple):
    name: str
    path: str
    body: Any = None
    clients: int = 1


def _batch(model: str, rows: int, record: bool) -> dict[str, Any]:
    return {"model": model, "record": record, "rows": [{"features": _APPLICANTS[row % 1000]} for row in range(rows)]}


_CASES = {
    "waiters": Caller("513 clients waiting for a job", "/jobs/{job}?wait=60", clients=513),
    "explain": Caller("/explain/batch, 600 rows, large tree", "/explain/batch", _batch("large", 600, False)),
    "what-ifs": Caller("Two /predict/batch, 10,000 what-ifs", "/predict/batch", _batch("loans", 10_000, False), 2),
    "batch": Caller("/predict/batch, 1,000 rows, recorded", "/predict/batch", _batch("loans", 1000, True)),
    "large-batch": Caller("/predict/batch, 10,000 rows, recorded", "/predict/batch", _batch("loans", 10_000, True)),
    "verify": Caller("Six verifications", "/decisions/verify", clients=6),
    "csv": Caller("The log as CSV", "/decisions?format=csv"),
    "json": Caller("The large tree as JSON", f"{_LARGE}/tree"),
    "sql": Caller("The large tree as SQL", f"{_LARGE}/tree?format=sql"),
    "svg": Caller("The large tree as SVG", f"{_LARGE}/tree?format=svg"),
    "console": Caller("The large tree's page in the console", f"/console{_LARGE}"),
}


def _keep_asking(port: int, caller: Caller, answered: "Synchronized[int]") -> None:
    body = caller.body and json.dumps(caller.body).encode()

    def ask() -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        while True:
            connection.request("POST" if body else "GET", caller.path, body)
            response = connection.getresponse()
            if response.status != 200:
                print(f"{caller.name}: {response.status} {response.read()!r}", flush=True)
                os._exit(1)
            while response.read(2**20):
                pass
            with answered.get_lock():
                answered.value += 1

    os.nice(10)  # a real caller would be on another machine
    for _ in range(caller.clients):
        threading.Thread(target=ask, daemon=True).start()
    threading.Event().wait()


@contextmanager
def _beside(server: Server, caller: Caller) -> Iterator["Synchronized[int]"]:
    """The callers leave without their last answers."""
    answered = multiprocessing.Value("i")
    process = multiprocessing.get_context("fork").Process(target=_keep_asking, args=(server.port, caller, answered))
    process.start()
    try:
        time.sleep(_WARM_SECONDS)
        yield answered
        if not process.is_alive():
            raise RuntimeError(f"{caller.name}: the heavy caller was refused")
    finally:
        process.kill()
        process.join()


def _decide(server: Server, seconds: float) -> tuple[float, float, float, int]:
    """The median, p99 and longest time in milliseconds, and how many were refused."""
    bodies = itertools.cycle([json.dumps({"model": "loans", "features": each}).encode() for each in _APPLICANTS])
    times, refused, start = [], 0, time.perf_counter()
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        for due in start + np.arange(seconds * _RATE) / _RATE:
            time.sleep(max(0, due - time.perf_counter()))
            connection.request("POST", "/predict", next(bodies))
            response = connection.getresponse()
            response.read()
            times.append(1000 * (time.perf_counter() - due))
            refused += response.status != 200
    return float(np.median(times)), float(np.percentile(times, 99)), float(max(times)), refused


def _prepare(url: str, folder: Path) -> dict[str, Any]:
    """Train both trees and fill the log. Returns the large tree's version."""
    with Server(url, folder) as server:
        train_loans(server.client, upload_loans(server.client), "loans", max_depth=8)
        large = train_loans(server.client, upload_loans(server.client, 130_000), "large")
    ctx = Context(Settings(database_url=url))
    fill_log(ctx, "loans", _APPLICANTS, 200_000)
    ctx.db.close()
    return large


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=list(_CASES), default=list(_CASES))
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--folder", type=Path, help="where the database goes; it must be on a real disk")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, so that no server outlives the run
    print_machine("fastapi", "uvicorn")
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name).resolve()
        url = f"sqlite:///{folder}/whytree.db"
        large = _prepare(url, folder)
        with Server(url, folder, "--no-worker", worker_niceness=10) as server:
            training = {"model": "queued", "dataset": large["dataset"], "target": "status"}
            job = ok(server.client.post("/train", json=training), 202)["id"]
            ok(server.client.get(_LARGE))  # starts the first helper
            _decide(server, _WARM_SECONDS)
            idle = _decide(server, options.seconds)
            lines = [["None", 1.0, *idle, None]]
            for caller in map(_CASES.__getitem__, options.cases):
                with _beside(server, caller._replace(path=caller.path.format(job=job))) as answered:
                    figures = _decide(server, options.seconds)
                    lines.append([caller.name, figures[1] / idle[1], *figures, answered.value])
    print_table(
        f"{_RATE} decisions a second for {options.seconds:g} s; the large tree has {large['leaves']:,} leaves",
        ["Heavy caller", "p99, ratio to idle", "p50, ms", "p99, ms", "Longest, ms", "Refused", "Heavy answers"],
        lines,
    )


if __name__ == "__main__":
    main()
