"""The one rule by which a row moves down a tree.

`branch` is compiled for matrices, and the same source runs as plain Python for single rows, where calling
compiled code costs more than the walk and a server would first wait for the compiler.
"""

from typing import Any, NamedTuple

import numpy as np

from whytree.core.arrays import Floats, Ints
from whytree.core.jit import inline_kernel, kernel

LEAF = 0
THRESHOLD = 1  # branch 0 takes values at most the threshold, and branch 1 those above it
PRESENCE = 2  # branch 0 takes every value, and branch 1 missing ones
CATEGORY = 3  # each category that the node saw in training has its branch
UNSEEN_BRANCH = -1


class Routes(NamedTuple):
    """The fields of `Tree` that routing reads: arrays for kernels, lists for plain Python."""

    kind: Any
    feature: Any
    threshold: Any
    first_child: Any
    missing_branch: Any
    largest_branch: Any
    category_start: Any
    category_code: Any
    category_branch: Any


@inline_kernel
def branch(routes: Routes, node: int, value: float) -> int:
    """The branch that training chose for `value`, or UNSEEN_BRANCH if the node saw no such value."""
    if value != value:
        return routes.missing_branch[node]
    kind = routes.kind[node]
    if kind == THRESHOLD:
        return 1 if value > routes.threshold[node] else 0
    if kind == PRESENCE:
        return 0
    low, high = routes.category_start[node], routes.category_start[node + 1]
    while low < high:
        middle = (low + high) // 2
        if routes.category_code[middle] == value:
            return routes.category_branch[middle]
        if routes.category_code[middle] < value:
            low = middle + 1
        else:
            high = middle
    return UNSEEN_BRANCH


_plain_branch = getattr(branch, "py_func", branch)


def walk(routes: Routes, row: list[float]) -> tuple[list[int], list[int]]:
    """The nodes from the root to the row's leaf, and those among them at which its value was unseen."""
    node, nodes, unseen = 0, [0], []
    while routes.kind[node] != LEAF:
        taken = _plain_branch(routes, node, row[routes.feature[node]])
        if taken == UNSEEN_BRANCH:
            unseen.append(node)
            taken = routes.largest_branch[node]
        node = routes.first_child[node] + taken
        nodes.append(node)
    return nodes, unseen


@kernel
def _route_rows(routes: Routes, X: Floats, leaves: Ints, flagged: Any) -> None:
    for row in range(X.shape[0]):
        node = 0
        while routes.kind[node] != LEAF:
            taken = branch(routes, node, X[row, routes.feature[node]])
            if taken == UNSEEN_BRANCH:
                flagged[row] = True
                taken = routes.largest_branch[node]
            node = routes.first_child[node] + taken
        leaves[row] = node


def route(routes: Routes, X: Floats) -> tuple[Ints, Any]:
    """Each row's leaf, and whether it met a node that had not seen its value."""
    leaves = np.empty(len(X), np.int32)
    flagged = np.zeros(len(X), np.bool_)
    _route_rows(routes, X, leaves, flagged)
    return leaves, flagged
