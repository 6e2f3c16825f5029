"""What a newcomer waits for, beside release 1.0.0: a cold start, and the automatic search on few rows.

    python -m benchmarks.first_run CHECKOUT

`CHECKOUT` is a checkout of 1.0.0, which runs on the same installed libraries. The two take turns, and each cold start
has an empty compile cache and a new database.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import fresh_fit
from benchmarks.report import print_machine, print_table
from tests.client import ok
from tests.processes import Server, environment
from whytree.service.examples import EXAMPLE_FEATURES

_THIS = Path(__file__).parent.parent


def _as_in(checkout: Path, cache: Path) -> dict[str, str]:
    return {"PYTHONPATH": str(checkout / "src"), "WHYTREE_CACHE_DIR": str(cache)}


def _fresh(checkout: Path, cache: Path, *arguments: object) -> dict[str, float]:
    command = [sys.executable, fresh_fit.__file__, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=environment("") | _as_in(checkout, cache)))


def _to_first_decision(checkout: Path, cache: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(f"sqlite:///{folder}/whytree.db", folder, "--demo")
        server.env |= _as_in(checkout, cache)
        started = time.perf_counter()
        with server:
            ok(server.client.post("/explain", json={"model": "loans", "features": EXAMPLE_FEATURES}))
            return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("released", type=Path, metavar="CHECKOUT")
    checkouts = parser.parse_args().released.resolve(), _THIS.resolve()
    print_machine("numba")
    with tempfile.TemporaryDirectory() as folder:
        cold = [Path(folder, name) for name in ("fit-then", "fit-now", "demo-then", "demo-now")]
        sides = list(zip(checkouts, cold[2:], strict=True))
        waits = {
            "To the first prediction of a fitted tree": [
                _fresh(*side, "first_model", "gini")["total"] for side in zip(checkouts, cold, strict=False)
            ],
            "To the demo's first decision": [_to_first_decision(*side) for side in sides],
        }
        rows = [[name, then, now, now / then] for name, (then, now) in waits.items()]
        print_table("With nothing compiled", ["Seconds", "1.0.0", "Now", "Ratio"], rows)
        rows = []
        for name, favorable in (("None", ""), ("With directions to keep", "1")):
            then, now = (_fresh(*side, "few_rows", favorable) for side in sides)
            figures = then["seconds"], now["seconds"], now["seconds"] / then["seconds"]
            rows.append([name, *figures, f"{then['auc']:.4f}", f"{now['auc']:.4f}"])
        header = ["Favorable label", "1.0.0, s", "Now, s", "Ratio", "Test AUC then", "Now"]
        print_table("The automatic search on 2,000 x 21 synthetic rows, mean of five tables", header, rows)


if __name__ == "__main__":
    main()
