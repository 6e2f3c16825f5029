"""Sets of leaves as the bits of an integer, so that a question about every leaf is a few ANDs."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cache, lru_cache

import numpy as np

from whytree.core.kit.arrays import Bools, Ints
from whytree.core.models.branches import Branches
from whytree.core.models.regions import Constraint, Interval
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import UNSEEN, Column

_CACHE_BYTES = 8_000_000
_BYTES_AN_ENTRY = 200
_MISSING_CELL = int(UNSEEN) - 1


class LeafSets:
    """Sets of one tree's leaves, in which bit i stands for `leaves[i]`.

    Leaves run from left to right, so those under any node are consecutive.
    """

    def __init__(self, tree: Tree, columns: tuple[Column, ...], branches: Branches) -> None:
        sizes: list[int] = tree.sum_upward(tree.is_leaf.astype(np.int64)).tolist()
        starts = [0] * tree.n_nodes
        self._edges: dict[int, list[tuple[Constraint, int, int]]] = defaultdict(list)
        for node in np.flatnonzero(~tree.is_leaf).tolist():
            start = starts[node]
            edges = self._edges[int(tree.feature[node])]
            for child in tree.children(node):
                starts[child] = start
                edges.append((branches.edge(child), start, start + sizes[child]))
                start += sizes[child]
        self.leaves: list[int] = sorted(tree.leaves.tolist(), key=starts.__getitem__)
        self._in_order = np.array(self.leaves)
        self._thresholds = {
            feature: tree.thresholds(feature) for feature in self._edges if columns[feature].type != "categorical"
        }
        self._codes = [column.codes for column in columns]
        self._spans = cache(self._find_spans)
        self._open_to_cell = lru_cache(_CACHE_BYTES // (len(self.leaves) // 8 + _BYTES_AN_ENTRY))(self._find_open)

    def where(self, by_node: Bools) -> int:
        """The set of the leaves that are marked."""
        return _bits(by_node[self._in_order])

    def open_to(self, feature: int, encoded: float) -> int:
        """The leaves that a row with this value could reach, given the right values of the other features."""
        if encoded != encoded:
            return self._open_to_cell(feature, _MISSING_CELL)
        if encoded in self._codes[feature]:
            return self._open_to_cell(feature, _MISSING_CELL - 1 - self._codes[feature].index(encoded))
        thresholds = self._thresholds.get(feature)
        return self._open_to_cell(feature, int(encoded) if thresholds is None else bisect_left(thresholds, encoded))

    def _find_open(self, feature: int, cell: int) -> int:
        """The leaves that a cell leaves open.

        A cell, all of which the tree treats alike, is a category, a special code, or the amounts between two
        thresholds.
        """
        if cell >= 0 and feature in self._thresholds:
            first, last = self._spans(feature)
            return _bits((first <= cell) & (cell <= last))
        encoded = [math.nan, *self._codes[feature]][_MISSING_CELL - cell] if cell <= _MISSING_CELL else float(cell)
        is_open = np.ones(len(self.leaves), np.bool_)
        for edge, start, stop in self._edges.get(feature, ()):
            if not edge.contains(encoded):
                is_open[start:stop] = False
        return _bits(is_open)

    def _find_spans(self, feature: int) -> tuple[Ints, Ints]:
        """By leaf, the first and the last cell of amounts that leave it open. An edge has at most one bound."""
        thresholds = self._thresholds[feature]
        first = np.zeros(len(self.leaves), np.min_scalar_type(len(thresholds) + 1))
        last = first + len(thresholds)
        for edge, start, stop in self._edges[feature]:
            if not (isinstance(edge, Interval) and edge.has_amounts):
                first[start:stop] = len(thresholds) + 1
            elif edge.high < math.inf:
                last[start:stop] = np.minimum(last[start:stop], bisect_left(thresholds, edge.high))
            elif edge.low > -math.inf:
                first[start:stop] = np.maximum(first[start:stop], bisect_right(thresholds, edge.low))
        return first, last


def _bits(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
