"""Carrying out the best split: recording it, and moving the node's rows to its children."""

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.layout import Array, Buckets, Record, Rows, as_int, column_codes, value_of
from whytree.core.models.routing import CATEGORY, PRESENCE, THRESHOLD, UNSEEN_BRANCH

_LOOK = -1  # in place of a bucket's branch: its rows' values must be read


@step
def branch_by_number(
    buckets: Buckets, node: Record, index: Array, best: Record, by_bucket: Array, branches: Array
) -> None:
    """Record a split of a number on the node, and give each row its branch."""
    feature, cut, low_bucket, high_bucket = as_int(best.feature), best.cut, best.low_bucket, best.high_bucket
    missing, mixed, edges = buckets.columns[feature].n_buckets - 1, buckets.mixed[feature], buckets.edges[feature]
    for code in range(missing):
        by_bucket[code] = code > low_bucket
    by_bucket[missing] = best.missing_branch
    low, high = edges[low_bucket], edges[high_bucket]
    if high_bucket != missing and mixed[low_bucket]:
        by_bucket[low_bucket], low = _LOOK, -np.inf
    if high_bucket != missing and mixed[high_bucket]:
        by_bucket[high_bucket], high = _LOOK, np.inf
    codes = column_codes(buckets, feature, len(index))[0]
    for i in range(len(index)):
        branch = by_bucket[codes[index[i]]]
        if branch == _LOOK:
            value = value_of(buckets, index[i], feature)
            branch = as_int(value > cut)
            low, high = low if branch else max(low, value), min(high, value) if branch else high
        branches[i] = branch
    node.n_children, node.missing_branch = 2, best.missing_branch
    node.kind, node.below, node.above = PRESENCE if high_bucket == missing else THRESHOLD, low, high


@inline_step
def _position(ascending: Array, value: float) -> int:
    low, high = 0, len(ascending) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low


@step
def branch_by_category(
    buckets: Buckets,
    node: Record,
    index: Array,
    feature: int,
    value: Array,
    branch: Array,
    by_bucket: Array,
    by_category: Array,
    branches: Array,
) -> None:
    """Record a split into the groups `value` on the node, and give each row its branch.

    `by_bucket` and `by_category` are room for tables of branches. The second starts at the unseen category, -1.
    """
    flip, n_children, others = branch[0], 0, 0  # the first category takes branch 0, however the split was found
    any_missing = np.isnan(value[-1])
    categories = value[: len(value) - any_missing]
    for group in range(len(value)):
        branch[group] ^= flip
        n_children = max(n_children, branch[group] + 1)
        others += group < len(categories) and branch[group] != 0
    node.n_children, node.missing_branch = n_children, branch[-1] if any_missing else UNSEEN_BRANCH
    node.kind, node.n_categories = (CATEGORY, len(categories)) if others else (PRESENCE, 0)
    missing, codes = buckets.columns[feature].n_buckets - 1, column_codes(buckets, feature, len(index))[0]
    for code in range(missing):
        by_bucket[code] = branch[_position(categories, buckets.edges[feature, code])]
    by_bucket[missing] = branch[-1]
    if not buckets.columns[feature].mixed:
        for i in range(len(index)):
            branches[i] = by_bucket[codes[index[i]]]
        return
    for group in range(len(categories)):
        by_category[np.uint32(categories[group] + 1)] = branch[group]
    for i in range(len(index)):
        category = value_of(buckets, index[i], feature)
        branches[i] = by_category[np.uint32(category + 1)] if category == category else branch[-1]


@inline_step
def _move_row(source: Rows, i: int, target: Rows, place: int) -> None:
    target.index[np.uint64(place)], target.target[np.uint64(place)] = source.index[i], source.target[i]
    if len(source.weight):
        target.weight[np.uint64(place)] = source.weight[i]


@step
def move_rows(source: Rows, branches: Array, target: Rows, ends: Array) -> None:
    """Copy the rows to `target` by branch, in their order. `ends` receives where each child's rows end."""
    if len(ends) == 2:
        left, right = 0, len(branches)
        for i in range(len(branches)):
            right -= branches[i]
        ends[0], ends[1] = right, len(branches)
        for i in range(len(branches)):
            branch = as_int(branches[i])
            _move_row(source, i, target, left + branch * (right - left))
            left, right = left + 1 - branch, right + branch
        return
    for child in range(len(ends)):
        ends[child] = 0
    for i in range(len(branches)):
        ends[branches[i]] += 1
    before = 0
    for child in range(len(ends)):
        ends[child], before = before, before + ends[child]
    for i in range(len(branches)):
        _move_row(source, i, target, as_int(ends[branches[i]]))
        ends[branches[i]] += 1
