"""How long a preview of an edit takes, beside the training of the scorecard that it edits.

python -m benchmarks.editing DATA_FOLDER [--rows 100000]

Each time is a client's whole wait on a real server, with the job's turn in the queue.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.public_data import SOURCES, load
from benchmarks.report import print_machine, print_table
from tests.client import finish, new_name, ok, upload
from tests.processes import Server

_PREVIEWS = 5
_PUBLIC = ("HMEQ", "LendingClub")


def _seconds(api: httpx.Client, route: str, body: dict[str, Any]) -> float:
    started = time.perf_counter()
    finish(api, route, body)
    return time.perf_counter() - started


def measure(api: httpx.Client, frame: pd.DataFrame, favorable: Any) -> list[float]:
    """The seconds of the training and of a preview, and their ratio. The weightiest number gets new edges."""
    name = new_name()
    dataset = upload(api, frame.to_csv(index=False).encode())
    request = {"model": name, "dataset": dataset["id"], "target": "y", "favorable": favorable, "family": "scorecard"}
    training = _seconds(api, "/train", request)
    address = f"/models/{name}/versions/1"
    importances = ok(api.get(address))["importances"]
    feature = max(importances.keys() & set(frame.select_dtypes("number")), key=importances.get)
    previews = []
    for turn in range(_PREVIEWS):
        edges = frame[feature].quantile([0.2 + turn / 50, 0.5, 0.8]).unique().tolist()
        previews.append(_seconds(api, f"{address}/edit", {"tables": {feature: {"edges": edges}}, "preview": True}))
    return [training, median(previews), median(previews) / training]


def run(data: Path, rows: int) -> None:
    print_machine("numba", "numpy")
    X, y = make_classification(rows, 20, n_informative=10, flip_y=0.05, random_state=0)
    synthetic = pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y)
    cases = {}
    for name in _PUBLIC:
        frame, target = load(data, name)
        cases[name] = (frame.assign(y=target), SOURCES[name].favorable)
    cases[f"{rows:,} synthetic rows of 20 features"] = (synthetic, 1)
    with tempfile.TemporaryDirectory() as folder, Server(f"sqlite:///{folder}/whytree.db", folder) as server:
        measure(server.client, synthetic[:1000], 1)  # loads the kernels
        lines = [[name, *measure(server.client, *case)] for name, case in cases.items()]
    print_table(f"The median of {_PREVIEWS} previews", ["Data", "Training, s", "Preview, s", "Ratio"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data files")
    parser.add_argument("--rows", type=int, default=100_000)
    run(**vars(parser.parse_args()))
