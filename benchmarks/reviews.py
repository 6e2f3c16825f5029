"""The review queue on a small and a large decision log.

python -m benchmarks.reviews [--small 10000] [--large 1000000]

All referrals but the newest have been reviewed, so the oldest that waits lies at the far end of the log.
"""

import argparse
import json
import signal
import tempfile
from contextlib import ExitStack

from sqlalchemy import select, update

from benchmarks.applicants import new_applicants, train_loans, upload_loans
from benchmarks.console import REPEATS, page_rows
from benchmarks.fill import fill_log
from benchmarks.report import print_machine, print_table
from tests.client import ok
from tests.processes import Server
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings
from whytree.service.ledger.storage.entries import add_entries
from whytree.service.ledger.tables import decisions

WAITING = 300
QUEUE = "/decisions?action=refer&reviewed=false"


def review_all_but_the_newest(ctx: Context) -> int:
    """Store what `POST /decisions/{id}/review` would, in one transaction. Returns how many were reviewed."""
    content = json.dumps({"favorable": True, "reason": "Income confirmed"})
    with ctx.db.write() as connection:
        referred = select(decisions.c.id).where(decisions.c.awaits_review).order_by(decisions.c.id)
        done = connection.scalars(referred).all()[:-WAITING]
        add_entries(connection, "review", [(id, 1, content) for id in done], Caller("0" * 32, "desk", "reviewer"))
        reviewed = decisions.c.awaits_review & (decisions.c.id <= done[-1])
        connection.execute(update(decisions).where(reviewed).values(awaits_review=False))
    return len(done)


def prepare(server: Server, count: int) -> dict[str, str]:
    train_loans(server.client, upload_loans(server.client), "loans", max_leaf_nodes=64)
    ok(server.client.post("/models/loans/versions/1/revise", json={"refer_from": 0.4, "promote": True}), 201)
    ctx = Context(Settings(database_url=server.database_url))
    fill_log(ctx, "loans", new_applicants(2000), count)
    print(f"Of {count:,} decisions, {review_all_but_the_newest(ctx):,} are reviewed and {WAITING} wait.", flush=True)
    oldest = ok(server.client.get(QUEUE))["items"][0]
    return {
        "The queue, in the console": "/console/reviews",
        "The queue, from the API": QUEUE,
        "The queue of one model": f"{QUEUE}&model=loans",
        "A referred decision": f"/console/decisions/{oldest['decision_id']}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=10_000, help="decisions in the small log")
    parser.add_argument("--large", type=int, default=1_000_000, help="decisions in the large log")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that no server outlives the run
    print_machine("sqlalchemy", "jinja2")
    sizes = (options.small, options.large)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = [stack.enter_context(Server(f"sqlite:///{folder}/{size}.db", folder)) for size in sizes]
        addresses = [prepare(server, size) for server, size in zip(servers, sizes, strict=True)]
        header = ["Page", *(f"{size:,} decisions" for size in sizes), "Ratio"]
        print_table("Median time of a page, in ms, on SQLite", header, page_rows(servers, addresses, REPEATS))


if __name__ == "__main__":
    main()
