"""Kill the server at random moments under load, and count the answered decisions that are not in the log.

    python -m benchmarks.crashes [--kills 100] [--databases sqlite postgres]

SIGKILL shows that no answer leaves before its commit. It does not cut the power, so it cannot show that the disk
honours a sync.
"""

import argparse
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from benchmarks.report import print_machine, print_table
from tests.client import ok
from tests.processes import Postgres, Server
from tests.traffic import Traffic, recorded_ids, small_model

CLIENTS = 16


class Outcome(NamedTuple):
    database: str
    kills: int
    answered: int
    lost: int
    unanswered: int
    valid: bool


def crash_repeatedly(database: str, kills: int, seed: int) -> Outcome:
    chance = random.Random(seed)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = f"sqlite:///{folder}/whytree.db"
        if database == "postgres":
            url = stack.enter_context(Postgres()).new_database()
        with Server(url, folder) as trainer:
            model = small_model(trainer.client)
        server = stack.enter_context(Server(url, folder, "--no-worker"))
        with Traffic([server.port], model, clients=CLIENTS, pause=0) as traffic:
            for kill in range(kills):
                traffic.wait_for(CLIENTS)
                time.sleep(chance.uniform(0, 1.2))  # long enough for some kills to land on the sealing of a block
                server.kill()
                server.start()
                if (kill + 1) % 10 == 0:
                    print(f"{database}: {kill + 1} of {kills} kills", file=sys.stderr)
        recorded, answered = recorded_ids(server.client, model), set(traffic.answered)
        valid = ok(server.client.get("/decisions/verify"))["valid"]
    return Outcome(database, kills, len(answered), len(answered - recorded), len(recorded - answered), valid)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print_machine("uvicorn", "sqlalchemy", "psycopg")
    # Nothing here is timed, and most of the run is servers starting, so the databases go side by side.
    with ProcessPoolExecutor(len(options.databases)) as pool:
        outcomes = list(pool.map(partial(crash_repeatedly, kills=options.kills, seed=options.seed), options.databases))
    header = ["Database", "Kills", "Decisions answered", "Answered and lost", "Stored, answer cut off", "Log verifies"]
    rows = [(*outcome[:-1], "yes" if outcome.valid else "NO") for outcome in outcomes]
    print_table(f"SIGKILL under {CLIENTS} clients", header, rows)
    sys.exit(any(outcome.lost or not outcome.valid for outcome in outcomes))


if __name__ == "__main__":
    main()
