"""The console's pages on a small and a large decision log, and /predict while pages are being drawn.

python -m benchmarks.console [--small 10000] [--large 1000000] [--seconds 10]
"""

import argparse
import itertools
import json
import signal
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import httpx

from benchmarks.applicants import new_applicants, train_loans, upload_loans
from benchmarks.fill import fill_log
from benchmarks.report import print_machine, print_table
from tests.client import ok
from tests.processes import Server
from whytree.service.kit.context import Context
from whytree.service.kit.http.paging import cursor_after
from whytree.service.kit.settings import Settings

REPEATS = 15
VERSION = "/console/models/loans/versions/1"


def prepare(server: Server, decisions: int) -> dict[str, str]:
    """Train two versions and fill the log. Returns each page's address."""
    dataset = upload_loans(server.client)
    for leaves in (64, 3000):
        train_loans(server.client, dataset, "loans", max_leaf_nodes=leaves)
    ids = fill_log(Context(Settings(database_url=server.database_url)), "loans", new_applicants(2000), decisions)
    (middle,) = ok(server.client.get("/decisions", params={"applicant_id": ids[len(ids) // 2]}))["items"]
    day = middle["decided_at"][:10]
    return {
        "Home": "/",
        "Decisions, first page": "/console/decisions",
        "Decisions, middle page": f"/console/decisions?cursor={cursor_after(middle['decision_id'])}",
        "Search by applicant": f"/console/decisions?applicant_id={middle['applicant_id']}&model=loans",
        "Search by model and period": f"/console/decisions?model=loans&from={day}&to={day}",
        "Search by a version that decided nothing": "/console/decisions?model=loans@2",
        "One decision": f"/console/decisions/{middle['decision_id']}",
        "The log's head": "/console/log",
        "Model": "/console/models/loans",
        "Tree of 64 leaves": VERSION,
        "Tree of 3,000 leaves": "/console/models/loans/versions/2",
        "Drift": f"{VERSION}/drift",
        "Whom a change would affect": "/console/models/loans/versions/2/compare?rows=decisions",
    }


def milliseconds(client: httpx.Client, address: str) -> float:
    started = time.perf_counter()
    client.get(address).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def page_rows(servers: list[Server], addresses: list[dict[str, str]], repeats: int) -> Iterator[list[Any]]:
    """The two servers take turns, so that both meet the same noise."""
    for name in addresses[0]:
        turns = [
            [milliseconds(server.client, pages[name]) for server, pages in zip(servers, addresses, strict=True)]
            for _ in range(repeats + 1)
        ]
        small, large = map(statistics.median, zip(*turns[1:], strict=True))
        yield [name, small, large, large / small]


def predict_latencies(server: Server, seconds: float) -> list[float]:
    """One client asks for one recorded decision after another."""
    body, times = json.dumps({"model": "loans", "features": new_applicants(1)[0]}), []
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        end = time.perf_counter() + seconds
        while (started := time.perf_counter()) < end:
            connection.request("POST", "/predict", body.encode())
            response = connection.getresponse()
            assert response.status == 200 and response.read()
            times.append(1000 * (time.perf_counter() - started))
    return times


def predict_row(name: str, server: Server, addresses: list[str], seconds: float) -> list[Any]:
    done, drawn = threading.Event(), []

    def draw() -> None:
        for address in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(addresses)):
            drawn.append(milliseconds(server.client, address))

    reader = threading.Thread(target=draw)
    reader.start()
    times = predict_latencies(server, seconds)
    done.set()
    reader.join()
    assert drawn or not addresses
    percentiles = statistics.quantiles(times, n=100)
    return [name, len(drawn), len(times) / seconds, percentiles[49], percentiles[98], max(times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=10_000, help="decisions in the small log")
    parser.add_argument("--large", type=int, default=1_000_000, help="decisions in the large log")
    parser.add_argument("--seconds", type=float, default=10, help="for each measurement of /predict")
    parser.add_argument("--repeats", type=int, default=REPEATS, help="for each page")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that no server outlives the run
    print_machine("matplotlib", "jinja2")
    sizes = (options.small, options.large)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        niceness = Settings().worker_niceness  # as a real server has it
        servers = [
            stack.enter_context(Server(f"sqlite:///{Path(folder, name)}", folder, worker_niceness=niceness))
            for name in ("small.db", "large.db")
        ]
        addresses = [prepare(server, size) for server, size in zip(servers, sizes, strict=True)]
        header = ["Page", *(f"{size:,} decisions" for size in sizes), "Ratio"]
        print_table("Median time of a page, in ms, on SQLite", header, page_rows(servers, addresses, options.repeats))

        pairs = itertools.permutations(new_applicants(1)[0], 2)  # each chart is new, so that none comes from a cache
        meanwhile = {
            "Nothing": [],
            "Decision regions": [f"{VERSION}/regions?x={x}&y={y}" for x, y in pairs],
            "The tree of 3,000 leaves": [addresses[1]["Tree of 3,000 leaves"]],
        }
        print_table(
            "/predict from one client, while another asks for pages without pause",
            ["Being drawn", "Pages", "Decisions/s", "Median ms", "99th percentile ms", "Slowest ms"],
            [predict_row(name, servers[1], pages, options.seconds) for name, pages in meanwhile.items()],
        )


if __name__ == "__main__":
    main()
