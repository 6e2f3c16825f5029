"""What the default scorecard costs to train, in time and memory, beside the default tree.

python -m benchmarks.scorecard_training [--rows 30000 1000000]

Each fit has a process of its own, so that its peak memory is its own. Linux only.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

from benchmarks.report import print_machine, print_table

_FIGURES = {"seconds": "Seconds", "cpu": "CPU seconds", "peak": "Peak MB", "added": "MB added by the fit"}


def _fit(family: str, path: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.fresh_fit", "default_search", str(path), family]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def run(rows: list[int]) -> None:
    print_machine("numba", "numpy")
    lines = []
    for n_rows in rows:
        X, y = make_classification(n_rows, 20, n_informative=10, flip_y=0.05, random_state=0)
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "rows.npz"), X=X, y=y)
            tree, card = _fit("tree", path), _fit("scorecard", path)
        lines += [[n_rows, name, tree[key], card[key], card[key] / tree[key]] for key, name in _FIGURES.items()]
    print_table("Training on 20 features, search included", ["Rows", "Figure", "Tree", "Scorecard", "Ratio"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[30_000, 1_000_000])
    run(**vars(parser.parse_args()))
