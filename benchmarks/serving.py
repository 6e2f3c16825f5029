"""Recorded decisions a second under wrk, beside an empty FastAPI endpoint and MLServer.

    python -m benchmarks.serving [--cases predict mlserver] [--seconds 2] [--rounds 5]

It needs wrk and Postgres's server programs. The first run installs MLServer in benchmarks/.venv.

Every whytree server is one process with its default settings: each decision is synced to disk before its answer,
and each request is logged. Cases take turns, round after round, so that a slow moment falls on all alike.
Requests vary over 1,000 applicants and each has a new random ID, which is the worst order for the log's index.
"""

import argparse
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from sqlalchemy import func, select

from benchmarks.applicants import formulas_and_grades, new_applicants, past_loans, ten_rules, train_loans, upload_loans
from benchmarks.load import MLSERVER_VERSION, NEW_ID, Run, empty_endpoint, install_mlserver, mlserver, wrk
from benchmarks.report import print_machine, print_table
from tests.client import ok, train
from tests.processes import Postgres, Server, run_command, wait_until
from whytree.service.kit.database.database import Database
from whytree.service.ledger.tables import decisions

CASES = (
    "mlserver",
    "predict",
    "rules",
    "grades",
    "what-if",
    "explain",
    "scorecard",
    "keys",
    "retries",
    "batch",
    "postgres",
    "training",
    "memory",
)
_PLAIN, _RULED = "/predict, SQLite", "/predict, with ten rules"
_GRADED = "/predict, with five formulas and five grades"
_BATCH_ROWS = 1000
_BATCHES = f"Batches of {_BATCH_ROWS:,} rows, 4 connections"
_APPLICANTS = [{"applicant_id": f"A-{NEW_ID}", "features": features} for features in new_applicants(1000)]


@dataclass
class Case:
    name: str
    url: str
    bodies: list[Any]
    server: Server | None = None  # whose log must hold what was answered
    headers: Mapping[str, str] = field(default_factory=dict)
    rows: int = 1
    connections: int = 32
    during: Callable[[], AbstractContextManager[Any]] = nullcontext
    runs: list[Run] = field(default_factory=list)

    def run(self, seconds: int) -> Run:
        with self.during():
            before = self.server and _recorded(self.server)
            run = wrk(self.url, self.bodies, seconds, self.connections, self.headers)
        if self.server and _recorded(self.server) - before < run.requests * self.rows:
            raise RuntimeError(f"{self.name}: more decisions were answered than recorded")
        return run


def _recorded(server: Server) -> Any:
    database = Database(server.database_url)
    with database.read() as connection:
        count = connection.scalar(select(func.count()).select_from(decisions))
    database.close()
    return count


def _one_row(name: str, server: Server, route: str = "/predict", model: str = "loans", **more: Any) -> Case:
    return Case(name, server.url + route, [{"model": model, **each} for each in _APPLICANTS], server, **more)


def _batch(name: str, server: Server, model: str = "loans", record: bool = True) -> Case:
    body, url = {"model": model, "record": record, "rows": _APPLICANTS[:_BATCH_ROWS]}, f"{server.url}/predict/batch"

    @contextmanager
    def warm() -> Iterator[None]:
        """wrk ends a run by hanging up, which ends the helpers that were answering it. This starts them again."""
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: ok(server.client.post(url, json=body | {"record": False})), range(8)))
        yield

    return Case(_BATCHES + name, url, [body], server if record else None, rows=_BATCH_ROWS, connections=4, during=warm)


def _beside(batches: Case, seconds: int) -> Callable[[], AbstractContextManager[None]]:
    """Keeps the batches coming from a second before a run of `seconds` until after it."""

    @contextmanager
    def busy() -> Iterator[None]:
        with batches.during(), ThreadPoolExecutor(1) as pool:
            load = pool.submit(wrk, batches.url, batches.bodies, seconds + 2, batches.connections, {})
            time.sleep(1)
            yield
            load.result()

    return busy


