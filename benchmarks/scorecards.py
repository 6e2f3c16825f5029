"""The default scorecard's accuracy, beside the default tree and its peers.

python -m benchmarks.scorecards DATA_FOLDER [--splits 5] [--files HMEQ Taiwan] [--ebm] [--small]

`--ebm` adds EBM with its defaults, which takes far longer than all the rest.
"""

import argparse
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


def measure(folder: Path, name: str, splits: int, with_ebm: bool, small: bool) -> Figures:
    frame, target = load(folder, name)
    if small:
        frame = frame.sample(min(_SMALL_ROWS, len(frame)), random_state=0)
    y = (target[frame.index] == SOURCES[name].favorable).to_numpy(int)
    found: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for learner, (fit, X) in _learners(frame, with_ebm).items():
        for split in range(splits):
            test, started = tested(len(y), split), time.perf_counter()
            model = fit(X[~test], y[~test])
            found["seconds"][learner] += (time.perf_counter() - started) / splits
            found["auc"][learner] += roc_auc_score(y[test], model.predict_proba(X[test])[:, 1]) / splits
            if learner in (_TREE, _CARD):
                found["calibration"][learner] += calibration_error(model, X[test], y[test]) / splits
                found["splits"][learner] += model.decider_.model.n_splits / splits
    return found


def _closed(auc: dict[str, float]) -> float:
    return (auc[_CARD] - auc[_TUNED]) / (auc[_BOOSTED] - auc[_TUNED])


def run(data: Path, splits: int, files: list[str], with_ebm: bool, small: bool) -> None:
    print_machine("numba", "scikit-learn", "lightgbm", "optbinning", "interpret-core")
    for learner in (TreeClassifier(tune="auto", favorable=1), ScorecardClassifier()):  # loads the kernels
        learner.fit(X := np.random.default_rng(0).random((1000, 2)), (X[:, 0] > X[:, 1]).astype(int))
    by_file = {name: measure(data, name, splits, with_ebm, small) for name in files}
    for figure, title, digits in [
        ("auc", "Test AUC", 4),
        ("calibration", "Calibration error", 4),
        ("splits", "Splits in the model", 0),
        ("seconds", "Seconds to train, search included", 1),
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
    parser.add_argument("--small", action="store_true", help="a few rows, to see that it runs")
    run(**vars(parser.parse_args()))
