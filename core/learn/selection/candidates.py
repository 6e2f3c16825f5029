"""The figures by which candidates are compared, and the record of the comparison."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from whytree.core.analysis.statistics import metrics
from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import InputError
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.cuts import deciding_nodes
from whytree.core.models.tree import Tree

Method: TypeAlias = Literal["plain", "distilled", "additive", "interacting"]  # two for each family

OF_TABLES: dict[str, Callable[[Floats, Floats], float | None]] = {
    "auc": metrics.table_auc,
    "accuracy": metrics.accuracy,
    "balanced_accuracy": metrics.balanced_accuracy,
    "log_loss": metrics.log_loss,
    "brier": metrics.brier,
    "ks": metrics.ks,
}
_OF_ROWS: dict[str, Callable[[Floats, Floats, Floats | None], float | None]] = {
    "rmse": metrics.rmse,
    "mae": metrics.mae,
    "r2": metrics.r2,
}
_LOSSES = ("log_loss", "brier", "rmse", "mae")


@dataclass(frozen=True)
class Candidate:
    """One setting that was tried. Its figures are means over the folds."""

    params: dict[str, Any]
    method: Method
    leaves: int
    train_score: float | None
    validation_score: float | None
    validation_standard_error: float | None
    chosen: bool


@dataclass(frozen=True)
class Selection:
    """How the tree was chosen. `folds` is 1 for a single validation split, and 0 if nothing could be compared."""

    method: Method
    reason: str
    metric: str
    higher_is_better: bool
    folds: int
    candidates: list[Candidate]


@dataclass(frozen=True)
class SearchOptions:
    """What every search needs to compare candidates by cross-validation."""

    n_folds: int
    metric: str
    seed: int
    threads: int | None


def default_metric(n_classes: int) -> str:
    """The metric that compares candidates unless another is asked for. `n_classes` is 0 for regression."""
    if n_classes == 0:
        return "rmse"
    return "auc" if n_classes == 2 else "brier"


def higher_is_better(metric: str) -> bool:
    """Whether a metric is a score, and not a loss."""
    return metric not in _LOSSES


def check_metric(metric: str, n_classes: int) -> None:
    """Refuse a metric that does not suit a target with this many classes."""
    known = [name for name in (OF_TABLES if n_classes else _OF_ROWS) if name != "ks" or n_classes == 2]
    if metric not in known:
        raise InputError(f"metric must be one of {', '.join(known)} for this target, not {metric!r}.", "tune.metric")


class FoldScorer:
    """Scores any cut of one tree on a fold, having routed the rows once."""

    def __init__(self, tree: Tree, data: TrainingData, metric: str, train: Bools, validation: Bools) -> None:
        self._tree = tree
        self._data = data
        self._metric = metric
        leaves = tree.apply(data.X, threads=1)
        self._sides = [(rows, leaves[rows]) for rows in (np.flatnonzero(train), np.flatnonzero(validation))]
        self._tables = [
            metrics.class_table(reached, data.y[rows], self._weight(rows), tree.n_nodes, len(data.classes))[tree.leaves]
            for rows, reached in self._sides
            if data.classes
        ]

    def _weight(self, rows: np.ndarray) -> Floats | None:
        return None if self._data.weight is None else self._data.weight[rows]

    def score(self, cut: Bools) -> tuple[float, float, float]:
        """The number of leaves, the training score and the validation score. An undefined score is NaN."""
        tree = self._tree
        data = self._data
        deciding = deciding_nodes(tree, cut)
        if data.classes:
            value = tree.value[deciding[tree.leaves]]
            scores = [OF_TABLES[self._metric](table, value) for table in self._tables]
        else:
            scores = [
                _OF_ROWS[self._metric](data.y[rows], self._predict(deciding[leaves], rows), self._weight(rows))
                for rows, leaves in self._sides
            ]
        train, validation = (math.nan if score is None else score for score in scores)
        return len(np.unique(deciding[tree.leaves])), train, validation

    def _predict(self, nodes: np.ndarray, rows: np.ndarray) -> Floats:
        tree = self._tree
        return tree.value[nodes, 0] if tree.slope is None else tree.values_at(nodes, self._data.X[rows])[:, 0]


def mean_and_error(scores: Floats) -> tuple[float | None, float | None]:
    """The mean of the scores that are defined, and its standard error."""
    scores = scores[~np.isnan(scores)]
    if len(scores) == 0:
        return None, None
    scale = float(np.abs(scores).max()) or 1.0
    error = float(np.std(scores / scale, ddof=1)) / math.sqrt(len(scores)) * scale if len(scores) > 1 else None
    return float(np.mean(scores / scale)) * scale, error


def summarise(params: dict[str, Any], method: Method, by_fold: Floats) -> Candidate:
    """Average a setting's scores over the folds. `by_fold` is (folds, 3), each row as `FoldScorer.score` gives it."""
    leaves, train, validation = by_fold.T
    train_score, _ = mean_and_error(train)
    validation_score, error = mean_and_error(validation)
    return Candidate(params, method, round(float(leaves.mean())), train_score, validation_score, error, chosen=False)


def merit(candidate: Candidate, metric: str) -> float:
    """The validation score, turned so that more is better."""
    if candidate.validation_score is None:
        return -math.inf
    return candidate.validation_score if higher_is_better(metric) else -candidate.validation_score
