"""A recorded scoring beside a bare bulk insert, and `whytree verify` beside an earlier release's.

    python -m benchmarks.log_in_bulk [--rows 300000] [--released CHECKOUT]

The bare insert is given the very rows that the job stored, ready in memory, and puts them in the same tables of a new
database in one transaction: `executemany` on SQLite, and `COPY` on Postgres. Both releases verify one log, which the
earlier one wrote, and each is timed as a whole command. The two sides of a ratio take turns.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

from sqlalchemy import select

from benchmarks.applicants import past_loans, train_loans, upload_loans
from benchmarks.report import print_machine, print_table
from tests.client import finish, upload
from tests.processes import Postgres, Server, environment, whytree
from whytree.service.kit.database.database import Database
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.ledger.tables import blocks, decisions

_FILL_AS_RELEASED = """
import sys, pathlib
from benchmarks.decision_log import Log, _trained_version, seal
log = Log(sys.argv[1], _trained_version(pathlib.Path(sys.argv[2])))
log.add(int(sys.argv[3]))
seal(log.ctx)
"""


def _score(url: str, folder: Path, book: bytes) -> float:
    with Server(url, folder) as server:
        train_loans(server.client, upload_loans(server.client), "loans", max_depth=8)
        request = {"model": "loans", "dataset": upload(server.client, book)["id"], "applicant_id_column": "id"}
        finish(server.client, "/scorings", request)  # loads the compiled code
        start = time.perf_counter()
        finish(server.client, "/scorings", request | {"record": True})
        return time.perf_counter() - start


def _insert_bare(source: Database, target: Database) -> tuple[float, int]:
    """The seconds, and the number of decisions."""
    upgrade(target)
    with source.read() as connection:
        orders = {blocks: [blocks.c.id], decisions: [decisions.c.block, decisions.c.position]}
        tables = {
            table: list(map(tuple, connection.execute(select(table).order_by(*by)))) for table, by in orders.items()
        }
    start = time.perf_counter()
    with closing(target.engine.raw_connection()) as connection:
        cursor: Any = connection.cursor()
        for table, rows in tables.items():
            into = f"{table.name} ({', '.join(table.c.keys())})"
            if target.is_sqlite:
                cursor.executemany(f"INSERT INTO {into} VALUES ({', '.join('?' * len(table.c))})", rows)
            else:
                with cursor.copy(f"COPY {into} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
        connection.commit()
    return time.perf_counter() - start, len(tables[decisions])


def _scoring_line(name: str, new_database: Callable[[], str], folder: Path, rows: int, rounds: int) -> list[object]:
    loans = past_loans(rows, seed=1).drop(columns="status")
    book, pairs = loans.assign(id=[f"A-{row:09}" for row in range(rows)]).to_csv(index=False).encode(), []
    for _ in range(rounds):
        scoring = _score(url := new_database(), folder, book)
        with closing(Database(url)) as source, closing(Database(new_database())) as target:
            bare, stored = _insert_bare(source, target)
        if stored != rows:
            raise RuntimeError(f"{rows} rows were scored, and {stored} recorded")
        pairs.append((scoring, bare))
    return [name, *(median(each) / rows * 1e6 for each in zip(*pairs, strict=True)), median(a / b for a, b in pairs)]


def _as_in(checkout: Path, url: str) -> dict[str, Any]:
    return {"cwd": checkout, "env": environment(url) | {"PYTHONPATH": f"{checkout / 'src'}:{checkout}"}, "check": True}


def _verify(checkout: Path, url: str, rows: int) -> float:
    start = time.perf_counter()
    report = json.loads(
        subprocess.run([*whytree(), "verify", "--json"], stdout=subprocess.PIPE, **_as_in(checkout, url)).stdout
    )
    if report["checked"] != rows:
        raise RuntimeError(f"{rows} decisions were written, but: {report}")
    return time.perf_counter() - start


def _verifying_line(name: str, url: str, released: Path, folder: Path, rows: int, rounds: int) -> list[object]:
    scratch = tempfile.mkdtemp(dir=folder)
    subprocess.run([sys.executable, "-c", _FILL_AS_RELEASED, url, scratch, str(rows)], **_as_in(released, url))
    this = Path(__file__).resolve().parent.parent
    pairs = [(_verify(released, url, rows), _verify(this, url, rows)) for _ in range(rounds)]
    return [name, *map(median, zip(*pairs, strict=True)), median(before / now for before, now in pairs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=300_000, help="to score, or 0 to skip")
    parser.add_argument("--released", type=Path, help="a checkout of release 1.0.0, to compare verifying")
    parser.add_argument("--decisions", type=int, default=1_000_000, help="to verify")
    parser.add_argument("--databases", nargs="+", choices=["SQLite", "Postgres"], default=["SQLite", "Postgres"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where SQLite's files go; it must be on a real disk")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, so that no server outlives the run
    print_machine("sqlalchemy", "psycopg")
    with tempfile.TemporaryDirectory(dir=options.folder) as name, Postgres() as cluster:
        folder, numbers = Path(name).resolve(), count()
        makers = {"SQLite": lambda: f"sqlite:///{folder}/{next(numbers)}.db", "Postgres": cluster.new_database}
        if options.rows:
            print_table(
                f"Scoring {options.rows:,} rows of 14 features on the record; medians of {options.rounds}",
                ["Database", "The job, µs a row", "A bare insert, µs a row", "Ratio"],
                [_scoring_line(each, makers[each], folder, options.rows, options.rounds) for each in options.databases],
            )
        if options.released:
            rest = options.released.resolve(), folder, options.decisions, options.rounds
            print_table(
                f"Verifying {options.decisions:,} decisions; medians of {options.rounds}",
                ["Database", "The earlier release, s", "This one, s", "Times as fast"],
                [_verifying_line(each, makers[each](), *rest) for each in options.databases],
            )


if __name__ == "__main__":
    main()
