"""The leaves between which an applicant can move by changing one answer.

A *cell* is a set of a feature's values that the tree treats alike. A set of cells is held as the bits of an integer.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from typing import TypeAlias

from whytree.core.models.nodes import Nodes
from whytree.core.models.regions import Categories, Constraint
from whytree.core.schema.columns import Column

_EVERY_CELL = -1  # all bits

Change: TypeAlias = Callable[[int, int], int]
"""Given the cells that an answer may be in before and after a change: nonzero if they allow the change in question."""


class OutOfSteps(Exception):
    """The signal that a search has used up its `Budget`."""


class Budget:
    """The steps that searches may still take. Counting steps, and not time, gives the same answer on any machine."""

    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise OutOfSteps


class Cells:
    """One feature's cells. The `n_ordered` that run from low to high come first, and a missing value comes last.

    A number has a cell between each two thresholds, and one for each special code. Each category has its own.
    """

    def __init__(self, column: Column, thresholds: Sequence[float], order: Sequence[str]) -> None:
        self.column = column
        self.thresholds = thresholds
        self.order = order
        in_order = [int(column.positions[category]) for category in order]
        positions = dict.fromkeys([*in_order, *range(len(column.categories))])
        self._cell_of_category = {position: cell for cell, position in enumerate(positions)}
        if column.type == "categorical":
            self.n_ordered = len(order)
            self._unseen = 1 << len(column.categories)
            self.missing = self._unseen << 1
        else:
            self.n_ordered = len(thresholds) + 1
            self.missing = 1 << (self.n_ordered + len(column.codes))
        self.ordered = (1 << self.n_ordered) - 1

    def of_value(self, encoded: float) -> int:
        """The cell of a known category, a special code or an amount."""
        if self.column.type == "categorical":
            return 1 << self._cell_of_category[int(encoded)]
        if encoded in self.column.codes:
            return 1 << (self.n_ordered + self.column.codes.index(encoded))
        return 1 << bisect_left(self.thresholds, encoded)

    def of_constraint(self, constraint: Constraint) -> int:
        """The cells that meet a constraint of the tree."""
        cells = self.missing * constraint.missing
        if isinstance(constraint, Categories):
            listed = sum(map(self.of_value, constraint.positions)) if self.order else constraint.bits
            return cells | listed | self._unseen * constraint.unseen
        if constraint.has_amounts:
            first = bisect_right(self.thresholds, constraint.low)
            last = (
                len(self.thresholds) if constraint.high == math.inf else bisect_left(self.thresholds, constraint.high)
            )
            cells |= (2 << last) - (1 << first)
        return cells | sum(self.of_value(code) for code in self.column.codes if constraint.contains(code))


class Neighbours:
    """The search of one tree for pairs of leaves that two applicants reach who differ in one answer only.

    The two walk down together until a split on that feature parts them. From there each goes on alone, but what one's
    splits require of the other features binds both.
    """

    def __init__(self, tree: Nodes, cells: dict[int, Cells], budget: Budget) -> None:
        self._tree = tree
        self._budget = budget
        self._children = [node.children for node in tree]
        # For each node that a row can reach, the cells that do so, by feature.
        self._regions: dict[int, dict[int, int]] = {0: {}}
        for node, feature in enumerate(tree.tested):
            for child in self._children[node] if node in self._regions else ():
                if own := self.cells_at(node, feature) & cells[feature].of_constraint(tree.edge(child)):
                    self._regions[child] = self._regions[node] | {feature: own}

    def cells_at(self, node: int, feature: int) -> int:
        """The cells of a feature with which a row can reach a node."""
        return self._regions[node].get(feature, _EVERY_CELL) if node in self._regions else 0

    def pairs(self, feature: int, change: Change) -> Iterator[tuple[int, int]]:
        """Each pair of different leaves, before and after, between which this change of `feature` moves someone."""
        for split in self._tree.splits_on(feature):
            for before, after in permutations(self._children[split], 2):
                yield from self._pairs_under(before, after, feature, change)

    def _pairs_under(self, before: int, after: int, feature: int, change: Change) -> Iterator[tuple[int, int]]:
        tested = self._tree.tested
        stack = [(before, after, feature)]  # each pair with the feature of the split that led to it
        while stack:
            self._budget.spend()
            before, after, narrowed = stack.pop()
            first = self.cells_at(before, narrowed)
            second = self.cells_at(after, narrowed)
            if not (first and second and (change(first, second) if narrowed == feature else first & second)):
                continue
            if self._children[before]:
                stack += [(child, after, tested[before]) for child in self._children[before]]
            elif self._children[after]:
                stack += [(before, child, tested[after]) for child in self._children[after]]
            else:
                yield before, after
