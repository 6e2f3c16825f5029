"""The values that each branch of a tree takes, and the rows that reach each node.

They follow `routing.py` exactly: values that a node never saw belong to its fallback branch. So the leaves' regions
cover every possible row, and no two overlap.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from whytree.core.models.regions import Categories, Constraint, Interval, Region, narrowed
from whytree.core.models.routing import CODE, PRESENCE, UNSEEN_BRANCH
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import UNSEEN, Column

# Regions are kept at every so many levels, so that finding one costs the same at any depth.
_LEVELS_BETWEEN_KNOWN = 16


class Branches:
    """The values that take each branch of one tree. Each split is read once, when it is first needed."""

    def __init__(self, tree: Tree, columns: tuple[Column, ...]) -> None:
        self._tree = tree
        self._columns = columns
        self._edges: dict[int, tuple[Constraint, Constraint]] = {}
        self._known: dict[bool, dict[int, Region]] = {False: {0: {}}, True: {0: {}}}

    def edge(self, child: int) -> Constraint:
        """The values of its parent's feature that the parent sends to `child`."""
        return self._edge(child)[0]

    def trained_edge(self, child: int) -> Constraint:
        """The part of `edge` that training chose, without what only follows the fallback branch."""
        return self._edge(child)[1]

    def region(self, node: int, *, trained: bool = False) -> Region:
        """The rows that reach `node`; with `trained`, only those that need no review on the way."""
        known = self._known[trained]
        below = []
        while node not in known:
            below.append(node)
            node = self._tree.parent.item(node)
        region = dict(known[node])
        for steps, child in enumerate(reversed(below), 1):
            feature = self._tree.feature.item(node)
            edge = self._edge(child)[trained]
            region[feature] = region[feature] & edge if feature in region else edge
            if steps % _LEVELS_BETWEEN_KNOWN == 0:
                known[child] = dict(region)
            node = child
        return region

    def leaf_regions(self, root: int = 0) -> Iterator[tuple[int, Region]]:
        """Each leaf under `root` from left to right, with what the splits from `root` down require of a row."""
        stack: list[tuple[int, Region]] = [(root, {})]
        while stack:
            node, region = stack.pop()
            if self._tree.is_leaf[node]:
                yield node, region
            feature = int(self._tree.feature[node])
            for child in reversed(self._tree.children(node)):
                stack.append((child, narrowed(region, feature, self.edge(child))))

    def _edge(self, child: int) -> tuple[Constraint, Constraint]:
        if child not in self._edges:
            self._read_split(int(self._tree.parent[child]))
        return self._edges[child]

    def _read_split(self, node: int) -> None:
        tree = self._tree
        categorical = self._columns[tree.feature[node]].type == "categorical"
        trained = self._category_branches(node) if categorical else self._interval_branches(node)
        edges = list(trained)
        fallback = int(tree.fallback_branch[node])
        edges[fallback] = self._with_unseen_values(node, trained, trained[fallback])
        self._edges.update(zip(tree.children(node), zip(edges, trained, strict=True), strict=True))

    def _interval_branches(self, node: int) -> list[Constraint]:
        tree = self._tree
        if tree.kind[node] == CODE:
            codes = frozenset(tree.codes_at(node))
            return [
                Interval(missing=bool(tree.missing_branch[node] == 0), without=codes),
                Interval(missing=False, only=codes),
            ]
        cut = math.inf if tree.kind[node] == PRESENCE else float(tree.threshold[node])
        missing = int(tree.missing_branch[node])
        return [Interval(-math.inf, cut, missing == 0), Interval(cut, math.inf, missing == 1)]

    def _category_branches(self, node: int) -> list[Constraint]:
        tree = self._tree
        missing = int(tree.missing_branch[node])
        if tree.kind[node] == PRESENCE:
            return [Categories(self._all_categories(node), True, missing == 0), Categories(0, False, missing == 1)]
        entries = slice(tree.category_start[node], tree.category_start[node + 1])
        bits = [0] * int(tree.n_children[node])
        unlisted = None
        for position, taken in zip(tree.category_code[entries].tolist(), tree.category_branch[entries], strict=True):
            if position == UNSEEN:
                unlisted = int(taken)
            else:
                bits[taken] |= 1 << position
        return [Categories(own, unlisted == branch, missing == branch) for branch, own in enumerate(bits)]

    def _with_unseen_values(self, node: int, branches: list[Constraint], fallback: Constraint) -> Constraint:
        """The fallback branch's values, with all those that the node never saw."""
        missing = fallback.missing or bool(self._tree.missing_branch[node] == UNSEEN_BRANCH)
        if isinstance(fallback, Interval):
            return replace(fallback, missing=missing)
        if self._tree.kind[node] == PRESENCE:
            return Categories(fallback.bits, fallback.unseen, missing)
        seen = sum(branch.bits for branch in branches if isinstance(branch, Categories))
        unseen = fallback.unseen or not any(branch.unseen for branch in branches if isinstance(branch, Categories))
        return Categories(fallback.bits | self._all_categories(node) & ~seen, unseen, missing)

    def _all_categories(self, node: int) -> int:
        return (1 << len(self._columns[self._tree.feature[node]].categories)) - 1
