"""The one rule by which a row moves down a tree.

`branch` is compiled for matrices, and the same source runs as plain Python for single rows, where calling
compiled code costs more than the walk and a server would first wait for the compiler. For that second reason, a batch
of decisions is walked in NumPy, which compares with thresholds and leaves every other case to `branch`.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints, flat_matrix
from whytree.core.kit.feedback import InputError
from whytree.core.kit.jit import compile_kernel, inline_kernel
from whytree.core.kit.prefetching import prefetch
from whytree.core.kit.threads import blocks, for_each, thread_count

LEAF = 0
THRESHOLD = 1  # branch 0 takes values at most the threshold, and branch 1 those above it
PRESENCE = 2  # branch 0 takes every value, and branch 1 missing ones
CATEGORY = 3  # each category that the node saw in training has its branch
CODE = 4  # branch 1 takes the special codes that the node lists, and branch 0 every other number
UNSEEN_BRANCH = -1

_BLOCK = 32  # rows that descend together
_LINE = 8  # values in a line of the processor's cache
_FETCHED = 128  # values, at each level
_ROWS_A_TASK = 1 << 16
_PACKED = np.dtype([("threshold", "f8"), ("feature", "u4"), ("child", "u4")], align=True)


class Routes(NamedTuple):
    """The fields of `Tree` that routing reads: arrays for kernels, lists for plain Python."""

    kind: Any
    feature: Any
    threshold: Any
    first_child: Any
    missing_branch: Any
    fallback_branch: Any
    category_start: Any
    category_code: Any  # each listed category's position, or each listed special code itself
    category_branch: Any


@inline_kernel
def branch(routes: Routes, node: int, value: float) -> int:
    """The branch that training chose for `value`, or UNSEEN_BRANCH if the node saw no such value."""
    threshold = routes.threshold[node]  # NaN unless the kind is THRESHOLD
    if (value == value) & (threshold == threshold):
        return int(value > threshold)
    if value != value:
        return routes.missing_branch[node]
    if routes.kind[node] == PRESENCE:
        return 0
    low = routes.category_start[node]
    high = routes.category_start[node + 1]
    while low < high:
        middle = (low + high) // 2
        if routes.category_code[middle] == value:
            return routes.category_branch[middle]
        if routes.category_code[middle] < value:
            low = middle + 1
        else:
            high = middle
    return 0 if routes.kind[node] == CODE else UNSEEN_BRANCH


_plain_branch = getattr(branch, "py_func", branch)


def walk(routes: Routes, row: list[float]) -> tuple[list[int], list[int]]:
    """Walk one row down a tree.

    Returns the nodes from the root to its leaf, and those at which its value was unseen.
    """
    node = 0
    nodes = [0]
    unseen = []
    while routes.kind[node] != LEAF:
        taken = _plain_branch(routes, node, row[routes.feature[node]])
        if taken == UNSEEN_BRANCH:
            unseen.append(node)
            taken = routes.fallback_branch[node]
        node = routes.first_child[node] + taken
        nodes.append(node)
    return nodes, unseen


def walk_all(routes: Routes, plain: Routes, X: Floats) -> tuple[Ints, Bools]:
    """Route rows as `route` does, but with nothing to compile. `routes` holds arrays, and `plain` the same as lists."""
    leaves = np.zeros(len(X), np.intp)
    flagged = np.zeros(len(X), np.bool_)
    moving = np.arange(len(X))
    branch_of = cache(partial(_plain_branch, plain))
    while len(moving := moving[routes.kind[leaves[moving]] != LEAF]):
        nodes = leaves[moving]
        values = X[moving, routes.feature[nodes]]
        thresholds = routes.threshold[nodes]
        taken = (values > thresholds).astype(np.intp)
        others = np.isnan(values) | np.isnan(thresholds)
        taken[others] = list(map(branch_of, nodes[others].tolist(), values[others].tolist()))
        unseen = taken == UNSEEN_BRANCH
        flagged[moving[unseen]] = True
        leaves[moving] = routes.first_child[nodes] + np.where(unseen, routes.fallback_branch[nodes], taken)
    return leaves, flagged


def pack(routes: Routes) -> np.ndarray:
    """Put what the usual step reads of each node side by side in memory. A leaf sends every number to itself."""
    packed = np.empty(len(routes.kind), _PACKED)
    leaf = routes.kind == LEAF
    packed["threshold"] = np.where(leaf, np.inf, routes.threshold)
    packed["feature"] = np.maximum(routes.feature, 0)
    packed["child"] = np.where(leaf, np.arange(len(leaf)), routes.first_child)
    return packed


def _route_rows(routes: Routes, packed: Any, matrix: Any, first: int, leaves: Ints, flagged: Bools) -> None:
    """Route rows from `first` on, one for each entry of `leaves`, which start at the root.

    The rows of a block descend together, a level at a time, so that no row waits for another's memory or branches.
    Setting aside those that have arrived costs more than their idle steps. Positions are unsigned to spare the test for
    a negative one. Where a matrix is stored by row, each level also fetches a part of the next block.
    """
    values, row_step, column_step = matrix
    for start in range(0, len(leaves), _BLOCK):
        nodes, corner, moved = leaves[start : start + _BLOCK], (first + start) * row_step, 1
        ahead = corner + _BLOCK * row_step
        ahead_end = ahead + _BLOCK * row_step if column_step == 1 else ahead
        while moved:
            for line in range(ahead, min(ahead + _FETCHED, ahead_end), _LINE):
                prefetch(values, line)
            moved, ahead = 0, ahead + _FETCHED
            for i in range(len(nodes)):
                at = np.uint32(nodes[i])
                node = packed[at]
                value = values[np.uint64(corner + i * row_step + node.feature * column_step)]
                taken = int(value > node.threshold)
                if (value != value) | (node.threshold != node.threshold):
                    taken = 0 if node.child == at else branch(routes, at, value)  # type: ignore[arg-type]
                    if taken == UNSEEN_BRANCH:
                        flagged[start + i], taken = True, routes.fallback_branch[at]
                nodes[i] = node.child + taken
                moved |= node.child != at


# It allocates nothing, and counting references to the arrays would take most of its time.
_compiled_route_rows = compile_kernel(_route_rows, _nrt=False, no_cfunc_wrapper=True)


def route(routes: Routes, packed: np.ndarray, X: Floats, threads: int | None = None) -> tuple[Ints, Bools]:
    """Find each row's leaf, and whether it met a node that had not seen its value."""
    leaves = np.zeros(len(X), np.int32)
    flagged = np.zeros(len(X), np.bool_)
    if routes.kind[0] == LEAF:
        return leaves, flagged
    if X.ndim != 2 or X.shape[1] <= routes.feature.max():
        raise InputError(f"The tree tests {routes.feature.max() + 1} columns, but X has shape {X.shape}.", "X")
    matrix = flat_matrix(X)

    def route_some(rows: slice) -> None:
        _compiled_route_rows(routes, packed, matrix, rows.start, leaves[rows], flagged[rows])

    for_each(route_some, blocks(len(X), _ROWS_A_TASK), thread_count(threads))
    return leaves, flagged
