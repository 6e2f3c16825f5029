"""Sets of leaves as the bits of an integer, so that a question about every leaf is a few ANDs."""

import math
from bisect import bisect_left
from collections import defaultdict
from functools import lru_cache

import numpy as np

from whytree.core.kit.arrays import Bools
from whytree.core.models.branches import Branches
from whytree.core.models.regions import Constraint
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import UNSEEN, Column

_CACHE_BYTES = 8_000_000
_BYTES_AN_ENTRY = 200
_MISSING_CELL = int(UNSEEN) - 1


class LeafSets:
    """Bit i is `leaves[i]`. Leaves run from left to right, so those under any node are consecutive."""

    def __init__(self, tree: Tree, columns: tuple[Column, ...], branches: Branches) -> None:
        sizes: list[int] = tree.sum_upward(tree.is_leaf.astype(np.int64)).tolist()
        starts = [0] * tree.n_nodes
        self._edges: dict[int, list[tuple[Constraint, int, int]]] = defaultdict(list)
        for node in np.flatnonzero(~tree.is_leaf).tolist():
            start, edges = starts[node], self._edges[int(tree.feature[node])]
            for child in tree.children(node):
                starts[child] = start
                edges.append((branches.edge(child), start, start + sizes[child]))
                start += sizes[child]
        self.leaves: list[int] = sorted(tree.leaves.tolist(), key=starts.__getitem__)
        self._thresholds = {
            feature: tree.thresholds(feature) for feature in self._edges if columns[feature].type != "categorical"
        }
        self._codes = [column.codes for column in columns]
        self._open_to_cell = lru_cache(_CACHE_BYTES // (len(self.leaves) // 8 + _BYTES_AN_ENTRY))(self._find_open)

    def where(self, by_node: Bools) -> int:
        return _bits(by_node[self.leaves])

    def open_to(self, feature: int, encoded: float) -> int:
        """The leaves that a row with this value could reach, given the right values of the other features."""
        if encoded != encoded:
            return self._open_to_cell(feature, _MISSING_CELL)
        if encoded in self._codes[feature]:
            return self._open_to_cell(feature, _MISSING_CELL - 1 - self._codes[feature].index(encoded))
        thresholds = self._thresholds.get(feature)
        return self._open_to_cell(feature, int(encoded) if thresholds is None else bisect_left(thresholds, encoded))

    def _find_open(self, feature: int, cell: int) -> int:
        """A cell, all of which the tree treats alike, is a category, a code, or the amounts between two thresholds."""
        thresholds, codes = self._thresholds.get(feature), self._codes[feature]
        if cell <= _MISSING_CELL:
            encoded = [math.nan, *codes][_MISSING_CELL - cell]
        elif thresholds is None:
            encoded = float(cell)
        else:
            encoded = thresholds[cell] if cell < len(thresholds) else math.inf
            encoded = math.nextafter(encoded, -math.inf) if encoded in codes else encoded
        is_open = np.ones(len(self.leaves), np.bool_)
        for edge, start, stop in self._edges.get(feature, ()):
            if not edge.contains(encoded):
                is_open[start:stop] = False
        return _bits(is_open)


def _bits(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
