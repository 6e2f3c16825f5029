"""Upload, train on and score large CSV files through HTTP, on SQLite and on Postgres.

    python -m benchmarks.large_files [--rows 10000000] [--databases sqlite postgres]

Each database gets a synthetic file of `--rows` rows, and one of a tenth as many. Ten million rows need about 15 GB
of scratch space.
"""

import argparse
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import httpx
import numpy as np
import psutil

from benchmarks.report import print_machine, print_table
from tests.client import finish, ok
from tests.processes import Postgres, Server

FEATURES = 20
WARM_UP_ROWS = 20_000
Result = TypeVar("Result")


@dataclass(frozen=True)
class Run:
    rows: int
    duckdb: float
    upload: float
    train: float
    score: float
    download: float
    peak_bytes: int
    predict_seconds: list[float]  # of each recorded /predict that was sent during the upload

    @property
    def total(self) -> float:
        return self.upload + self.train + self.score + self.download


def write_csv(path: Path, rows: int) -> None:
    """Numbers at full precision, nearly all distinct, and a noisy label that depends on five of them."""
    features = ", ".join(f"hash(range, {index})::DOUBLE / 2 ** 62 - 2 AS x{index}" for index in range(FEATURES))
    label = "(x0 + x1 * x2 - abs(x3) + x4 / 2 + hash(range, -1)::DOUBLE / 2 ** 63 > 0)::INTEGER"
    duckdb.execute(f"COPY (SELECT {features}, {label} AS y FROM range({rows})) TO '{path}'").fetchall()


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def convert(path: Path) -> float:
    """DuckDB's own conversion to Parquet, with its defaults."""
    target = path.with_suffix(".parquet")
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false").fetchall()
        seconds, _ = timed(lambda: connection.execute(f"COPY (FROM '{path}') TO '{target}'").fetchall())
    target.unlink()
    return seconds


@contextmanager
def sampled(sample: Callable[[], Result], pause: float) -> Iterator[list[Result]]:
    """Results of `sample`, taken on a thread for as long as the block runs."""
    samples: list[Result] = []
    done = threading.Event()

    def take() -> None:
        while not done.is_set():
            samples.append(sample())
            done.wait(pause)

    thread = threading.Thread(target=take)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def resident_bytes(server: Server) -> int:
    """Of the API, the worker and all their children together. Postgres itself is not counted."""
    root = psutil.Process(server.process.pid)
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def upload(api: httpx.Client, path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(2**20), b"")
        return ok(
            api.post("/datasets", content=blocks, headers={"Content-Length": str(path.stat().st_size)}, timeout=3600),
            201,
        )


def train(api: httpx.Client, model: str, dataset: dict[str, Any]) -> None:
    finish(api, "/train", {"model": model, "dataset": dataset["id"], "target": "y", "params": {"max_depth": 8}})


def download(api: httpx.Client, address: str, path: Path) -> None:
    with api.stream("GET", address, params={"format": "parquet"}) as response, path.open("wb") as file:
        file.writelines(response.raise_for_status().iter_bytes())


def measure(server: Server, path: Path, rows: int) -> Run:
    api, model, scored = server.client, f"large-{rows}", path.with_name("scored.parquet")
    applicant = {"model": "warm", "features": {f"x{index}": 0.5 for index in range(FEATURES)}}
    baseline = convert(path)
    with sampled(lambda: resident_bytes(server), 0.2) as memory:
        with sampled(lambda: timed(lambda: ok(api.post("/predict", json=applicant)))[0], 0.1) as predictions:
            uploading, dataset = timed(lambda: upload(api, path))
        training, _ = timed(lambda: train(api, model, dataset))
        scoring, result = timed(lambda: finish(api, "/scorings", {"model": model, "dataset": dataset["id"]}))
        downloading, _ = timed(lambda: download(api, result["download"], scored))
    assert [(dataset["rows"],)] == duckdb.execute(f"SELECT count(prediction) FROM '{scored}'").fetchall() == [(rows,)]
    return Run(rows, baseline, uploading, training, scoring, downloading, max(memory), predictions)


def run_on(database: str, files: dict[int, Path], warm_up: Path) -> list[Run]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = (
            stack.enter_context(Postgres()).new_database()
            if database == "postgres"
            else f"sqlite:///{folder}/whytree.db"
        )
        server = stack.enter_context(Server(url, folder))
        dataset = upload(server.client, warm_up)  # so that no timing includes compiling
        train(server.client, "warm", dataset)
        finish(server.client, "/scorings", {"model": "warm", "dataset": dataset["id"]})
        return [measure(server, path, rows) for rows, path in files.items()]


def report(runs: dict[str, list[Run]]) -> None:
    every = [(database, run) for database, own in runs.items() for run in own]
    print_table(
        f"Upload, train at depth 8, score and download, {FEATURES} features",
        [
            "Database",
            "Rows",
            "Upload s",
            "Train s",
            "Score s",
            "Download s",
            "Total s",
            "Growth (at most 13)",
            "Peak GB (under 8)",
        ],
        [
            [
                database,
                run.rows,
                run.upload,
                run.train,
                run.score,
                run.download,
                run.total,
                run.total / runs[database][0].total,
                run.peak_bytes / 1e9,
            ]
            for database, run in every
        ],
    )
    print_table(
        "Intake beside DuckDB's conversion to Parquet, and recorded /predict meanwhile",
        ["Database", "Rows", "DuckDB s", "Upload s", "Ratio (at most 3)", "/predict p50 ms", "p99 ms", "Slowest ms"],
        [
            [
                database,
                run.rows,
                run.duckdb,
                run.upload,
                run.upload / run.duckdb,
                *(1000 * np.percentile(run.predict_seconds, [50, 99, 100])).tolist(),
            ]
            for database, run in every
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    arguments = parser.parse_args()
    print_machine("duckdb", "numba")
    duckdb.execute("SET enable_progress_bar = false").fetchall()
    with tempfile.TemporaryDirectory() as folder:
        files = {rows: Path(folder, f"{rows}.csv") for rows in (arguments.rows // 10, arguments.rows)}
        warm_up = Path(folder, "warm-up.csv")
        for rows, path in [*files.items(), (WARM_UP_ROWS, warm_up)]:
            write_csv(path, rows)
        report({database: run_on(database, files, warm_up) for database in arguments.databases})


if __name__ == "__main__":
    main()
