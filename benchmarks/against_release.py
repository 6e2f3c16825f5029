"""This release beside an earlier one: single decisions, explanations, batches and a large exact fit.

    python -m benchmarks.against_release --released CHECKOUT [--cases single explain batch brief fit growth]

It needs wrk. Each release trains its own default scorecard on the same synthetic loans of 23 features, and the same
depth-8 tree on 14. Each server is one process with its default settings, on SQLite. Every case has a log of its own,
which starts empty. The two sides of a ratio take turns, and a ratio is the median of those of the rounds.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil

from benchmarks.applicants import past_loans
from benchmarks.load import NEW_ID, empty_endpoint, install_mlserver, mlserver, wrk
from benchmarks.report import print_machine, print_table
from benchmarks.workloads import synthetic
from tests.client import ok, train, upload
from tests.processes import Server

CASES = ("single", "explain", "batch", "brief", "fit", "growth")
_THIS = Path(__file__).resolve().parent.parent
_BATCH_ROWS = 1000
_MORE_FEATURES = 9
_FITTED_ROWS = 1_000_000
# It runs under either release, so it uses only what both have. The first fit loads the kernels.
_TIME_FITS = """
import sys, timeit, numpy
from whytree.core import TreeClassifier
X, y = numpy.load(sys.argv[1]).values()
print(min(timeit.repeat(lambda: TreeClassifier(max_depth=int(sys.argv[2]) or None).fit(X, y), number=1, repeat=4)))
"""

Rate = Callable[[], float]
"""Measures once, and gives rows a second."""


class Release(NamedTuple):
    checkout: Path
    files: dict[str, bytes]  # its own exports, by model


def wide_loans(rows: int, seed: int) -> pd.DataFrame:
    """The usual loans, with more balances that each say a little of the outcome."""
    loans = past_loans(rows, seed)
    random = np.random.default_rng([seed, 1])
    lean = np.where(loans.status == "repaid", -0.2, 0.2)
    balances = {
        f"balance_{at}": np.round(4000 + 1000 * (random.normal(size=rows) + lean)) for at in range(_MORE_FEATURES)
    }
    return loans.assign(**{name: values.astype(int) for name, values in balances.items()})


def _applicants(model: str, rows: int = _BATCH_ROWS) -> list[dict[str, Any]]:
    loans = wide_loans(rows, 1) if model == "card" else past_loans(rows, 1)
    return [
        {"applicant_id": f"A-{NEW_ID}", "features": each} for each in loans.drop(columns="status").to_dict("records")
    ]


class Bench:
    """Starts servers of either release, and measures them."""

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder = folder
        self.options = options
        self._numbers = count()
        self.this = self._trained(_THIS)
        self.released = self._trained(options.released)

    def _server(self, checkout: Path, *arguments: str) -> Server:
        url = f"sqlite:///{self.folder}/{next(self._numbers)}.db"
        server = Server(url, self.folder, *arguments, worker_niceness=10)
        server.env["PYTHONPATH"] = f"{checkout / 'src'}:{checkout}"
        return server

    def _trained(self, checkout: Path) -> Release:
        requests = {
            "tree": (past_loans(30_000), {"params": {"max_depth": 8}}),
            "card": (wide_loans(30_000, 0), {"family": "scorecard"}),
        }
        with self._server(checkout) as server:
            api = server.client
            for name, (loans, options) in requests.items():
                train(
                    api, upload(api, loans.to_csv(index=False).encode()), "status", name, favorable="repaid", **options
                )
            return Release(checkout, {name: api.get(f"/models/{name}/versions/1/export").content for name in requests})

    @contextmanager
    def serving(self, release: Release) -> Iterator[Server]:
        with self._server(release.checkout, "--no-worker") as server:
            for name, file in release.files.items():
                ok(server.client.post(f"/models/{name}/import", content=file), 201)
            yield server

    def singles(self, url: str, model: str) -> Rate:
        bodies = [{"model": model, **each} for each in _applicants(model)]
        wrk(url, bodies, 1, 32, {})  # warms every cache
        return lambda: wrk(url, bodies, self.options.seconds, 32, {}).rate

    def batches(self, server: Server, model: str, **more: Any) -> Rate:
        body = {"model": model, "rows": _applicants(model), **more}
        url = f"{server.url}/predict/batch"

        def rate() -> float:
            with ThreadPoolExecutor(4) as pool:  # wrk ends by hanging up, which ends the helpers. This starts them
                list(
                    pool.map(
                        lambda _: server.client.post(url, json=body | {"record": False}).raise_for_status(), range(6)
                    )
                )
            return wrk(url, [body], self.options.seconds, 4, {}).rate * _BATCH_ROWS

        return rate

    def in_turns(self, *rates: Rate) -> list[list[float]]:
        """Each one's rate in each round."""
        return [
            list(own) for own in zip(*([rate() for rate in rates] for _ in range(self.options.rounds)), strict=True)
        ]


def _line(work: str, against: str, own: list[float], other: list[float]) -> list[object]:
    ratios = [one / two for one, two in zip(own, other, strict=True)]
    ratio = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    return [work, round(median(own)), against, round(median(other)), ratio]


