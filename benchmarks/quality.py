"""How much of the gap from a tuned scikit-learn tree to LightGBM the automatic search closes.

python -m benchmarks.quality DATA_FOLDER [--splits 5] [--chart docs/images/quality.png] [--small]
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from benchmarks.peers import boosted, tuned_tree
from benchmarks.public_data import SOURCES, load, one_hot
from benchmarks.report import print_machine, print_table
from whytree.core import TreeClassifier, TreeRegressor

HEADLINE = ("Adult", "Taiwan", "HMEQ")
CREDIT = (*HEADLINE, "German", "LendingClub", "Bank")
OTHER_TASKS = ("California", "Covertype")
LEAVES = 64
_LEAST_GAP = 0.005  # a share of less than this is noise
_SMALL_ROWS = 1500


@dataclass(frozen=True)
class Scores:
    """Test scores: AUC for two classes, accuracy for more, and R squared for a number."""

    tuned: float
    ours: float
    boosted: float
    tuned_leaves: float
    our_leaves: float
    calibration_error: float

    @property
    def closed(self) -> float:
        return (self.ours - self.tuned) / (self.boosted - self.tuned)


def _score(model: Any, X: Any, y: Any, n_classes: int) -> float:
    return float(roc_auc_score(y, model.predict_proba(X)[:, 1]) if n_classes == 2 else model.score(X, y))


def calibration_error(model: Any, X: Any, y: Any) -> float:
    """The mean gap between predicted and observed rates, over ten bands of probability."""
    predicted = model.predict_proba(X)[:, 1]
    excess = np.bincount((predicted * 10).astype(int), predicted - (y == model.classes_[1]))
    return float(np.abs(excess).sum() / len(y))


def tested(n_rows: int, split: int) -> np.ndarray:
    """Split k tests on every fifth row, from row 4 - k."""
    return np.arange(n_rows) % 5 == 4 - split


def measure(folder: Path, name: str, splits: int, small: bool) -> list[Scores]:
    frame, target = load(folder, name)
    if small:
        frame = frame.sample(min(_SMALL_ROWS, len(frame)), random_state=0)
    y, wide = target[frame.index].to_numpy(), one_hot(frame)
    n_classes = 0 if SOURCES[name].regression else target.nunique()
    favorable = {} if SOURCES[name].favorable is None else {"favorable": SOURCES[name].favorable}
    results = []
    for split in range(splits):
        test = tested(len(y), split)
        ours = (TreeClassifier if n_classes else TreeRegressor)(tune="auto", **favorable).fit(frame[~test], y[~test])
        tuned = tuned_tree(n_classes, 256 if n_classes == 2 else LEAVES).fit(wide[~test], y[~test]).best_estimator_
        results.append(
            Scores(
                _score(tuned, wide[test], y[test], n_classes),
                _score(ours, frame[test], y[test], n_classes),
                _score(boosted(n_classes).fit(wide[~test], y[~test]), wide[test], y[test], n_classes),
                tuned.get_n_leaves(),
                ours.get_n_leaves(),
                calibration_error(ours, frame[test], y[test]) if n_classes == 2 else np.nan,
            )
        )
    return results


def _mean(results: list[Scores]) -> Scores:
    return Scores(*np.mean([list(vars(each).values()) for each in results], axis=0))


def _print_scores(title: str, by_file: dict[str, list[Scores]]) -> None:
    rows: list[list[object]] = []
    for name, results in by_file.items():
        mean = _mean(results)
        rows.append(
            [
                name,
                *(f"{score:.4f}" for score in (mean.tuned, mean.ours, mean.boosted)),
                f"{mean.closed:.0%}" if mean.boosted - mean.tuned > _LEAST_GAP else "little gap",
                f"{sum(each.ours > each.tuned for each in results)} of {len(results)}",
                f"{mean.our_leaves:.0f} and {mean.tuned_leaves:.0f}",
                None if np.isnan(mean.calibration_error) else f"{mean.calibration_error:.3f}",
            ]
        )
    if set(HEADLINE) <= by_file.keys():
        closed = np.mean([_mean(by_file[name]).closed for name in HEADLINE])
        rows.append([f"Mean of {', '.join(HEADLINE)}", *[None] * 3, f"**{closed:.0%}**", *[None] * 3])
    header = ["Data", "Tuned scikit-learn", "whytree", "LightGBM", "Gap closed", "Splits won"]
    print_table(title, [*header, "Leaves, ours and theirs", "Calibration error"], rows)


def draw(by_file: dict[str, list[Scores]], path: Path) -> None:
    figure = Figure(figsize=(8, 1.4 + 0.45 * len(by_file)), layout="constrained")
    axes, means = figure.subplots(), [_mean(results) for results in by_file.values()]
    places = np.arange(len(means))
    series = [
        ("whytree, no parameters", [each.ours - each.tuned for each in means], "#1f5fa8", -0.19),
        ("LightGBM, 200 trees", [each.boosted - each.tuned for each in means], "#b4bcc6", 0.19),
    ]
    for label, gains, color, offset in series:
        axes.bar_label(axes.barh(places + offset, gains, 0.36, color=color, label=label), fmt="%+.3f", padding=3)
    axes.set_yticks(places, [f"{name} ({each.tuned:.3f})" for name, each in zip(by_file, means, strict=True)])
    axes.set_xlabel("Test AUC gained over a tuned scikit-learn tree, whose AUC is in brackets")
    axes.set_title(f"One tree of at most {LEAVES} leaves against a boosted ensemble", loc="left")
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)


def run(data: Path, small: bool = False, chart: Path | None = None, splits: int = 5) -> None:
    started = time.perf_counter()
    print_machine("numba", "scikit-learn", "lightgbm")
    splits = 1 if small else splits
    credit = {name: measure(data, name, splits, small) for name in (HEADLINE if small else CREDIT)}
    _print_scores("Test AUC, every fifth row held out", {name: results[:1] for name, results in credit.items()})
    if splits > 1:
        _print_scores(f"Test AUC, mean of {splits} splits", credit)
    if chart:
        draw(credit, chart)
    others = {name: measure(data, name, 1, small) for name in OTHER_TASKS}
    _print_scores(f"R squared (California) and accuracy (Covertype), both trees within {LEAVES} leaves", others)
    print(f"This took {time.perf_counter() - started:.0f} s.\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data files")
    parser.add_argument("--splits", type=int, choices=range(1, 6), default=5)
    parser.add_argument("--chart", type=Path, help="where to write a PNG")
    parser.add_argument("--small", action="store_true", help="a few rows, to see that it runs")
    run(**vars(parser.parse_args()))
