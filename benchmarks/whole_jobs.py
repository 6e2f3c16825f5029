"""The time and the peak memory of whole jobs, at one size and at a tenth of it. `benchmarks.evaluation` runs these.

Each job has a new server, which first runs the same job on a few rows, to load the compiled code. The seconds are the
job's own, from its start to its end. The memory is the peak of the worker, the process that runs it.
"""

import shutil
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil

from benchmarks.report import print_table
from benchmarks.year_of_decisions import DAYS, MODEL, filled_log, people_with_loans, server_of, trained_database
from tests.client import finish, ok, upload
from tests.processes import Server

_THIS = Path(__file__).resolve().parent.parent
_JOBS = {"evaluation": {"by": {"every": "month"}}, "audit": {"bands": {"age": [25, 62]}}}
_FEW_ROWS = 2000


class Run(NamedTuple):
    seconds: float
    megabytes: float


class WholeJobs:
    """Runs jobs in this release, and in turns with an earlier one if that is given."""

    def __init__(self, folder: Path, released: Path | None, rounds: int) -> None:
        self._folder = folder
        self._checkouts = [_THIS] if released is None else [_THIS, released.resolve()]
        self._rounds = rounds

    def on_the_log(self, decisions: int, block: int) -> None:
        """Evaluate and audit a year of recorded decisions."""
        headings = ["Job", "Decisions", "Seconds", "Peak, MB"]
        if len(self._checkouts) > 1:
            headings += ["The release, s", "Its peak, MB", "Times as fast"]
        lines = [line for size in (decisions // 10, decisions) for line in self._lines(size, block)]
        title = f"A scorecard of 23 features, on SQLite, {block:,} decisions a block; medians of {self._rounds}"
        print_table(title, headings, lines)

    def _lines(self, decisions: int, block: int) -> Iterator[list[object]]:
        filled = filled_log(self._folder, self._checkouts[-1], decisions, block)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            copies = {each: shutil.copy(filled, f"{scratch}/{at}.db") for at, each in enumerate(self._checkouts)}
            for kind in _JOBS:
                rounds = [
                    [_on_decisions(server_of(each, Path(copy)), kind, decisions) for each, copy in copies.items()]
                    for _ in range(self._rounds)
                ]
                this, *released = map(_median, zip(*rounds, strict=True))
                compared = [figure for run in released for figure in (*run, run.seconds / this.seconds)]
                yield [kind.capitalize(), decisions, *this, *compared]

    def scorings(self, rows: int) -> None:
        """Score a data set, off the record and on it, in this release."""
        lines = [line for size in (rows // 10, rows) for line in self._scoring_lines(size)]
        print_table("Scoring with a scorecard of 23 features", ["Recorded", "Rows", "Seconds", "Peak, MB"], lines)

    def _scoring_lines(self, rows: int) -> Iterator[list[object]]:
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            database = Path(shutil.copy(trained_database(self._folder, self._checkouts[-1]), scratch))
            with server_of(_THIS, database) as server:
                files = (people_with_loans(size, 1).to_csv(index_label="id").encode() for size in (_FEW_ROWS, rows))
                few, whole = (upload(server.client, file)["id"] for file in files)
            for record in (False, True):
                request = {"model": MODEL, "applicant_id_column": "id", "record": record}
                with server_of(_THIS, database) as server:
                    finish(server.client, "/scorings", request | {"dataset": few})
                    run, _ = _timed(server, "/scorings", request | {"dataset": whole})
                yield ["Yes" if record else "No", rows, *run]


def _on_decisions(server: Server, kind: str, decisions: int) -> Run:
    route = f"/{kind}s"
    request = {"model": MODEL, **_JOBS[kind]}
    with server:
        (newest,) = ok(server.client.get("/decisions", params={"limit": 1}))["items"]
        lately = datetime.fromisoformat(newest["decided_at"]) - timedelta(days=DAYS * _FEW_ROWS / decisions)
        finish(server.client, route, request | {"decisions": {"from": lately.isoformat()}})
        run, id = _timed(server, route, request | {"decisions": {}})
        covered = ok(server.client.get(f"{route}/{id}"))["population"]["rows"]
    if covered != decisions:
        raise RuntimeError(f"The {kind} covered {covered} of the {decisions} decisions")
    return run


def _timed(server: Server, route: str, request: dict[str, Any]) -> tuple[Run, str]:
    """Run one job. Gives its ID too."""
    job = ok(server.client.post(route, json=request, params={"wait": 300}))
    if job["status"] != "succeeded":
        raise RuntimeError(job)
    took = datetime.fromisoformat(job["ended_at"]) - datetime.fromisoformat(job["started_at"])
    return Run(took.total_seconds(), _peak_of_worker(server)), job["id"]


def _peak_of_worker(server: Server) -> int:
    (worker,) = (each for each in psutil.Process(server.process.pid).children() if "worker" in each.cmdline())
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)


def _median(runs: tuple[Run, ...]) -> Run:
    return Run(*map(median, zip(*runs, strict=True)))
