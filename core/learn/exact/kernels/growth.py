"""Growing nodes: depth first, or best first under a limit on leaves.

A node goes through three stages. *Described*, it has its figures and waits on the stack unless it must be a leaf.
*Divided*, it has its best split and described children. *Accepted*, those children are part of the tree. Depth-first
growth accepts at once; best-first growth keeps divided nodes in a heap.
"""

from typing import Any, NamedTuple

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, kernel, step, step_by_type
from whytree.core.learn.exact.kernels.histograms import Sums, hand_down_sums
from whytree.core.learn.exact.kernels.layout import (
    BEST,
    NONE,
    TIE,
    TRIAL,
    Array,
    FitJob,
    FitRows,
    FitRules,
    Record,
    Workspace,
    as_int,
    rows_at,
)
from whytree.core.learn.exact.kernels.lines import Lines, describe_line
from whytree.core.learn.exact.kernels.medians import Medians, describe_median
from whytree.core.learn.exact.kernels.ordered import ordered_along, search_ordered
from whytree.core.learn.exact.kernels.partition import branch_by_category, branch_by_number, move_rows
from whytree.core.learn.exact.kernels.sums import (
    comparable_impurity,
    describe_sums,
    release_sums,
    search_sums,
    sums_along,
)
from whytree.core.models.routing import LEAF, THRESHOLD

TALLY = np.dtype([(name, "i8") for name in ("nodes", "categories", "stacked", "heaped", "leaves", "rows_done")])


class Growth(NamedTuple):
    """A tree or subtree as far as it has grown. Node 0 is its root."""

    nodes: Array  # NODE
    value: Array  # float64 (nodes, values)
    counts: Array  # int32 (nodes, classes)
    stack: Array  # int32 (nodes): described nodes
    heap: Array  # int32 (nodes): divided nodes, the greatest decrease first
    categories: Array  # int32 (entries, 2): a category and its branch
    tally: Array  # TALLY (1): how much of each is in use


def _keep_nothing(fit: Any, node: Record) -> None:
    pass


def _hand_down_nothing(fit: Any, job: FitJob, parent: Record, smaller: Record, larger: Record) -> None:
    pass


# What a family of criteria provides. `fit` is its working memory: Sums, Medians or Lines.
_describe = step_by_type({Sums: describe_sums, Medians: describe_median, Lines: describe_line})
_search = step_by_type({Sums: search_sums, Medians: search_ordered, Lines: search_ordered})
_along = step_by_type({Sums: sums_along, Medians: ordered_along, Lines: ordered_along})
_hand_down = step_by_type({Sums: hand_down_sums, Medians: _hand_down_nothing, Lines: _hand_down_nothing})
_release = step_by_type({Sums: release_sums, Medians: _keep_nothing, Lines: _keep_nothing})


@inline_step
def _mix(key: Any, number: int) -> Any:
    """The SplitMix64 generator's output at step `number` from `key`."""
    z = key + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@step
def _shuffle(features: Array, key: Any, order: Array) -> None:
    """Fill `order` with the features, in a random order that depends only on `key`."""
    for i in range(len(features)):
        other = as_int(_mix(~key, i) % np.uint64(i + 1))
        order[i] = order[other]
        order[other] = features[i]


@step
def _comes_first(one: Record, other: Record) -> bool:
    """Whether best-first growth takes `one` first: by decrease, then as the finished tree numbers its nodes."""
    if one.decrease != other.decrease:
        return one.decrease > other.decrease
    return one.depth < other.depth or (one.depth == other.depth and one.start < other.start)


@step
def _push(nodes: Array, heap: Array, size: int, node: int) -> None:
    """Add a node to a heap that holds `size` nodes."""
    while size and _comes_first(nodes[node], nodes[heap[(size - 1) >> 1]]):
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = node


@step
def _pop(nodes: Array, heap: Array, size: int) -> int:
    """Take the first node off the heap, which then holds `size` nodes."""
    top = heap[0]
    moved = heap[size]
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and _comes_first(nodes[heap[child + 1]], nodes[heap[child]])
        if not _comes_first(nodes[heap[child]], nodes[moved]):
            break
        heap[place], place = heap[child], child
    heap[place] = moved
    return as_int(top)


@inline_step
def _describe_node(fit: Any, job: FitJob, growth: Growth, number: int) -> None:
    """Work out a node's figures, and whether it must stay a leaf."""
    node = growth.nodes[number]
    rules = job.rules
    rows = rows_at(job.rows, node.depth, node.start, node.samples)
    _describe(fit, job, node, rows, growth.value[number], growth.counts[number])
    node.settled |= node.depth >= rules.max_depth or node.samples < max(rules.min_split, 2 * rules.min_leaf)
    node.settled |= node.weight < 2 * rules.min_weight
    node.kind = LEAF
    node.histogram = NONE
    node.n_categories = 0


@inline_step
def _find_split(fit: Any, job: FitJob, node: Record, rows: FitRows, scratch: Workspace) -> bool:
    """Search `max_features` features, and then one more at a time until some split is allowed."""
    best = scratch.best[0]
    order = job.features
    tried = 0
    best.gain = -np.inf
    best.feature = NONE
    best.tie = TIE * node.weight * node.impurity
    if job.rules.max_features < len(order):
        order = scratch.order
        _shuffle(job.features, node.key, order)
    while tried < len(order) and best.feature == NONE:
        upto = max(job.rules.max_features, tried + 1)
        _search(fit, job, node, rows, order[tried:upto], scratch)
        tried = upto
    return best.feature != NONE


