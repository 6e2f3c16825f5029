"""A tree with all that it needs to decide: its columns, its labels and each leaf's decision."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from whytree.core.arrays import Bools, Floats, Ints
from whytree.core.columns import Column, Label
from whytree.core.tree import Tree

Task: TypeAlias = Literal["classification", "regression"]


@dataclass(frozen=True, eq=False)
class Model:
    columns: tuple[Column, ...]
    tree: Tree
    classes: tuple[Label, ...]  # ascending; empty for regression
    decision: Ints  # each node's class, as a position in `classes`; empty for regression
    favorable: int | None = None  # the position of the class that is good for the applicant
    cutoff: float | None = None  # set when there are two classes and one is favorable

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @cached_property
    def relabelled(self) -> Bools:
        """The leaves whose stored decision is not the one that their probabilities give."""
        if not self.classes:
            return np.zeros(self.tree.n_nodes, np.bool_)
        return self.tree.is_leaf & (self.decision != decisions_for(self.tree, self.favorable, self.cutoff))

    def predict(self, X: Floats) -> np.ndarray:
        """Each row's class, as a position in `classes`, or its predicted number."""
        return self.decision[self.tree.apply(X)] if self.classes else self.tree.predict(X)[:, 0]


def decisions_for(tree: Tree, favorable: int | None, cutoff: float | None) -> Ints:
    """Each node's class: by the cutoff if there is one, and otherwise the likeliest, or the first of equals."""
    if favorable is None or cutoff is None:
        return tree.value.argmax(axis=1).astype(np.int32)
    return np.where(tree.value[:, favorable] >= cutoff, favorable, 1 - favorable).astype(np.int32)
