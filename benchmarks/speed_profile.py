"""Where a fit's time and memory go, and how they scale."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.report import cores, print_table
from benchmarks.workloads import DEPTH, Workload, fit_whytree, timed
from whytree.core.kit.threads import blocks, for_each
from whytree.core.learn.exact import presort
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import Column

_ROW_BYTES = 12  # a row's position and its target


def _in_a_fresh_process(*arguments: object, **environment: str) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.fresh_fit", *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def print_memory(main: Workload) -> None:
    if sys.platform != "linux":
        return
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "rows.npz"), X=main.X, y=main.y)
        for name, depth in ((f"depth {DEPTH}", DEPTH), ("fully grown", 0)):
            added = _in_a_fresh_process("added_memory", path, depth)["added"]
            rows.append([name, main.X.nbytes / 1e6, added / 1e6, added / main.X.nbytes, "under 2"])
    print_table(f"Memory, {main.name}", ["Tree", "Input, MB", "Added at the peak, MB", "Ratio", "Required"], rows)


def print_first_model() -> None:
    """Each criterion finds in the cache what those above it compiled, as it would for a user."""
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for criterion in ("gini", "squared_error", "absolute_error", "r2"):
            cold, warm = (_in_a_fresh_process("first_model", criterion, WHYTREE_CACHE_DIR=cache) for _ in range(2))
            rows.append([criterion, cold["total"], warm["total"], warm["import"]])
    header = ["Criterion, in order of use", "First use, s", "Warm cache, s", "Of which imports, s"]
    print_table("From a new process to the first prediction, starting with an empty cache", header, rows)


def print_scaling(main: Workload, budget: float) -> None:
    def seconds(load: Workload, threads: int | None = None) -> list[float]:
        return [timed(lambda d=d: fit_whytree(replace(load, depth=d), threads), budget)[0] for d in (DEPTH, None)]  # type: ignore[misc]

    rows = []
    for size in (len(main.y) // part for part in (1000, 100, 10, 1)):
        limited, full = seconds(replace(main, X=main.X[:size], y=main.y[:size]))
        rows.append([size, limited, 1e9 * limited / size, full, 1e9 * full / size])
    print_table("Scaling with rows", ["Rows", f"Depth {DEPTH}, s", "ns a row", "Fully grown, s", "ns a row"], rows)
    by_threads = {threads: seconds(main, threads) for threads in sorted({1, 2, 4, 8, cores()}) if threads <= cores()}
    one = by_threads[1]
    rows = [[n, limited, one[0] / limited, full, one[1] / full] for n, (limited, full) in by_threads.items()]
    print_table(
        "Scaling with threads", ["Threads", f"Depth {DEPTH}, s", "Speed-up", "Fully grown, s", "Speed-up"], rows
    )


def _bytes_to_grow(tree: Tree, n_columns: int) -> int:
    """Each split moves its rows, and counts the buckets of its smaller child if a child is searched."""
    splits = np.flatnonzero(~tree.is_leaf)
    left, right = tree.first_child[splits], tree.first_child[splits] + 1
    smaller = np.minimum(tree.samples[left], tree.samples[right])[~(tree.is_leaf[left] & tree.is_leaf[right])]
    moved, counted = tree.samples[splits].sum(), tree.samples[0] + smaller.sum()
    return int(moved * (2 * _ROW_BYTES + 1) + counted * (_ROW_BYTES + n_columns))


def print_phases(main: Workload, budget: float) -> None:
    """Bandwidth is that of all cores finding the maximum of the input, which does next to nothing but read it."""
    X = main.X
    data = TrainingData(X, tuple(Column(f"x{f}") for f in range(X.shape[1])), main.y.astype(np.int32), (0, 1))
    parts = blocks(len(X), -(-len(X) // cores()))
    bandwidth = X.nbytes / timed(lambda: for_each(lambda rows: X[rows].max(), parts, cores()), budget)[0]
    whole = timed(lambda: fit_whytree(main), budget)[0]
    bucketing, presorted = timed(lambda: presort(data), budget)
    growing, tree = timed(lambda: presorted.grow(Params(max_depth=DEPTH)), budget)
    finishing, full_tree = timed(lambda: presorted.grow(Params()), budget)
    phases = [
        ("Checking X and encoding y (the rest of fit)", whole - bucketing - growing, X.nbytes + main.y.nbytes),
        ("Sorting values into buckets", bucketing, X.nbytes + X.size),
        (f"Growing to depth {DEPTH}", growing, _bytes_to_grow(tree, X.shape[1])),
        ("Growing fully", finishing, _bytes_to_grow(full_tree, X.shape[1])),
        (f"Routing every row, depth {DEPTH}", timed(lambda: tree.apply(X), budget)[0], X.nbytes),
    ]
    print_table(
        f"Phases, against a measured memory bandwidth of {bandwidth / 1e9:.1f} GB/s",
        ["Phase", "Seconds", "Bytes it must move, MB", "GB/s", "Share of the bandwidth"],
        [[name, took, size / 1e6, size / took / 1e9, f"{size / took / bandwidth:.0%}"] for name, took, size in phases],
    )