@inline_step
def _carry_out(job: FitJob, node: Record, rows: FitRows, scratch: Workspace, growth: Growth) -> None:
    """Record the best split, move the rows, and leave the children's ends in `scratch.sorter.tally`."""
    best = scratch.best[0]
    tally = growth.tally[0]
    branches = scratch.sorter.picks[: node.samples]
    node.feature = best.feature
    node.first_child = tally.nodes
    node.first_category = tally.categories
    if best.n_groups:
        value = scratch.groups.value[BEST, : best.n_groups]
        branch = scratch.groups.branch[BEST, : best.n_groups]
        feature = as_int(best.feature)
        spare = scratch.groups.branch[TRIAL]
        branch_by_category(job.buckets, node, rows.index, feature, value, branch, scratch.by_bucket, spare, branches)
        for group in range(node.n_categories):
            growth.categories[tally.categories, 0], growth.categories[tally.categories, 1] = value[group], branch[group]
            tally.categories += 1
    else:
        branch_by_number(job.buckets, node, rows.index, best, scratch.by_bucket, branches)
    below = rows_at(job.rows, node.depth + 1, node.start, node.samples)
    move_rows(rows, branches, below, scratch.sorter.tally[: node.n_children])


@step
def _bound_children(rules: FitRules, node: Record, sign: int, children: Array, values: Array) -> None:
    """Keep the two sides of a constrained threshold apart, at the middle of their values."""
    column = max(rules.n_classes - 1, 0)
    middle = min(max(values[0, column] / 2 + values[1, column] / 2, node.floor), node.ceiling)
    children[0 if sign > 0 else 1].ceiling = middle
    children[1 if sign > 0 else 0].floor = middle


@inline_step
def _describe_children(fit: Any, job: FitJob, node: Record, ends: Array, growth: Growth) -> bool:
    """Work out the figures of a node's children, and return whether they remove enough impurity."""
    first = as_int(node.first_child)
    start = 0
    remaining = 0.0
    for branch in range(node.n_children):
        child = growth.nodes[first + branch]
        child.start, child.samples, child.depth = node.start + start, ends[branch] - start, node.depth + 1
        child.floor, child.ceiling, child.key, child.kept = node.floor, node.ceiling, _mix(node.key, branch), False
        _describe_node(fit, job, growth, first + branch)
        remaining += child.weight / node.weight * comparable_impurity(job.rules, child)
        start = as_int(ends[branch])
    growth.tally[0].nodes += node.n_children
    if node.kind == THRESHOLD and job.signs[node.feature]:
        _bound_children(job.rules, node, job.signs[node.feature], growth.nodes[first:], growth.value[first:])
    impurity = comparable_impurity(job.rules, node)
    node.decrease = node.weight * (impurity - remaining)  # as `Tree.gain` has it, to the last bit
    return not node.decrease + TIE * node.weight * impurity < job.rules.min_decrease


@inline_step
def _accept(fit: Any, job: FitJob, node: Record, growth: Growth) -> None:
    """Stack the children, the smaller of two on top. So each waiting histogram stands for a halving of the rows."""
    tally = growth.tally[0]
    first = node.first_child
    swap = node.n_children == 2 and growth.nodes[first].samples < growth.nodes[first + 1].samples
    if node.n_children == 2:
        _hand_down(fit, job, node, growth.nodes[first + 1 - swap], growth.nodes[first + swap])
    tally.leaves += node.n_children - 1
    for branch in range(node.n_children):
        number = first + (branch ^ swap)
        growth.nodes[number].kept = True
        if growth.nodes[number].settled:
            tally.rows_done += growth.nodes[number].samples
        else:
            growth.stack[tally.stacked] = number
            tally.stacked += 1


@kernel
def grow_nodes(fit: Any, job: FitJob, scratch: Workspace, growth: Growth, row_budget: int) -> None:
    """Grow until done, until nodes with `row_budget` rows have been divided, or until `growth` may run out of room.

    Afterwards every node that is not in the heap has its final kind.
    """
    tally = growth.tally[0]
    max_leaves = job.rules.max_leaves
    margin = scratch.groups.value.shape[1]
    while row_budget > 0 and tally.stacked + tally.heaped > 0:
        if tally.nodes + margin > len(growth.nodes) or tally.categories + margin > len(growth.categories):
            return
        if tally.stacked:
            tally.stacked -= 1
            number = as_int(growth.stack[tally.stacked])
            node = growth.nodes[number]
            rows = rows_at(job.rows, node.depth, node.start, node.samples)
            row_budget -= node.samples
            wanted = (tally.leaves < max_leaves or not max_leaves) and _find_split(fit, job, node, rows, scratch)
            if wanted:
                _carry_out(job, node, rows, scratch, growth)
                wanted = _describe_children(fit, job, node, scratch.sorter.tally, growth)
            if wanted and max_leaves:
                _push(growth.nodes, growth.heap, tally.heaped, number)
                tally.heaped += 1
                continue
        else:
            tally.heaped -= 1
            node = growth.nodes[_pop(growth.nodes, growth.heap, tally.heaped)]
            wanted = tally.leaves + node.n_children - 1 <= max_leaves
        if wanted:
            _accept(fit, job, node, growth)
        else:
            node.kind = LEAF
            tally.rows_done += node.samples
        _release(fit, node)


@kernel
def describe_nodes(fit: Any, job: FitJob, growth: Growth) -> None:
    """Work out the figures of the nodes in use that have rows."""
    for number in range(growth.tally[0].nodes):
        if growth.nodes[number].samples:
            _describe_node(fit, job, growth, number)


@kernel
def gains_along(fit: Any, job: FitJob, growth: Growth, picks: Array, sign: int, gains: Array) -> None:
    """Set gains[j] for sending the first j of the root's picked rows left, or to -inf if that is not allowed."""
    node = growth.nodes[0]
    _along(fit, job, node, rows_at(job.rows, node.depth, node.start, node.samples), picks, sign, gains)
