"""The default scorecard's accuracy, beside the default tree and its peers.

python -m benchmarks.scorecards DATA_FOLDER [--splits 5] [--files HMEQ Taiwan] [--ebm] [--keep FOLDER] [--small]

`--ebm` adds EBM with its defaults, which takes far longer than all the rest. `--keep` saves each peer's figures as
they come, and reads them back on the next run.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.peers import boosted, ebm, fit_optbinning, tuned_tree
from benchmarks.public_data import SOURCES, load, one_hot
from benchmarks.quality import calibration_error, tested
from benchmarks.report import print_machine, print_table
from whytree.core import ScorecardClassifier, TreeClassifier

FILES = ("Adult", "Taiwan", "HMEQ", "LendingClub")
_TUNED, _TREE, _CARD, _BOOSTED = "Tuned scikit-learn", "Default tree", "Scorecard", "LightGBM"
_SMALL_ROWS = 1500

Figures = dict[str, dict[str, float]]  # by figure and learner, the mean over the splits


def _learners(frame: pd.DataFrame, with_ebm: bool) -> dict[str, tuple[Callable[[Any, Any], Any], Any]]:
    """Each one's `fit`, and the features in the form that it takes."""
    wide, objects = one_hot(frame), frame.astype(dict.fromkeys(frame.select_dtypes("str"), object))
    return {
        _TUNED: (tuned_tree(2).fit, wide),
        _TREE: (TreeClassifier(tune="auto", favorable=1).fit, frame),
        "optbinning": (fit_optbinning, objects),
        _CARD: (ScorecardClassifier(favorable=1).fit, frame),
        **({"EBM": (ebm().fit, objects)} if with_ebm else {}),
        _BOOSTED: (boosted(2).fit, wide),
    }


def _figures(learner: str, fit: Callable[[Any, Any], Any], X: Any, y: Any, split: int) -> dict[str, float]:
    test, started, cpu = tested(len(y), split), time.perf_counter(), time.process_time()
    model = fit(X[~test], y[~test])
    found = {"seconds": time.perf_counter() - started}
    if learner in (_TREE, _CARD, "EBM"):  # these work in this process alone
        found["cpu"] = time.process_time() - cpu
    found["auc"] = roc_auc_score(y[test], model.predict_proba(X[test])[:, 1])
    if learner in (_TREE, _CARD):
        found |= {"calibration": calibration_error(model, X[test], y[test]), "splits": model.decider_.model.n_splits}
    return found


def measure(folder: Path, name: str, splits: int, with_ebm: bool, keep: Path | None, small: bool) -> Figures:
    frame, target = load(folder, name)
    if small:
        frame = frame.sample(min(_SMALL_ROWS, len(frame)), random_state=0)
    y = (target[frame.index] == SOURCES[name].favorable).to_numpy(int)
    found: Figures = defaultdict(lambda: defaultdict(float))
    for learner, (fit, X) in _learners(frame, with_ebm).items():
        for split in range(splits):
            kept = keep / f"{name}-{len(y)}-{learner}-{split}.json" if keep and learner not in (_TREE, _CARD) else None
            own = json.loads(kept.read_text()) if kept and kept.exists() else _figures(learner, fit, X, y, split)
            if kept:
                kept.write_text(json.dumps(own))
            for figure, value in own.items():
                found[figure][learner] += value / splits
    return found


def _closed(auc: dict[str, float]) -> float:
    return (auc[_CARD] - auc[_TUNED]) / (auc[_BOOSTED] - auc[_TUNED])


def run(data: Path, splits: int, files: list[str], with_ebm: bool, keep: Path | None, small: bool) -> None:
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
    print_machine("numba", "scikit-learn", "lightgbm", "optbinning", "interpret-core")
    for learner in (TreeClassifier(tune="auto", favorable=1), ScorecardClassifier()):  # loads the kernels
        learner.fit(X := np.random.default_rng(0).random((1000, 2)), (X[:, 0] > X[:, 1]).astype(int))
    by_file = {name: measure(data, name, splits, with_ebm, keep, small) for name in files}
    for figure, title, digits in [
        ("auc", "Test AUC", 4),
        ("calibration", "Calibration error", 4),
        ("splits", "Splits in the model", 0),
        ("seconds", "Seconds to train, search included", 1),
        ("cpu", "CPU seconds to train", 1),
    ]:
        header = ["Data", *by_file[files[0]][figure]]
        rows = [[name, *(f"{each:.{digits}f}" for each in own[figure].values())] for name, own in by_file.items()]
        print_table(f"{title}, mean of {splits} splits", header, rows)
    closed = [_closed(own["auc"]) for own in by_file.values()]
    print_table(
        f"Share of the gap from {_TUNED} to {_BOOSTED} that the scorecard closes",
        [*files, "Mean"],
        [[f"{share:.0%}" for share in (*closed, np.mean(closed))]],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data files")
    parser.add_argument("--splits", type=int, choices=range(1, 6), default=5)
    parser.add_argument("--files", nargs="+", choices=[*FILES, "German", "Bank"], default=list(FILES))
    parser.add_argument("--ebm", action="store_true", dest="with_ebm")
    parser.add_argument("--keep", type=Path, help="a folder for the peers' figures")
    parser.add_argument("--small", action="store_true", help="a few rows, to see that it runs")
    run(**vars(parser.parse_args()))