def _single(bench: Bench) -> Iterator[list[object]]:
    for model in ("tree", "card"):
        with (
            bench.serving(bench.this) as this,
            bench.serving(bench.released) as old,
            empty_endpoint(bench.folder) as url,
        ):
            urls = (f"{this.url}/predict", f"{old.url}/predict", url)
            now, before, empty = bench.in_turns(*(bench.singles(each, model) for each in urls))
        yield _line(f"Recorded /predict, {model}", "The empty endpoint", now, empty)
        yield _line("The same", "The release", now, before)


def _explain(bench: Bench) -> Iterator[list[object]]:
    with bench.serving(bench.this) as this, bench.serving(bench.released) as old:
        rates = bench.in_turns(*(bench.singles(f"{each.url}/explain", "card") for each in (this, old)))
    yield _line("Recorded /explain, card", "The release", *rates)


def _batch(bench: Bench) -> Iterator[list[object]]:
    with bench.serving(bench.this) as this, bench.serving(bench.released) as old:
        rates = bench.in_turns(*(bench.batches(each, "card") for each in (this, old)))
    yield _line("Recorded batches, card", "The release", *rates)


def _brief(bench: Bench) -> Iterator[list[object]]:
    install_mlserver(bench.options.mlserver)
    for model, table in (("tree", past_loans(24_000)), ("card", wide_loans(24_000, 0))):
        table = table[[*table.columns.drop("status"), "status"]]
        coded = table.select_dtypes(exclude="number").apply(lambda column: column.astype("category").cat.codes)
        rows = table.assign(**dict(coded.items())).to_numpy(float)
        sent = rows[:_BATCH_ROWS, :-1]
        body = {"inputs": [{"name": "x", "shape": sent.shape, "datatype": "FP64", "data": sent.ravel().tolist()}]}
        with bench.serving(bench.this) as this, mlserver(bench.options.mlserver, rows, bench.folder) as url:

            def peer(url: str = url, body: dict[str, Any] = body) -> float:
                return wrk(url, [body], bench.options.seconds, 4, {}).rate * _BATCH_ROWS

            rates = bench.in_turns(bench.batches(this, model, record=False, include=["action", "score"]), peer)
        yield _line(f"Batches of what-ifs, action and score, {model}", "MLServer, a tree", *rates)


def _fit(bench: Bench) -> Iterator[list[object]]:
    load = synthetic(_FITTED_ROWS)
    path = bench.folder / "fitted.npz"
    np.savez(path, X=load.X, y=load.y)

    def rate(release: Release, depth: int) -> float:
        environment = os.environ | {"PYTHONPATH": str(release.checkout / "src")}
        command = [sys.executable, "-c", _TIME_FITS, str(path), str(depth)]
        return _FITTED_ROWS / float(subprocess.check_output(command, env=environment))

    for depth, name in ((8, "depth 8"), (0, "fully grown")):
        rates = bench.in_turns(*(partial(rate, release, depth) for release in (bench.this, bench.released)))
        yield _line(f"An exact fit of {load.name}, {name}", "The release", *rates)


def _peak_megabytes(server: Server) -> float:
    """The most memory that any one of a server's processes has held."""
    statuses = (
        Path(f"/proc/{each.pid}/status").read_text() for each in psutil.Process(server.process.pid).children(True)
    )
    return max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1000


def _growth(bench: Bench) -> Iterator[list[object]]:
    """One recorded batch at a time, at two sizes, each on a new server."""
    for rows in (_BATCH_ROWS, 10 * _BATCH_ROWS):
        sent = [each | {"applicant_id": f"A-{at}"} for at, each in enumerate(_applicants("card", rows))]
        with bench.serving(bench.this) as server:
            request = server.client.build_request("POST", "/predict/batch", json={"model": "card", "rows": sent})
            seconds = []
            for _ in range(1 + bench.options.rounds):
                start = time.perf_counter()
                server.client.send(request).raise_for_status()
                seconds.append(time.perf_counter() - start)
            yield [rows, median(seconds[1:]) / rows * 1e6, round(_peak_megabytes(server))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--released", type=Path, required=True, help="a checkout of the earlier release")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--mlserver", type=Path, default=Path(__file__).parent / ".venv", help="its environment")
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="where the databases go; it must be on a real disk")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, so that no server outlives the run
    print_machine("fastapi", "uvicorn", "pydantic")
    measures = {"single": _single, "explain": _explain, "batch": _batch, "brief": _brief, "fit": _fit}
    with ExitStack() as stack:
        bench = Bench(Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder))).resolve(), options)
        lines = [line for case, measure in measures.items() if case in options.cases for line in measure(bench)]
        title = f"Rows a second; medians of {options.rounds} rounds of {options.seconds} s"
        print_table(title, ["Work", "This release", "Against", "Its rate", "Ratio"], lines)
        if "growth" in options.cases:
            print_table("One recorded batch", ["Rows", "µs a row", "Its helper's peak, MB"], list(_growth(bench)))


if __name__ == "__main__":
    main()
