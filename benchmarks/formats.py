"""Export and import of trees of growing size, over HTTP.

python -m benchmarks.formats [--leaves 2500 5000 10000 20000]
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import httpx
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from benchmarks.audit import timed
from benchmarks.report import print_machine, print_table
from tests.client import decide, new_name, ok, upload
from tests.processes import Server
from whytree.core import TreeClassifier

FEATURES, ROWS_A_LEAF = 10, 8


def steps(api: httpx.Client, leaves: int) -> Iterator[tuple[str, float]]:
    """Each step's seconds. The labels are noise, so that the tree has as many leaves as it may."""
    rng, rows = np.random.default_rng(0), ROWS_A_LEAF * leaves
    X = pd.DataFrame(rng.normal(size=(rows, FEATURES)).round(4)).add_prefix("x")
    y = rng.choice(["bad", "good"], rows)
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, splitter="random", random_state=0).fit(X, y)
    assert tree.get_n_leaves() == leaves
    dataset = upload(api, X.assign(target=y).to_csv(index=False).encode())["id"]

    def send(content: str | bytes, **options: str) -> str:
        params = {"favorable": "good", **options}
        return ok(api.post(f"/models/{new_name()}/import", content=content, params=params), 201)["model"]

    def fetch(**options: str) -> bytes:
        return api.get(f"/models/{made['Import that']}/versions/1/tree", params=options).raise_for_status().content

    made: dict[str, Any] = {}
    work: dict[str, Callable[[], Any]] = {
        "From scikit-learn to a file": lambda: TreeClassifier.from_sklearn(tree).export("version"),
        "Import that": lambda: send(made["From scikit-learn to a file"]),
        "Export ONNX": partial(fetch, format="onnx"),
        "Export SQL for the action": partial(fetch, format="sql", output="action"),
        "Export PMML": partial(fetch, format="pmml"),
        "Import that PMML": lambda: send(made["Export PMML"]),
        f"The same, with {ROWS_A_LEAF} rows a leaf": lambda: send(made["Export PMML"], dataset=dataset),
    }
    for name, step in work.items():
        seconds, made[name] = timed(step)
        yield name, seconds
    found = decide(api, made["Import that PMML"], X[:200], record=False)
    assert found.prediction.tolist() == tree.predict(X[:200]).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leaves", type=int, nargs="+", default=[2500, 5000, 10_000, 20_000])
    sizes = parser.parse_args().leaves
    print_machine("scikit-learn", "onnx")
    with tempfile.TemporaryDirectory() as folder, Server(f"sqlite:///{folder}/whytree.db", folder) as server:
        for _ in range(2):  # so that the helper processes have started, and loaded what they need
            list(steps(server.client, 500))
        columns = [dict(steps(server.client, leaves)) for leaves in sizes]
    print_table(
        "Seconds, in one run (required: seconds at 10,000 leaves, and growth in step with size)",
        ["Step", *(f"{leaves:,} leaves" for leaves in sizes)],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
    )


if __name__ == "__main__":
    main()
