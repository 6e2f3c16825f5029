"""The records and named arrays that kernels work on.

A *sum* is what a criterion adds up over rows: the weighted target, the weight of the second of two classes, or the
weight of each of three or more. A group of rows is described by `FitRules.width` *slots*: its weight, its sums and,
unless every weight is 1, its row count.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, step

Array: TypeAlias = Any  # Numba types these when it compiles; comments give the dtype and shape
Record: TypeAlias = Any
as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # in a kernel, `int` keeps a narrow type narrow

GINI, ENTROPY, ERROR, SQUARED_ERROR, ABSOLUTE_ERROR, R2 = range(6)
SUBSET, ONE_VS_REST, MULTIWAY = range(3)

MAX_BUCKETS = 256
WEIGHT = 0  # the slot of the weight; the sums follow it
NONE = -1
_CACHED_ROWS = 1 << 12  # a node with no more has its rows of `Buckets.by_row` in cache
_ROWS_A_LINE = 32  # a node with one row in this many has two in each cache line of a column
TIE = 1e-12  # gains are equal if they differ by less than this share of the node's total impurity

COLUMN = np.dtype(
    [
        ("first_cell", "i8"),  # where the column's buckets begin in a histogram
        ("n_buckets", "i4"),  # the last of them holds the missing values
        ("categorical", "?"),
        ("whole", "?"),  # whether its edges are consecutive whole numbers
        ("mixed", "?"),  # whether any of its buckets is mixed: see `Buckets`
    ],
    align=True,
)

NODE = np.dtype(
    [
        ("start", "i4"),  # of its rows in `FitRows`
        ("samples", "i4"),
        ("depth", "i4"),
        ("kind", "i4"),
        ("feature", "i4"),
        ("missing_branch", "i4"),
        ("n_children", "i4"),
        ("first_child", "i4"),
        ("first_category", "i8"),
        ("n_categories", "i4"),
        ("histogram", "i4"),  # a position in `Sums.histograms`, or NONE
        ("below", "f8"),  # the values on either side of its threshold
        ("above", "f8"),
        ("weight", "f8"),
        ("unit", "f8"),  # a power of two, nearly always 1. Targets are multiplied by it, to keep their squares finite
        ("impurity", "f8"),  # this and the next three are in that unit
        ("low", "f8"),  # the smallest target
        ("high", "f8"),
        ("origin", "f8"),  # subtracted from targets before they are summed, so that sums keep their digits
        ("magnitude", "f8"),  # of the sums from which its histogram came by subtraction
        ("floor", "f8"),  # monotonic bounds on its children's values
        ("ceiling", "f8"),
        ("decrease", "f8"),  # the weighted impurity that its split removes, in the root's unit
        ("key", "u8"),  # seeds its draw of features; depends only on the seed and the path
        ("settled", "?"),  # pure, or pure enough
        ("kept", "?"),  # false while best-first growth has not chosen its parent's split
    ],
    align=True,
)

SPLIT = np.dtype(
    [
        ("gain", "f8"),  # weighted impurity removed
        ("tie", "f8"),  # TIE, as a gain
        ("cut", "f8"),  # values at most this take branch 0
        ("feature", "i4"),
        ("missing_branch", "i4"),
        ("low_bucket", "i4"),  # of the node's values on either side of the cut
        ("high_bucket", "i4"),
        ("n_groups", "i4"),  # of a categorical split; see `Groups`
    ],
    align=True,
)


class Buckets(NamedTuple):
    """Every value's bucket. A column's buckets are consecutive ranges, so their order is the order of the values."""

    values: Array  # float64: the matrix, flat
    row_step: int
    column_step: int
    columns: Array  # COLUMN (columns)
    by_row: Array  # uint8 (rows, columns): the number of each value's bucket
    by_column: Array  # uint8 (columns, rows): the same, transposed
    edges: Array  # float64 (columns, MAX_BUCKETS): the largest value that a bucket may hold
    mixed: Array  # bool (columns, MAX_BUCKETS): whether a bucket holds any value but its edge


class FitRows(NamedTuple):
    """The rows of a fit, in two halves. A node's rows are one slice: in the first half at even depths.

    A split moves them to the same positions in the other half, in their order, so no two open nodes share memory.
    """

    index: Array  # uint32: positions in the matrix
    target: Array  # float64: a number, or a class's position
    weight: Array  # float64, above 0; empty if every weight is 1


class FitRules(NamedTuple):
    """The parameters of one fit, as the numbers that kernels take."""

    criterion: int
    categorical_split: int
    n_classes: int  # 0 for regression
    n_sums: int
    width: int
    count_slot: int
    min_leaf: int
    min_weight: float  # of a child; -inf if `min_leaf` says it all
    min_split: int
    max_depth: int
    max_leaves: int  # 0 for no limit, and then growth is depth first
    max_features: int
    min_decrease: float  # comparable with NODE's `decrease`
    purity: float  # infinite if not set
    root_unit: float
    root_impurity: float


class FitJob(NamedTuple):
    """The rows, rules and buckets that the threads of one fit share."""

    buckets: Buckets
    rows: FitRows
    rules: FitRules
    features: Array  # int64: the columns that may be split on
    signs: Array  # int8 (columns): monotonic constraints on a node's first value, or its second class's probability
    cancelled: Array  # bool (1)


class Sorter(NamedTuple):
    """Room to sort one node's rows."""

    keys: Array  # float64
    picks: Array  # uint32: positions within the node, moved with their keys
    spare_keys: Array
    spare_picks: Array
    tally: Array  # uint32


