"""One tree of a model as the layers above see it: nodes, branches and regions, and none of its arrays."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.models.branches import Branches
from whytree.core.models.leaf_sets import LeafSets
from whytree.core.models.regions import Constraint
from whytree.core.models.routing import CODE, THRESHOLD
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import UNSEEN, Column

_CACHED_NODES = 4096
_CACHED_LEAVES = 8192

Move: TypeAlias = Callable[[int, float, Constraint], tuple[float, float] | None]
"""Given a feature, its value and the values wanted: a new value and its distance, or None if none is permitted."""


class Slope(NamedTuple):
    """A linear leaf adds `slope * (x - center)` for a feature's value x, and nothing if it is missing."""

    feature: int
    slope: float
    center: float


class TreeNode(NamedTuple):
    """One node of a tree, with the figures of its training rows. Nodes are numbered breadth first from the root, 0."""

    parent: int  # -1 at the root
    children: range
    depth: int
    feature: int  # -1 at a leaf
    threshold: float | None
    sets_codes_apart: bool
    fallback_child: int  # takes the values that the node never saw
    samples: int
    weight: float
    counts: list[int]  # by class, unweighted
    impurity: float
    gain: float  # its impurity less its children's weighted impurity

    @property
    def is_leaf(self) -> bool:
        return not self.children


class Nodes(Branches):
    """One tree as a sequence of `TreeNode`, with ways to walk it and to sum over it."""

    def __init__(self, tree: Tree, columns: tuple[Column, ...]) -> None:
        super().__init__(tree, columns)
        self.leaves = tree.leaves
        self.depth = tree.depth
        self.walk = tree.walk
        self.walk_all = tree.walk_all
        self.apply = tree.apply
        self.path_to = tree.path_to
        self.sum_upward = tree.sum_upward
        self._node = lru_cache(_CACHED_NODES)(self._describe)
        self._demands = lru_cache(_CACHED_LEAVES)(self._find_demands)

    def __len__(self) -> int:
        return self._tree.n_nodes

    def __getitem__(self, node: int) -> TreeNode:
        return self._node(int(node))

    def __iter__(self) -> Iterator[TreeNode]:
        return map(self._describe, range(len(self)))

    @cached_property
    def tested(self) -> list[int]:
        """The feature that each node tests, or -1 at a leaf."""
        return self._tree.feature.tolist()

    @cached_property
    def features(self) -> list[int]:
        """The features that the tree tests, ascending."""
        return sorted(set(self.tested) - {-1})

    @cached_property
    def open_features(self) -> list[int]:
        """The features for which some split has a branch for the categories that the column does not list."""
        owners = np.repeat(self._tree.feature, np.diff(self._tree.category_start))
        return np.unique(owners[self._tree.category_code == UNSEEN]).tolist()

    @cached_property
    def leaf_sets(self) -> LeafSets:
        return LeafSets(self._tree, self._columns, self)

    @cached_property
    def leaves_under(self) -> Ints:
        """The number of leaves under each node."""
        return self.sum_upward(self._tree.is_leaf.astype(np.int64))

    def splits_on(self, feature: int) -> list[int]:
        return np.flatnonzero(self._tree.feature == feature).tolist()

    def thresholds(self, feature: int) -> list[float]:
        return self._tree.thresholds(feature)

    def steps(self, by_node: Floats) -> Floats:
        """For each node, its figure less its parent's; 0 at the root."""
        return by_node - by_node[np.maximum(self._tree.parent, 0)]

    def sum_by_parent(self, by_node: Floats) -> Floats:
        """For each node, the sum of its children's figures."""
        return np.bincount(self._tree.parent[1:], by_node[1:], len(self)).astype(np.float64)

    def changes_to(self, leaf: int, row: Sequence[float], move: Move) -> tuple[float, dict[int, float]] | None:
        """The total distance and the new values that take a row to `leaf`, or None if `move` refuses one.

        Only values that the leaf's path saw in training are wanted: any other would be flagged for review.
        """
        distance = 0.0
        values = {}
        for feature, allowed, trained in self._demands(leaf):
            if not allowed.contains(row[feature]):
                if (moved := move(feature, row[feature], trained)) is None:
                    return None
                values[feature] = moved[0]
                distance += moved[1]
        return distance, values

    def _find_demands(self, leaf: int) -> list[tuple[int, Constraint, Constraint]]:
        """Each feature on a leaf's path, with the values that reach the leaf, and those of them that training saw."""
        trained = self.region(leaf, trained=True)
        return [(feature, allowed, trained[feature]) for feature, allowed in self.region(leaf).items()]

    def _describe(self, node: int) -> TreeNode:
        tree = self._tree
        return TreeNode(
            parent=tree.parent.item(node),
            children=tree.children(node),
            depth=tree.depths.item(node),
            feature=tree.feature.item(node),
            threshold=tree.threshold.item(node) if tree.kind.item(node) == THRESHOLD else None,
            sets_codes_apart=tree.kind.item(node) == CODE,
            fallback_child=tree.first_child.item(node) + tree.fallback_branch.item(node),
            samples=tree.samples.item(node),
            weight=tree.weight.item(node),
            counts=tree.counts[node].tolist(),
            impurity=tree.impurity.item(node),
            gain=tree.gain.item(node),
        )
