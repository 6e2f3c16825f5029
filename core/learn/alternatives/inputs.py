"""What a search works with: the rows and their groups, and the limits that every alternative keeps."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.kit.arrays import Bools, Ints
from whytree.core.learn.inputs.data import TrainingData

Method: TypeAlias = Literal["retrained", "relabelled", "penalized"]


@dataclass(frozen=True, eq=False)
class GroupedData:
    """Rows of two classes, one of them favorable, and the group of each. No weight is 0."""

    data: TrainingData
    grouping: Grouping

    def take(self, rows: Ints | Bools) -> "GroupedData":
        return GroupedData(self.data.take(rows), replace(self.grouping, positions=self.grouping.positions[rows]))

    def only(self, names: list[str]) -> "GroupedData":
        return GroupedData(self.data.named(names), self.grouping)

    def positions_in(self, labels: list[str]) -> Ints:
        """Each row's group as a position in `labels`, or the position after the last if it is not among them."""
        table = [labels.index(label) if label in labels else len(labels) for label in self.grouping.labels]
        return np.array(table)[self.grouping.positions]


@dataclass(frozen=True)
class SearchLimits:
    """The groups that a search compares, and the limits that every alternative keeps."""

    groups: list[str]  # those whose rates are to be brought together
    reference: str  # one of them
    favorable_rate: float  # the baseline's, on the training rows
    rate_tolerance: float
    max_accuracy_loss: float  # on validation rows, against the most accurate trial
    max_leaves: int
    min_samples_leaf: int
    threshold: float
    seed: int


@dataclass(frozen=True)
class Recipe:
    """How one alternative is made.

    A `retrained` tree only does without the `dropped` features. A `relabelled` one is that tree with its leaves'
    decisions chosen to reach `target`. A `penalized` one is also split with a penalty on the gap. A scorecard
    has its points chosen in place of its leaves' decisions.
    """

    method: Method
    dropped: list[str]
    target: float | None  # the least that the lowest group's favorable rate may be, as a share of the highest's