def _batch_cases(stack: ExitStack, server: Server, wanted: list[str], folder: Path, seconds: int) -> Iterator[Case]:
    """Each log starts empty, and is apart from that of the single decisions, which batches would soon make large."""
    own = _copy_of(stack, server, f"sqlite:///{folder}/batches.db", folder)
    yield (recorded := _batch("", own))
    yield (what_ifs := _batch(", nothing recorded", own, record=False))
    yield _one_row("/predict, 1 connection", own, connections=1)
    yield _one_row("The same, beside recorded batches", own, connections=1, during=_beside(recorded, seconds))
    yield _one_row("The same, beside batches of what-ifs", own, connections=1, during=_beside(what_ifs, seconds))
    if "rules" in wanted:
        yield _batch(", ten rules, nothing recorded", server, "loans@2", record=False)
    if "scorecard" in wanted:
        yield _batch(", points, nothing recorded", server, "card", record=False)
    if "postgres" in wanted:
        cluster = stack.enter_context(Postgres())
        yield _batch(", Postgres on the same cores", _copy_of(stack, server, cluster.new_database(), folder))


def _mlserver_cases(stack: ExitStack, environment: Path, folder: Path) -> Iterator[Case]:
    install_mlserver(environment)
    table = past_loans(30_000)
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype("category").cat.codes
    rows = table.to_numpy(float)
    url = stack.enter_context(mlserver(environment, rows[:24_000], folder))
    tensors = [{"name": "x", "shape": [1, 14], "datatype": "FP64", "data": row[:-1]} for row in rows[-1000:].tolist()]
    yield Case(f"MLServer {MLSERVER_VERSION}, nothing recorded", url, [{"inputs": [x]} for x in tensors])
    batch = tensors[0] | {"shape": [_BATCH_ROWS, 14], "data": rows[-_BATCH_ROWS:, :-1].ravel().tolist()}
    yield Case(f"{_BATCHES}, MLServer, with no paths", url, [{"inputs": [batch]}], rows=_BATCH_ROWS, connections=4)


def _training(server: Server) -> Callable[[], AbstractContextManager[None]]:
    """Keeps the worker growing trees, on all cores, for as long as the block lasts."""
    grid = {"min_samples_leaf": list(range(1, 41)), "criterion": ["gini", "entropy"]}
    dataset = upload_loans(server.client, 200_000)["id"]
    request = {"model": "busy", "dataset": dataset, "target": "status", "tune": {"grid": grid, "folds": 10}}

    @contextmanager
    def busy() -> Iterator[None]:
        job = f"/jobs/{ok(server.client.post('/train', json=request), 202)['id']}"

        def state() -> dict[str, Any]:
            return ok(server.client.get(job))

        wait_until(lambda: state()["status"] != "queued" and "compil" not in (state()["stage"] or "").lower(), "a job")
        time.sleep(1)
        yield
        if state()["status"] != "running":
            raise RuntimeError(f"the job did not outlast the load: {state()}")
        server.client.post(f"{job}/cancel")
        wait_until(lambda: state()["status"] != "running", "the job to stop")
        time.sleep(1)

    return busy


def _copy_of(stack: ExitStack, source: Server, database_url: str, folder: Path) -> Server:
    server = stack.enter_context(Server(database_url, folder, "--no-worker", worker_niceness=10))
    exported = source.client.get("/models/loans/versions/1/export").content
    server.client.post("/models/loans/import", content=exported).raise_for_status()
    return server


def _cases(stack: ExitStack, server: Server, wanted: list[str], folder: Path) -> Iterator[Case]:
    if {"predict", "rules", "grades"} & set(wanted):
        yield _one_row(_PLAIN, server)
    if "rules" in wanted:
        ok(server.client.post("/models/loans/versions/1/revise", json={"rules": ten_rules()}), 201)
        yield _one_row(_RULED, server, model="loans@2")
    if "grades" in wanted:
        graded = ok(server.client.post("/models/loans/versions/1/revise", json=formulas_and_grades()), 201)
        yield _one_row(_GRADED, server, model=f"loans@{graded['version']}")
    if "what-if" in wanted:
        bodies = [{"model": "loans", "record": False, **each} for each in _APPLICANTS]
        yield Case("/predict, nothing recorded", f"{server.url}/predict", bodies)
    if "keys" in wanted:
        closed = _copy_of(stack, server, f"sqlite:///{folder}/keys.db", folder)
        key = run_command(closed.database_url, "keys", "create", "--name", "wrk", "--role", "scorer").stdout.strip()
        wait_until(lambda: closed.client.get("/models").status_code == 401, "the key to take effect")
        yield _one_row("/predict, with keys on", closed, headers={"Authorization": f"Bearer {key}"})
    if "retries" in wanted:
        yield _one_row("/predict, with an Idempotency-Key", server, headers={"Idempotency-Key": NEW_ID})
    if "postgres" in wanted:
        cluster = stack.enter_context(Postgres())
        yield _one_row("/predict, Postgres on the same cores", _copy_of(stack, server, cluster.new_database(), folder))
    if "explain" in wanted or "scorecard" in wanted:
        train_loans(server.client, upload_loans(server.client), "small", max_leaf_nodes=64)
        yield _one_row("/predict, 64 leaves", server, model="small")
        yield _one_row("/explain, 64 leaves", server, "/explain", model="small")
    if "scorecard" in wanted:
        train(server.client, upload_loans(server.client), "status", "card", favorable="repaid", family="scorecard")
        yield _one_row("/predict, scorecard", server, model="card")
        yield _one_row("/explain, scorecard", server, "/explain", model="card")
    if "training" in wanted:
        yield _one_row("/predict, while a job trains", server, during=_training(server))


