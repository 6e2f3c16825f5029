"""Carrying out the best split: recording it, and moving the node's rows to its children."""

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.layout import Array, Buckets, FitRows, Record, as_int, column_buckets, value_of
from whytree.core.models.routing import CATEGORY, PRESENCE, THRESHOLD, UNSEEN_BRANCH

_LOOK = -1  # in place of a bucket's branch: its rows' values must be read


@step
def branch_by_number(
    buckets: Buckets, node: Record, index: Array, best: Record, by_bucket: Array, branches: Array
) -> None:
    """Record a split of a number on the node, and give each row its branch."""
    feature = as_int(best.feature)
    cut = best.cut
    low_bucket = best.low_bucket
    high_bucket = best.high_bucket
    missing = buckets.columns[feature].n_buckets - 1
    mixed = buckets.mixed[feature]
    edges = buckets.edges[feature]
    for bucket in range(missing):
        by_bucket[bucket] = bucket > low_bucket
    by_bucket[missing] = best.missing_branch
    low = edges[low_bucket]
    high = edges[high_bucket]
    if high_bucket != missing and mixed[low_bucket]:
        by_bucket[low_bucket] = _LOOK
        low = -np.inf
    if high_bucket != missing and mixed[high_bucket]:
        by_bucket[high_bucket] = _LOOK
        high = np.inf
    bucket_of = column_buckets(buckets, feature, len(index))[0]
    for i in range(len(index)):
        branch = by_bucket[bucket_of[index[i]]]
        if branch == _LOOK:
            value = value_of(buckets, index[i], feature)
            branch = as_int(value > cut)
            low, high = low if branch else max(low, value), min(high, value) if branch else high
        branches[i] = branch
    node.n_children = 2
    node.missing_branch = best.missing_branch
    node.kind = PRESENCE if high_bucket == missing else THRESHOLD
    node.below = low
    node.above = high


@inline_step
def _position(ascending: Array, value: float) -> int:
    """The first position that holds at least `value`, or else the last."""
    low = 0
    high = len(ascending) - 1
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
    flip = branch[0]  # the first category takes branch 0, however the split was found
    n_children = others = 0
    any_missing = np.isnan(value[-1])
    categories = value[: len(value) - any_missing]
    for group in range(len(value)):
        branch[group] ^= flip
        n_children = max(n_children, branch[group] + 1)
        others += group < len(categories) and branch[group] != 0
    node.n_children = n_children
    node.missing_branch = branch[-1] if any_missing else UNSEEN_BRANCH
    node.kind, node.n_categories = (CATEGORY, len(categories)) if others else (PRESENCE, 0)
    missing = buckets.columns[feature].n_buckets - 1
    bucket_of = column_buckets(buckets, feature, len(index))[0]
    for bucket in range(missing):
        by_bucket[bucket] = branch[_position(categories, buckets.edges[feature, bucket])]
    by_bucket[missing] = branch[-1]
    if not buckets.columns[feature].mixed:
        for i in range(len(index)):
            branches[i] = by_bucket[bucket_of[index[i]]]
        return
    for group in range(len(categories)):
        by_category[np.uint32(categories[group] + 1)] = branch[group]
    for i in range(len(index)):
        category = value_of(buckets, index[i], feature)
        branches[i] = by_category[np.uint32(category + 1)] if category == category else branch[-1]


@inline_step
def _move_row(source: FitRows, i: int, target: FitRows, place: int) -> None:
    target.index[np.uint64(place)] = source.index[i]
    target.target[np.uint64(place)] = source.target[i]
    if len(source.weight):
        target.weight[np.uint64(place)] = source.weight[i]


@step
def move_rows(source: FitRows, branches: Array, target: FitRows, ends: Array) -> None:
    """Copy the rows to `target` by branch, in their order. `ends` receives where each child's rows end."""
    if len(ends) == 2:
        left = 0
        right = len(branches)
        for i in range(len(branches)):
            right -= branches[i]
        ends[0] = right
        ends[1] = len(branches)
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
