"""What the safeguards cost in accuracy and time, and how many refused applicants could cheat their way to an approval.

python -m benchmarks.safeguards DATA_FOLDER [--splits 5] [--files HMEQ Taiwan] [--small]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.peers import boosted, fit_optbinning
from benchmarks.public_data import SOURCES, load
from benchmarks.quality import CREDIT, calibration_error, tested
from benchmarks.report import print_machine, print_table
from whytree.core import ScorecardClassifier, TreeClassifier

_SMALL_ROWS = 1500
_CLEAR_ERRORS = 3
_OURS = {
    "Tree": TreeClassifier(tune="auto", favorable=1),
    "Tree, no safeguards": TreeClassifier(tune={"safeguards": False}, favorable=1),
    "Scorecard": ScorecardClassifier(),
    "Scorecard, no safeguards": ScorecardClassifier(tune={"safeguards": False}),
}
_CHEATS = {
    "blank": "Refused applicants who pass by blanking one answer",
    "zero": "Refused applicants who pass by zeroing one number",
    "blank beats typical": "Those who pass by blanking an answer, and would not with its typical value",
    "zero at wrong end": "Those who pass by zeroing a number of which more is better",
}

Fit = Callable[[pd.DataFrame, Any], Any]


def _learners(frame: pd.DataFrame) -> dict[str, tuple[Fit, pd.DataFrame]]:
    """Each one's `fit`, and the features in the form that it takes."""
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))
    text = frame.select_dtypes("str")
    peers = {
        "optbinning": (fit_optbinning, frame.astype(dict.fromkeys(text, object))),
        "LightGBM": (boosted(2).fit, frame.astype(dict.fromkeys(text, "category"))),
    }
    return {name: (estimator.fit, frame) for name, estimator in _OURS.items()} | peers


def _more_is_better(values: pd.Series, y: Any) -> bool:
    present = values.notna().to_numpy()
    correlation = np.corrcoef(values[present].rank(), y[present])[0, 1]
    return bool(correlation * np.sqrt(present.sum()) > _CLEAR_ERRORS and values.min() >= 0)


def _cheating(model: Any, train: pd.DataFrame, y: Any, test: pd.DataFrame) -> dict[str, float]:
    """The share of refused test rows that each cheat gets past a cutoff which approves the favorable share."""
    cutoff = np.quantile(model.predict_proba(train)[:, 1], 1 - y.mean(), method="higher")
    refused = test[model.predict_proba(test)[:, 1] < cutoff]

    def passes(name: str, value: Any) -> Any:
        changed = pd.Series(value, refused.index, train[name].dtype)
        return model.predict_proba(refused.assign(**{name: changed}))[:, 1] >= cutoff

    cheated = {cheat: np.zeros(len(refused), np.bool_) for cheat in _CHEATS}
    for name, values in train.items():
        is_number = values.dtype == float
        blank = passes(name, np.nan)
        typical = values.quantile(0.5, interpolation="lower") if is_number else values.mode()[0]
        cheated["blank"] |= blank
        cheated["blank beats typical"] |= blank & ~passes(name, typical)
        if is_number:
            zero = passes(name, 0.0)
            cheated["zero"] |= zero
            cheated["zero at wrong end"] |= zero & _more_is_better(values, y)
    return {cheat: float(rows.mean()) for cheat, rows in cheated.items()}


def measure(folder: Path, name: str, splits: int, small: bool) -> Iterator[dict[str, Any]]:
    """One record for each learner and split. Cheating is tried on the first split."""
    frame, target = load(folder, name)
    if small:
        frame = frame.sample(min(_SMALL_ROWS, len(frame)), random_state=0)
    y = (target[frame.index] == SOURCES[name].favorable).to_numpy(int)
    for split in range(splits):
        test = tested(len(y), split)
        for learner, (fit, X) in _learners(frame).items():
            started = time.process_time()
            model = fit(X[~test], y[~test])
            record = {"data": name, "learner": learner, "cpu": time.process_time() - started}
            record["auc"] = roc_auc_score(y[test], model.predict_proba(X[test])[:, 1])
            if learner in _OURS:
                record["calibration"] = calibration_error(model, X[test], y[test])
                record["splits"] = model.decider_.model.n_splits
            yield record | (_cheating(model, X[~test], y[~test], X[test]) if split == 0 else {})


def _print_means(records: pd.DataFrame, figure: str, title: str, form: str) -> pd.DataFrame:
    means = records.pivot_table(figure, "data", "learner", sort=False).dropna(axis=1, how="all")
    rows = [[name, *(format(each, form) for each in own)] for name, own in means.iterrows()]
    print_table(title, ["Data", *means], rows)
    return means


def run(data: Path, splits: int, files: list[str], small: bool) -> None:
    print_machine("numba", "lightgbm", "optbinning")
    for estimator in _OURS.values():  # loads the kernels
        estimator.fit(X := np.random.default_rng(0).random((1000, 2)), (X[:, 0] > X[:, 1]).astype(int))
    records = pd.DataFrame([each for name in files for each in measure(data, name, splits, small)])
    _print_means(records, "auc", f"Test AUC, mean of {splits} splits", ".4f")
    _print_means(records, "calibration", "Calibration error", ".4f")
    _print_means(records, "splits", "Splits in the model", ".0f")
    cpu = _print_means(records[records.learner.isin(_OURS)], "cpu", "CPU seconds to train", ".1f")
    families = ["Tree", "Scorecard"]
    ratios = [
        [name, *(f"{own[each] / own[f'{each}, no safeguards']:.2f}" for each in families)]
        for name, own in cpu.iterrows()
    ]
    print_table("Time with the safeguards, as a multiple of the time without", ["Data", *families], ratios)
    for cheat, title in _CHEATS.items():
        _print_means(records, cheat, title, ".0%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data files")
    parser.add_argument("--splits", type=int, choices=range(1, 6), default=5)
    parser.add_argument("--files", nargs="+", choices=CREDIT, default=list(CREDIT))
    parser.add_argument("--small", action="store_true", help="a few rows, to see that it runs")
    run(**vars(parser.parse_args()))
