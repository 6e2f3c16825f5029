"""What parity between the sexes costs on Adult, over several splits of its rows, on a real server.

python -m benchmarks.alternatives FOLDER [--splits 10]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.report import print_machine, print_table
from tests.client import finish, train, upload
from tests.processes import Server

BASELINE = {"favorable": ">50K", "protected": ["sex"], "exclude": ["race", "fnlwgt"], "params": {"max_leaf_nodes": 64}}
FIRST_SEED = 10  # the search's constants were chosen on the splits of lower seeds
FIGURES = ("impact_ratio", "favorable_rate", "accuracy", "auc")


def qualifies(candidate: dict[str, Any], baseline: dict[str, Any]) -> bool:
    near = abs(candidate["favorable_rate"] - baseline["favorable_rate"]) <= 0.02
    return near and 0.8 <= candidate["impact_ratio"] <= 1.25


def one_split(server: Server, dataset: dict[str, Any], seed: int) -> list[Any]:
    version = train(server.client, dataset, "income", seed=seed, **BASELINE)
    start = time.perf_counter()
    result = finish(server.client, "/alternatives", {"model": version["model"], "attribute": "sex"})
    seconds, baseline, candidates = time.perf_counter() - start, result["baseline"], result["candidates"]
    good = [candidate for candidate in candidates if qualifies(candidate, baseline)]
    best = max(good, key=lambda candidate: candidate["accuracy"], default=None)
    last = candidates[-1]
    return [
        seed,
        " / ".join(f"{baseline[name]:.3f}" for name in FIGURES),
        f"{len(good)} of {len(candidates)}",
        best and " / ".join(f"{best[name]:.3f}" for name in FIGURES),
        best and -100 * best["accuracy_change"],
        last["impact_ratio"],
        -100 * last["accuracy_change"],
        seconds,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds adult.csv")
    parser.add_argument("--splits", type=int, default=10)
    arguments = parser.parse_args()
    print_machine("numpy", "scipy")
    with tempfile.TemporaryDirectory() as folder, Server(f"sqlite:///{folder}/whytree.db", folder) as server:
        dataset = upload(server.client, arguments.folder / "adult.csv")
        rows = [one_split(server, dataset, seed) for seed in range(FIRST_SEED, FIRST_SEED + arguments.splits)]
    print_table(
        "Adult's test rows, as ratio / favorable rate / accuracy / AUC (required: 2.5 points lost at most; goal: 1)",
        [
            *("Split", "Baseline", "Candidates that qualify", "The most accurate of them", "Points lost"),
            *("Ratio of the last", "Its points lost", "Seconds"),
        ],
        rows,
    )
    print("A candidate qualifies with a ratio from 0.8 to 1.25, at a favorable rate within 0.02 of the baseline's.")
    print("The last is the nearest to parity on training rows, so the test rows have no part in picking it.")
    if losses := [row[4] for row in rows if row[4] is not None]:
        mean = statistics.mean(losses)
        print(f"{len(losses)} of {len(rows)} splits have one. Points lost: mean {mean:.2f}, most {max(losses):.2f}.")


if __name__ == "__main__":
    main()
