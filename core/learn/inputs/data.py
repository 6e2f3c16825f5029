"""Encoded rows with their targets, as the learner takes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.learn.inputs.safeguards import Safeguards
from whytree.core.models.model import Task
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.schema.columns import Column, Label


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Encoded rows with their targets and weights, and the directions that a model of them must keep."""

    X: Floats  # (rows, columns), encoded as `whytree.core.schema.columns` describes
    columns: tuple[Column, ...]
    y: np.ndarray  # int32 positions in `classes`, or finite float64 targets
    classes: tuple[Label, ...] = ()  # ascending; empty for regression
    weight: Floats | None = None  # finite and not negative; a row of weight 0 counts as absent
    favorable: int | None = None  # a position in `classes`
    # By column: 1 if the prediction may only rise with it, -1 if it may only fall, else 0. For two classes the
    # prediction is the favorable class's probability, or the second class's if none is favorable.
    monotonic: tuple[int, ...] | None = None
    # The names of the columns whose direction the automatic search leaves as `monotonic` has it, even if that is 0.
    settled: frozenset[str] = frozenset()
    # The names of the columns in which the lender has given a missing value a meaning.
    missing_is_meant: frozenset[str] = frozenset()
    safeguards: Safeguards | None = None

    @property
    def is_constrained(self) -> bool:
        """Whether some rows may score no better than others, by a direction or a safeguard."""
        return any(self.monotonic or ()) or bool(self.safeguards and (self.safeguards.turns or self.safeguards.capped))

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def n_rows(self) -> int:
        return len(self.y)

    def take(self, rows: Ints | Bools) -> "TrainingData":
        """The same columns with only these rows."""
        return replace(self, X=self.X[rows], y=self.y[rows], weight=None if self.weight is None else self.weight[rows])

    def only(self, features: Sequence[int] | Ints) -> "TrainingData":
        """The same rows with only the columns at these positions."""
        columns = tuple(self.columns[at] for at in features)
        signs = tuple(self.monotonic[at] for at in features) if self.monotonic else None
        return replace(self, X=self.X[:, features], columns=columns, monotonic=signs)

    def named(self, names: Iterable[str]) -> "TrainingData":
        """The same rows with only these columns."""
        known = [column.name for column in self.columns]
        features = [known.index(name) for name in names]
        return self if features == list(range(len(known))) else self.only(features)

    def model_of(self, tree: Tree) -> TreeModel:
        """Make a model of a tree that was grown on these rows, with their columns and classes."""
        return TreeModel(self.columns, self.classes, tree)
