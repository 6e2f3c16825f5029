"""Seeded, stratified ways to set rows aside. `n_classes` is 0 for regression."""

from dataclasses import replace

import numpy as np

from whytree.core.kit.arrays import Bools, Ints
from whytree.core.learn.inputs.data import TrainingData


def _shuffled_by_class(y: np.ndarray, n_classes: int, seed: int) -> Ints:
    order = np.random.default_rng(seed).permutation(len(y))
    return order[np.argsort(y[order], kind="stable")] if n_classes else order


def holdout(y: np.ndarray, n_classes: int, fraction: float, seed: int) -> Bools:
    """Mark about `fraction` of each class's rows to be set aside, but never a class's last row."""
    sizes = np.bincount(y, minlength=n_classes) if n_classes else np.array([len(y)])
    ends = np.cumsum(sizes)
    # Rounding the running total, and not each class, keeps the whole at `fraction` when classes are small.
    quotas = np.minimum(np.diff(np.floor(ends * fraction + 0.5), prepend=0), sizes - 1)
    held = np.zeros(len(y), np.bool_)
    held[_shuffled_by_class(y, n_classes, seed)] = np.arange(len(y)) < np.repeat(ends - sizes + quotas, sizes)
    return held


def folds(y: np.ndarray, n_classes: int, n_folds: int, seed: int) -> list[Bools]:
    """Mark each fold's validation rows. Every row is in one, and folds differ by at most one row of any class."""
    fold = np.empty(len(y), np.int32)
    fold[_shuffled_by_class(y, n_classes, seed)] = np.arange(len(y)) % n_folds
    return [fold == number for number in range(n_folds)]


def sample_of(data: TrainingData, most_rows: int, seed: int) -> tuple[TrainingData, Ints]:
    """Draw about `most_rows` rows that stand for all of `data`, and give their positions in it too.

    A rare class keeps more than its share of rows, up to a tenth of an equal part, and they are weighted down again.
    """
    if data.n_rows <= most_rows:
        return data, np.arange(data.n_rows)
    groups = data.y if data.classes else np.zeros(data.n_rows, np.int32)
    sizes = np.maximum(np.bincount(groups), 1)
    chances = np.clip(most_rows / (10 * len(sizes)) / sizes, most_rows / data.n_rows, 1.0)
    rows = np.flatnonzero(np.random.default_rng(seed).random(data.n_rows) < chances[groups])
    kept = data.take(rows)
    if chances.min() < chances.max():
        kept = replace(kept, weight=chances.min() / chances[kept.y] * (1.0 if kept.weight is None else kept.weight))
    return kept, rows


def sample(data: TrainingData, most_rows: int, seed: int) -> TrainingData:
    """Draw the rows that `sample_of` does, without their positions."""
    return sample_of(data, most_rows, seed)[0]
