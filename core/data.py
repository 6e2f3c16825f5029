"""Encoded rows with their targets, as the learner takes them."""

from dataclasses import dataclass, replace

import numpy as np

from whytree.core.arrays import Bools, Floats, Ints
from whytree.core.columns import Column, Label
from whytree.core.model import Task


@dataclass(frozen=True, eq=False)
class TrainingData:
    X: Floats  # (rows, columns), encoded as `whytree.core.columns` describes
    columns: tuple[Column, ...]
    y: np.ndarray  # int32 positions in `classes`, or finite float64 targets
    classes: tuple[Label, ...] = ()  # ascending; empty for regression
    weight: Floats | None = None  # finite and not negative; a row of weight 0 counts as absent
    favorable: int | None = None  # a position in `classes`
    # By column: 1 if the prediction may only rise with it, -1 if it may only fall, else 0. For two classes the
    # prediction is the favorable class's probability, or the second class's if none is favorable.
    monotonic: tuple[int, ...] | None = None

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def n_rows(self) -> int:
        return len(self.y)

    def take(self, rows: Ints | Bools) -> "TrainingData":
        return replace(self, X=self.X[rows], y=self.y[rows], weight=None if self.weight is None else self.weight[rows])
