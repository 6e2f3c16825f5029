"""The default scorecard's accuracy, beside the default tree and its peers.

python -m benchmarks.scorecards DATA_FOLDER [--splits 5] [--files HMEQ Taiwan] [--ebm 1] [--keep FOLDER] [--small]

`--ebm` adds EBM with its defaults on so many splits: each fit takes minutes. `--keep` saves the figures of all but the
scorecard as they come, and reads them back on the next run.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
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
_TUNED, _TREE, _CARD, _EBM, _BOOSTED = "Tuned scikit-learn", "Default tree", "Scorecard", "EBM", "LightGBM"
_SMALL_ROWS = 1500


def _learners(frame: pd.DataFrame) -> dict[str, tuple[Callable[[Any, Any], Any], Any]]:
    """Each one's `fit`, and the features in the form that it takes."""
    wide, objects = one_hot(frame), frame.astype(dict.fromkeys(frame.select_dtypes("str"), object))
    return {
        _TUNED: (tuned_tree(2).fit, wide),
        _TREE: (TreeClassifier(tune="auto", favorable=1).fit, frame),
        "optbinning": (fit_optbinning, objects),
        _CARD: (ScorecardClassifier(favorable=1).fit, frame),
        _EBM: (lambda X, y: ebm().fit(X, y), objects),
        _BOOSTED: (boosted(2).fit, wide),
    }


def _error_by_chance(chance: Any) -> float:
    """The calibration error that these probabilities would show on so few rows, were every one of them true."""
    variance = np.bincount((chance * 10).astype(int), chance * (1 - chance))
    return float(np.sqrt(2 / np.pi * variance).sum() / len(chance))


def _figures(learner: str, fit: Callable[[Any, Any], Any], X: Any, y: Any, split: int) -> dict[str, float]:
    test, started = tested(len(y), split), time.process_time()
    model = fit(X[~test], y[~test])
    cpu, chance = time.process_time() - started, model.predict_proba(X[test])[:, 1]
    found = {"auc": roc_auc_score(y[test], chance)}
    if learner in (_TREE, _CARD, _EBM):  # these work in this process alone
        found["cpu"] = cpu
    if learner in (_TREE, _CARD):
        found["calibration"], found["chance"] = calibration_error(model, X[test], y[test]), _error_by_chance(chance)
        found["splits"] = model.decider_.model.n_splits
    return found


def measure(folder: Path, name: str, splits: int, ebm_splits: int, keep: Path | None, small: bool) -> Iterator[dict]:
    """One record for each learner and split."""
    frame, target = load(folder, name)
    if small:
        frame = frame.sample(min(_SMALL_ROWS, len(frame)), random_state=0)
    y = (target[frame.index] == SOURCES[name].favorable).to_numpy(int)
    for learner, (fit, X) in _learners(frame).items():
        for split in range(min(splits, ebm_splits) if learner == _EBM else splits):
            kept = keep / f"{name}-{len(y)}-{learner}-{split}.json" if keep and learner != _CARD else None
            own = json.loads(kept.read_text()) if kept and kept.exists() else _figures(learner, fit, X, y, split)
            if kept:
                kept.write_text(json.dumps(own))
            yield {"data": name, "learner": learner, "split": split} | own


def _print_means(records: pd.DataFrame, figure: str, title: str, digits: int) -> pd.DataFrame:
    means = records.pivot_table(figure, "data", "learner", sort=False)
    rows = [[name, *(f"{each:.{digits}f}" for each in own)] for name, own in means.iterrows()]
    print_table(f"{title}, mean of {records.split.nunique()} splits", ["Data", *means], rows)
    return means


def run(data: Path, splits: int, files: list[str], ebm_splits: int, keep: Path | None, small: bool) -> None:
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
    print_machine("numba", "scikit-learn", "lightgbm", "optbinning", "interpret-core")
    for learner in (TreeClassifier(tune="auto", favorable=1), ScorecardClassifier()):  # loads the kernels
        learner.fit(X := np.random.default_rng(0).random((1000, 2)), (X[:, 0] > X[:, 1]).astype(int))
    records = pd.DataFrame([each for name in files for each in measure(data, name, splits, ebm_splits, keep, small)])
    on_all_splits = records[records.learner != _EBM]
    auc = _print_means(on_all_splits, "auc", "Test AUC", 4)
    closed = (auc[_CARD] - auc[_TUNED]) / (auc[_BOOSTED] - auc[_TUNED])
    print_table(
        f"Share of the gap from {_TUNED} to {_BOOSTED} that the scorecard closes",
        [*closed.index, "Mean"],
        [[f"{share:.0%}" for share in (*closed, closed.mean())]],
    )
    _print_means(on_all_splits, "calibration", "Calibration error", 4)
    _print_means(on_all_splits, "chance", "Calibration error by chance alone", 4)
    _print_means(on_all_splits, "splits", "Splits in the model", 0)
    _print_means(on_all_splits, "cpu", "CPU seconds to train, search included", 1)
    if ebm_splits:
        beside_ebm = records[(records.split < ebm_splits) & records.learner.isin([_CARD, _EBM])]
        _print_means(beside_ebm, "auc", "Test AUC beside EBM", 4)
        _print_means(beside_ebm, "cpu", "CPU seconds beside EBM", 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data files")
    parser.add_argument("--splits", type=int, choices=range(1, 6), default=5)
    parser.add_argument("--files", nargs="+", choices=[*FILES, "German", "Bank"], default=list(FILES))
    parser.add_argument("--ebm", type=int, choices=range(6), default=0, dest="ebm_splits")
    parser.add_argument("--keep", type=Path, help="a folder for the peers' figures")
    parser.add_argument("--small", action="store_true", help="a few rows, to see that it runs")
    run(**vars(parser.parse_args()))