def _print_rates(cases: list[Case], seconds: int) -> None:
    def ratios(case: Case, base: Case) -> str:
        each = [run.rate * case.rows / other.rate for run, other in zip(case.runs, base.runs, strict=True)]
        return f"{median(each):.2f} ({min(each):.2f} to {max(each):.2f})"

    print_table(
        f"14 features, depth 8, 32 connections; medians of {len(cases[0].runs)} rounds of {seconds} s",
        ["Case", "Rows a second", "Ratio to the empty endpoint", "p50, ms", "p99, ms"],
        [
            [
                case.name,
                round(median(run.rate for run in case.runs) * case.rows),
                ratios(case, cases[0]),
                median(run.p50_ms for run in case.runs),
                median(run.p99_ms for run in case.runs),
            ]
            for case in cases
        ],
    )
    if _RULED in (named := {case.name: case for case in cases}):
        print(f"With ten rules, /predict serves {ratios(named[_RULED], named[_PLAIN])} of its rate.\n", flush=True)
    if _GRADED in named:
        print(f"With formulas and grades, it serves {ratios(named[_GRADED], named[_PLAIN])} of its rate.\n", flush=True)
    if len(small := [case for case in cases if "64 leaves" in case.name]) == 2:
        print(f"On 64 leaves, /explain serves {ratios(small[1], small[0])} of /predict's rate.\n", flush=True)
    for card, tree in zip((case for case in cases if "scorecard" in case.name), small, strict=False):
        print(f"{card.name}: {ratios(card, tree)} of the rate on 64 leaves.\n", flush=True)


def _print_memory(server: Server, requests: int) -> None:
    case, process = _one_row("memory", server), psutil.Process(server.process.pid)
    done, rate, lines = 0, case.run(1).rate, []
    for goal in range(requests // 5, requests + 1, requests // 5):
        while done < goal:
            run = case.run(max(1, round((goal - done) / rate)))
            done, rate = done + run.requests, run.rate
        lines.append([done, process.memory_info().rss / 1e6, round(rate)])
    print_table("Memory under sustained load", ["Requests so far", "Resident MB", "Requests a second"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--mlserver", type=Path, default=Path(__file__).parent / ".venv", help="its environment")
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--memory-requests", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="where the databases go; it must be on a real disk")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, so that no server outlives the run
    print_machine("fastapi", "uvicorn", "pydantic", "sqlalchemy", "psycopg")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder))).resolve()
        server = stack.enter_context(Server(f"sqlite:///{folder}/whytree.db", folder, worker_niceness=10))
        train_loans(server.client, upload_loans(server.client), "loans", max_depth=8)
        cases = list(_cases(stack, server, options.cases, folder))
        if "batch" in options.cases:
            cases += _batch_cases(stack, server, options.cases, folder, options.seconds)
        if cases:
            bodies = _one_row("", server).bodies
            peers = [Case("Empty FastAPI endpoint", stack.enter_context(empty_endpoint(folder)), bodies)]
            if "mlserver" in options.cases:
                peers += _mlserver_cases(stack, options.mlserver, folder)
            cases = peers + cases
            for case in cases:
                if case.rows == 1:
                    wrk(case.url, case.bodies, 1, case.connections, case.headers)  # warms every cache
            for _ in range(options.rounds):
                for case in cases:
                    case.runs.append(case.run(options.seconds))
            _print_rates(cases, options.seconds)
        if "memory" in options.cases:
            _print_memory(server, options.memory_requests)


if __name__ == "__main__":
    main()
