"""What the decision log costs as it grows: bytes, commits, sealing, finding an applicant, and verifying.

    python -m benchmarks.decision_log [--sqlite 1000000] [--postgres 200000]

On each database two logs are filled through the real scoring function, one to a tenth of the other's size.
"""

import argparse
import json
import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from sqlalchemy import text

from benchmarks.applicants import new_applicants, train_loans, upload_loans
from benchmarks.fill import fill_log
from benchmarks.report import print_machine, print_table
from tests.processes import Postgres, Server, environment, whytree
from whytree.service.imports.files import import_file
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.context import Context
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.settings import Settings
from whytree.service.ledger.reading.search import list_decisions
from whytree.service.ledger.schemas import DecisionQuery
from whytree.service.ledger.storage.chain import seal

_GROUP_ROWS = 32  # about what one commit holds under 32 connections
_SAMPLES = 300
_LONE_DECISIONS = 2000
_MANY = 100_000_000


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@dataclass(frozen=True)
class Costs:
    """Of a log that holds `decisions`. Times are in seconds."""

    decisions: int
    storing: float  # a decision
    bytes: float  # a decision
    verifying: float
    verifying_bytes: int


class Log:
    def __init__(self, database_url: str, version: bytes) -> None:
        self.url = database_url
        self.ctx = Context(Settings(database_url=database_url))
        upgrade(self.ctx.db)
        import_file(self.ctx, "loans", version, ANONYMOUS)
        self.features = new_applicants(5000)
        self.applicant_ids: list[str] = []
        self.empty = self.stored_bytes()

    def add(self, count: int, **options: int) -> None:
        self.applicant_ids += fill_log(self.ctx, "loans", self.features, count, **options)

    def find(self) -> None:
        (_,) = list_decisions(self.ctx, DecisionQuery(applicant_id=random.choice(self.applicant_ids)), ANONYMOUS).items

    def stored_bytes(self) -> int:
        seal(self.ctx)
        sqlite = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        postgres = "SELECT pg_total_relation_size('decisions') + pg_total_relation_size('decision_blocks')"
        with self.ctx.db.read() as connection:
            return connection.execute(text(sqlite if self.ctx.db.is_sqlite else postgres)).scalar_one()

    def verify(self) -> tuple[float, int]:
        """The seconds that `whytree verify` takes, and its greatest resident memory."""
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(
            [*whytree(), "verify", "--json"], env=environment(self.url), stdout=subprocess.PIPE
        ) as run:
            process = psutil.Process(run.pid)
            while run.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.05)
            report = json.loads(run.communicate()[0])
        if not report["valid"] or report["checked"] != len(self.applicant_ids):
            raise RuntimeError(f"{len(self.applicant_ids)} decisions were written, but: {report}")
        return time.perf_counter() - start, peak

    def fill(self, size: int) -> Costs:
        return Costs(
            size,
            _seconds(partial(self.add, size)) / size,
            (self.stored_bytes() - self.empty) / size,
            *self.verify(),
        )

    def commit_seconds(self) -> float:
        return _seconds(partial(self.add, _SAMPLES * _GROUP_ROWS, block=_GROUP_ROWS)) / _SAMPLES

    def lone_decisions(self) -> tuple[float, float]:
        """The bytes, and the seconds of sealing, of a decision that arrives by itself and so has its own block."""
        before = self.stored_bytes()
        self.add(_LONE_DECISIONS, block=1)
        sealing = _seconds(partial(seal, self.ctx))
        return (self.stored_bytes() - before) / _LONE_DECISIONS, sealing / _LONE_DECISIONS


def _figures(costs: Costs, finding: float, committing: float) -> dict[str, float]:
    return {
        "Deciding and storing in batches, µs a decision": costs.storing * 1e6,
        f"Deciding and committing {_GROUP_ROWS}, ms": committing * 1000,
        "Bytes a decision, with indexes": costs.bytes,
        "Finding an applicant, ms": finding * 1000,
        "Verifying, s": costs.verifying,
        "Verifying, peak MB": costs.verifying_bytes / 1e6,
    }


def _disk(what: str, size: float) -> list[str]:
    return [what, f"{size:,.0f} bytes", f"{size * _MANY / 1e9:,.0f} GB"]


def _time(what: str, seconds: float) -> list[str]:
    return [what, f"{seconds * 1e6:.0f} µs ({1 / seconds:,.0f} a second)", f"{seconds * _MANY / 3600:.1f} hours"]


def _report(database: str, short: Log, log: Log, size: int) -> None:
    small, large = short.fill(size // 10), log.fill(size)
    # In turns, so that a slow moment falls on both alike.
    finds = [(_seconds(short.find), _seconds(log.find)) for _ in range(10 * _SAMPLES)]
    in_short, in_long = map(median, zip(*finds, strict=True))
    before, after = _figures(small, in_short, short.commit_seconds()), _figures(large, in_long, log.commit_seconds())
    print_table(
        f"The log on {database}, 14 features",
        ["", f"{small.decisions:,} decisions", f"{large.decisions:,} decisions", "Ratio"],
        [[name, before[name], after[name], after[name] / before[name]] for name in before],
    )
    alone, sealing = log.lone_decisions()
    # The difference leaves out the time that the command takes to start.
    verifying = (large.verifying - small.verifying) / (large.decisions - small.decisions)
    print_table(
        f"{_MANY:,} decisions on {database}, extrapolated from {size:,}",
        ["Cost", "Measured, a decision", "In all"],
        [
            _disk("Disk, when many share a block", large.bytes),
            _disk("Disk, when each has its own block", alone),
            _time("Deciding and storing in batches", large.storing),
            _time("Sealing, when each has its own block", sealing),
            _time("Verifying, with replay", verifying),
        ],
    )
    short.ctx.db.close()
    log.ctx.db.close()


def _trained_version(folder: Path) -> bytes:
    with Server(f"sqlite:///{folder}/training.db", folder) as server:
        train_loans(server.client, upload_loans(server.client), "loans", max_depth=8)
        return server.client.get("/models/loans/versions/1/export").content


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sqlite", type=int, default=1_000_000, help="decisions: at least 10,000, or 0 to skip")
    parser.add_argument("--postgres", type=int, default=200_000, help="the same, for Postgres")
    parser.add_argument("--folder", type=Path, help="where SQLite's file goes; it must be on a real disk")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, so that no server outlives the run
    print_machine("sqlalchemy", "psycopg")
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name).resolve()
        version = _trained_version(folder)
        if options.sqlite:
            short, log = (Log(f"sqlite:///{folder}/{file}.db", version) for file in ("short", "long"))
            _report("SQLite", short, log, options.sqlite)
    if options.postgres:
        with Postgres() as cluster:
            short, log = (Log(cluster.new_database(), version) for _ in range(2))
            _report("Postgres", short, log, options.postgres)


if __name__ == "__main__":
    main()
