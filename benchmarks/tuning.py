"""What choosing a tree costs: a grid and the automatic search, beside GridSearchCV and beside one plain fit.

python -m benchmarks.tuning DATA_FOLDER [--small]
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_classification

from benchmarks.peers import GRID, tuned_tree
from benchmarks.public_data import load, one_hot
from benchmarks.report import print_machine, print_table
from whytree.core import TreeClassifier

_WARM_UP_ROWS = 500
_SIZES = (500, 2000, 8000, 30_000, 100_000, 300_000)


def _seconds(model: Any, X: Any, y: Any, repeats: int) -> float:
    """The quickest of some fits, after a small one that compiles our kernels or starts scikit-learn's processes."""
    step = len(y) // _WARM_UP_ROWS
    model.fit(X[::step], y[::step])
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - started)
    return min(times)


def _on_adult(data: Path, small: bool) -> None:
    frame, target = load(data, "Adult")
    train = np.flatnonzero(np.arange(len(frame)) % 5 != 4)[:: 10 if small else 1]
    wide, frame, y = one_hot(frame)[train], frame.iloc[train], (target == ">50K").to_numpy()[train]
    theirs = _seconds(tuned_tree(2), wide, y, 1)
    grid = TreeClassifier(criterion="entropy", tune={"grid": GRID, "folds": 5, "metric": "auc"})
    times = {
        "scikit-learn's GridSearchCV, one-hot": theirs,
        "whytree, the same grid": _seconds(grid, frame, y, 3),
        "whytree, the automatic search": _seconds(TreeClassifier(tune="auto"), frame, y, 2),
    }
    rows = [[name, seconds, theirs / seconds] for name, seconds in times.items()]
    print_table(f"Choosing a tree on Adult, {len(y):,} rows", ["Search", "Seconds", "Times as fast"], rows)


def _on_many_rows(small: bool) -> None:
    X, y = make_classification(5000 if small else 1_000_000, 20, n_informative=10, flip_y=0.05, random_state=0)
    sizes = [*(size for size in _SIZES if size < len(y)), len(y)]
    by_size = [[size, _seconds(TreeClassifier(tune="auto"), X[:size], y[:size], 1)] for size in sizes]
    print_table("The automatic search as the rows grow", ["Rows", "Seconds"], by_size)
    automatic = by_size[-1][1]
    plain = {"depth 8": TreeClassifier(max_depth=8), "fully grown": TreeClassifier()}
    times = {name: _seconds(model, X, y, 2) for name, model in plain.items()}
    print_table(
        f"The automatic search on {len(y):,} x 20 synthetic rows",
        ["Plain fit", "Seconds", "Automatic search, seconds", "In plain fits"],
        [[name, seconds, automatic, automatic / seconds] for name, seconds in times.items()],
    )


def run(data: Path, small: bool = False) -> None:
    print_machine("numba", "scikit-learn")
    _on_adult(data, small)
    _on_many_rows(small)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data files")
    parser.add_argument("--small", action="store_true", help="a few rows, to see that it runs")
    run(**vars(parser.parse_args()))
