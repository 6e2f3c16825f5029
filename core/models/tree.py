"""The flat tree: one array for each property of a node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.threads import blocks, for_each, thread_count
from whytree.core.models.routing import (
    CATEGORY,
    CODE,
    LEAF,
    THRESHOLD,
    UNSEEN_BRANCH,
    Routes,
    pack,
    route,
    walk,
    walk_all,
)
from whytree.core.schema.columns import UNSEEN, Column

_ROWS_A_TASK = 1 << 16


@dataclass(frozen=True, eq=False)
class Tree:
    """A tree as one array for each property of a node.

    Nodes are numbered breadth first from the root, 0, so a node's children are consecutive and follow it.

    A branch is a child's position among its siblings. Arrays are int32 or float64 with one entry a node, unless
    noted. Splits have a `value` too: what they would predict as leaves.
    """

    kind: Ints  # LEAF, THRESHOLD, PRESENCE, CATEGORY or CODE
    feature: Ints  # -1 at a leaf
    threshold: Floats  # NaN unless the kind is THRESHOLD
    n_children: Ints
    missing_branch: Ints  # UNSEEN_BRANCH at a leaf, and where no training row at the node lacked the feature
    category_start: Ints  # (nodes + 1): node i owns entries category_start[i]:category_start[i + 1] of the next two
    # Positions, ascending: of the categories that the node saw, or of the special codes that it lists. An imported node
    # may list UNSEEN too, and then has a branch of its own choosing for the categories that the column does not list.
    category_code: Ints
    category_branch: Ints
    samples: Ints  # int64: training rows
    weight: Floats  # their total weight
    impurity: Floats
    value: Floats  # (nodes, classes) probabilities, or (nodes, 1) predictions
    counts: Ints  # int64 (nodes, classes): training rows of each class, unweighted; (nodes, 0) for regression
    # Linear leaves, both (nodes, features): a node predicts value + sum(slope * (x - center)), where a missing x
    # adds nothing.
    slope: Floats | None = None
    center: Floats | None = None
    codes: tuple[tuple[float, ...], ...] = ()  # each feature's special codes; needed only by a node of kind CODE
    typical: tuple[float | None, ...] = ()  # each feature's `Column.typical`

    def on(self, columns: Sequence[Column]) -> "Tree":
        """The same tree, with what routing must know of its columns."""
        return replace(
            self, codes=tuple(each.codes for each in columns), typical=tuple(each.typical for each in columns)
        )

    def listing_as_unseen(self, feature: int, added: range) -> "Tree":
        """The same tree, in which each split with a branch for unlisted categories sends some `added` ones down it."""
        owners = np.repeat(np.arange(self.n_nodes), np.diff(self.category_start))
        entries = np.flatnonzero((self.category_code == UNSEEN) & (self.feature[owners] == feature))
        if not len(entries):
            return self
        ends = np.repeat(self.category_start[owners[entries] + 1], len(added))
        more = np.bincount(owners[entries] + 1, minlength=self.n_nodes + 1) * len(added)
        return replace(
            self,
            category_start=(self.category_start + np.cumsum(more)).astype(np.int32),
            category_code=np.insert(self.category_code, ends, np.tile(added, len(entries))),
            category_branch=np.insert(self.category_branch, ends, np.repeat(self.category_branch[entries], len(added))),
        )

    @property
    def n_nodes(self) -> int:
        return len(self.kind)

    @cached_property
    def is_leaf(self) -> Bools:
        return self.kind == LEAF

    @cached_property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.is_leaf)

    @cached_property
    def first_child(self) -> Ints:
        return (1 + np.cumsum(self.n_children) - self.n_children).astype(np.int32)

    @cached_property
    def parent(self) -> Ints:
        """Each node's parent, or -1 at the root."""
        return np.concatenate([[-1], np.repeat(np.arange(self.n_nodes), self.n_children)]).astype(np.int32)

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes at each depth, from the root down."""
        levels = [slice(0, 1)]
        while (end := levels[-1].stop) < self.n_nodes:
            levels.append(slice(end, int(self.first_child[end - 1] + self.n_children[end - 1])))
        return levels

    @cached_property
    def depths(self) -> Ints:
        return np.repeat(np.arange(len(self.levels)), [level.stop - level.start for level in self.levels])

    @property
    def depth(self) -> int:
        return len(self.levels) - 1

    @cached_property
    def fallback_branch(self) -> Ints:
        """The branch that values follow which the node never saw: the typical value's, or else the largest."""
        fallback = self._largest_branch()
        for feature, typical in enumerate(self.typical):
            if typical is None:
                continue
            for node in np.flatnonzero(self.feature == feature).tolist():
                if (taken := self._branch_of(node, typical)) != UNSEEN_BRANCH:
                    fallback[node] = taken
        return fallback

    def _branch_of(self, node: int, typical: float) -> int:
        """The branch that training chose for a value that is neither missing nor a special code."""
        if self.kind[node] != CATEGORY:
            return int(typical > self.threshold[node])  # which is NaN, unless the node compares amounts
        entries = slice(*self.category_start[node : node + 2])
        taken = self.category_branch[entries][self.category_code[entries] == typical]
        return int(taken[0]) if len(taken) else UNSEEN_BRANCH

    def _largest_branch(self) -> Ints:
        """The branch with most training rows, or the first of equals."""
        largest = np.zeros(self.n_nodes, np.int32)
        if self.n_nodes > 1:
            splits = np.flatnonzero(~self.is_leaf)
            starts = self.first_child[splits] - 1
            most = np.repeat(np.maximum.reduceat(self.samples[1:], starts), self.n_children[splits])
            candidates = np.where(self.samples[1:] == most, np.arange(self.n_nodes - 1), self.n_nodes)
            largest[splits] = np.minimum.reduceat(candidates, starts) - starts
        return largest

    @cached_property
    def gain(self) -> Floats:
        """A node's impurity less its children's weighted impurity; 0 at a leaf."""
        parents = self.parent[1:]
        shares = self.weight[1:] / np.where(self.weight > 0, self.weight, 1.0)[parents]
        remaining = np.bincount(parents, shares * self.impurity[1:], self.n_nodes)
        return np.where(self.is_leaf, 0.0, self.impurity - remaining)

    def children(self, node: int) -> range:
        first = int(self.first_child[node])
        return range(first, first + int(self.n_children[node]))

    def path_to(self, node: int) -> list[int]:
        """The nodes from the root to `node`, both included."""
        nodes = [node]
        while nodes[-1] != 0:
            nodes.append(int(self.parent[nodes[-1]]))
        return nodes[::-1]

    def thresholds(self, feature: int) -> list[float]:
        """The thresholds with which a feature is compared, distinct and ascending."""
        return np.unique(self.threshold[(self.feature == feature) & (self.kind == THRESHOLD)]).tolist()

    def codes_at(self, node: int) -> list[float]:
        """The special codes that a node of kind CODE sets apart."""
        listed = self.category_code[slice(*self.category_start[node : node + 2])]
        return [self.codes[self.feature[node]][position] for position in listed]

    def under(self, marked: Bools) -> Bools:
        """The nodes that are marked, or have a marked node above them."""
        under = marked.copy()
        for level in self.levels[1:]:
            under[level] |= under[self.parent[level]]
        return under

    def importances(self, n_features: int) -> Floats:
        """Each feature's share of the impurity that the splits remove."""
        splits = ~self.is_leaf
        removed = np.maximum(self.gain, 0.0) * (self.weight / (self.weight[0] or 1.0))
        totals = np.bincount(self.feature[splits], removed[splits], n_features).astype(np.float64)
        return totals / totals.sum() if totals.sum() > 0 else totals

    def sum_upward(self, by_leaf: np.ndarray) -> np.ndarray:
        """For every node, the sum of `by_leaf` over the leaves under it. Entries at splits must be zero."""
        totals = by_leaf.copy()
        for level in reversed(self.levels[1:]):
            np.add.at(totals, self.parent[level], totals[level].copy())
        return totals

    @cached_property
    def _routes(self) -> Routes:
        listed = self.category_code.astype(np.float64)
        for node in np.flatnonzero(self.kind == CODE).tolist():
            listed[slice(*self.category_start[node : node + 2])] = self.codes_at(node)
        return Routes(*(getattr(self, name) for name in Routes._fields))._replace(category_code=listed)

    @cached_property
    def _packed(self) -> np.ndarray:
        return pack(self._routes)

    @cached_property
    def _plain_routes(self) -> Routes:
        return Routes(*(array.tolist() for array in self._routes))

    def walk(self, row: list[float]) -> tuple[list[int], list[int]]:
        """One encoded row's nodes from root to leaf, and those at which its value was unseen. Compiles nothing."""
        return walk(self._plain_routes, row)

    def walk_all(self, X: Floats) -> tuple[Ints, Bools]:
        """Route rows as `route` does, for thousands and not millions. Compiles nothing."""
        return walk_all(self._routes, self._plain_routes, X)

    def route(self, X: Floats, threads: int | None = None) -> tuple[Ints, Bools]:
        """Each row's leaf, and whether it met a node that had not seen its value."""
        return route(self._routes, self._packed, X, threads)

    def apply(self, X: Floats, threads: int | None = None) -> Ints:
        """Each row's leaf."""
        return self.route(X, threads)[0]

    def values_at(self, nodes: Ints, X: Floats) -> Floats:
        """What `nodes[i]` predicts for row i of X, as (rows, classes) or (rows, 1)."""
        values = self.value.take(nodes, axis=0)
        if self.slope is not None and self.center is not None:
            # A column at a time, so that a row's sum is the same alone as in a batch.
            for feature in np.flatnonzero(self.slope.any(axis=0)):
                term = self.slope[nodes, feature] * (X[:, feature] - self.center[nodes, feature])
                values[:, 0] += np.where(np.isnan(term), 0.0, term)
        return values

    def predict(self, X: Floats, threads: int | None = None) -> Floats:
        """Each row's answer, as (rows, classes) or (rows, 1)."""
        leaves = self.apply(X, threads)
        if len(X) <= _ROWS_A_TASK:
            return self.values_at(leaves, X)
        values = np.empty((len(X), self.value.shape[1]))

        def fill(rows: slice) -> None:
            values[rows] = self.values_at(leaves[rows], X[rows])

        for_each(fill, blocks(len(X), _ROWS_A_TASK), thread_count(threads))
        return values

    def collapse(self, cut: Bools) -> "Tree":
        """The tree in which every node marked in `cut` is a leaf."""
        splits = ~self.is_leaf & ~cut
        kept = np.ones(self.n_nodes, np.bool_)
        for level in self.levels[1:]:
            kept[level] = (kept & splits)[self.parent[level]]
        splits &= kept
        sizes = np.diff(self.category_start)
        entries = np.repeat(splits, sizes)

        def at_splits(array: np.ndarray, at_leaves: float) -> np.ndarray:
            return np.where(splits, array, at_leaves)[kept].astype(array.dtype)

        figures = ("samples", "weight", "impurity", "value", "counts", "slope", "center")
        return replace(
            self,
            kind=at_splits(self.kind, LEAF),
            feature=at_splits(self.feature, -1),
            threshold=at_splits(self.threshold, np.nan),
            n_children=at_splits(self.n_children, 0),
            missing_branch=at_splits(self.missing_branch, UNSEEN_BRANCH),
            category_start=np.concatenate([[0], np.cumsum(at_splits(sizes, 0))]).astype(np.int32),
            category_code=self.category_code[entries],
            category_branch=self.category_branch[entries],
            **{name: getattr(self, name)[kept] for name in figures if getattr(self, name) is not None},
        )