class Groups(NamedTuple):
    """A node's rows by category, ascending, with the missing ones last. Both arrays have a trial and a best row."""

    value: Array  # float64 (2, categories): the category, or NaN
    branch: Array  # int32 (2, categories)


TRIAL = 0
BEST = 1


class Workspace(NamedTuple):
    """One thread's working memory, whatever the criterion."""

    best: Array  # SPLIT (1)
    order: Array  # int64: `FitJob.features`, in the order in which this node tries them
    sorter: Sorter
    groups: Groups
    by_bucket: Array  # int64 (MAX_BUCKETS)


@inline_step
def rows_at(rows: FitRows, depth: int, start: int, samples: int) -> FitRows:
    """A node's own rows, as views into those of the fit."""
    first = start + (depth & 1) * (len(rows.index) >> 1)
    end = first + samples
    return FitRows(rows.index[first:end], rows.target[first:end], rows.weight[first:][:samples])


@inline_step
def weight_of(rows: FitRows, row: int) -> float:
    """The weight of one of the rows."""
    return rows.weight[row] if len(rows.weight) else 1.0


@inline_step
def value_of(buckets: Buckets, row: int, feature: int) -> float:
    """The value of one feature in one row of the matrix."""
    return buckets.values[np.uint64(row * buckets.row_step + feature * buckets.column_step)]


@inline_step
def column_buckets(buckets: Buckets, feature: int, samples: int) -> tuple[Array]:
    """One column's buckets, from the copy in which a node of this size misses the cache less often.

    Without reference counts, Numba lets a step return a view only inside a tuple.
    """
    dense = samples > max(_CACHED_ROWS, len(buckets.by_row) // _ROWS_A_LINE)
    bucket_of = buckets.by_column[feature] if dense else buckets.by_row[:, feature]
    return (bucket_of,)


@inline_step
def beats(best: Record, gain: float, feature: int, cut: float) -> bool:
    """Whether a split with this gain replaces `best`.

    Ties go to the earlier column, then to the lower threshold, then to the split that was found first.
    """
    if gain > best.gain + best.tie:
        return True
    earlier = feature < best.feature or (feature == best.feature and cut < best.cut)
    return earlier and gain >= best.gain - best.tie


@inline_step
def keeps_order(node: Record, sign: int, left: float, right: float) -> bool:
    """Whether children with these values respect the node's monotonic bounds and the feature's own constraint."""
    return sign * (right - left) >= 0 and node.floor <= min(left, right) and max(left, right) <= node.ceiling


@inline_step
def weighs_enough(rules: FitRules, node: Record, left: float) -> bool:
    """Whether both children reach the least weight, if the left one has this weight."""
    return min(left, node.weight - left) >= rules.min_weight


@inline_step
def is_bound(node: Record, sign: int) -> bool:
    """Whether a monotonic constraint, the feature's own or one from above, limits the node's children."""
    return sign != 0 or node.floor > -np.inf or node.ceiling < np.inf


@step
def adopt_groups(best: Record, groups: Groups, n_groups: int, gain: float, feature: int) -> None:
    """Make the trial grouping the best split."""
    best.gain = gain
    best.feature = feature
    best.cut = 0.0
    best.n_groups = n_groups
    for group in range(n_groups):
        groups.value[BEST, group] = groups.value[TRIAL, group]
        groups.branch[BEST, group] = groups.branch[TRIAL, group]
