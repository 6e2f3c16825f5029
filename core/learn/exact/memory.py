"""Allocating what kernels work in. Pages that a fit never touches cost no memory.

A fit adds two bytes for each cell, 24 bytes for each row (40 with weights), up to 28 more for each row and thread, and
the histograms and the tree. A float64 matrix in either memory order is never copied.
"""

from typing import TypeAlias

import numpy as np

from whytree.core.learn.exact.kernels.categories import FEW_GROUPS
from whytree.core.learn.exact.kernels.gains import CutTable
from whytree.core.learn.exact.kernels.growth import TALLY, Growth
from whytree.core.learn.exact.kernels.histograms import Histograms, Sums
from whytree.core.learn.exact.kernels.layout import (
    ABSOLUTE_ERROR,
    MAX_BUCKETS,
    NODE,
    R2,
    SPLIT,
    FitJob,
    Groups,
    Sorter,
    Workspace,
)
from whytree.core.learn.exact.kernels.lines import Lines
from whytree.core.learn.exact.kernels.medians import Medians, Prefixes

Family: TypeAlias = Sums | Medians | Lines

_HISTOGRAM_BYTES = 32 << 20  # a thread may use this much, or a quarter of the matrix's size if that is more


def n_rows_of(job: FitJob) -> int:
    """The number of rows in a fit. Its arrays hold each row twice."""
    return len(job.rows.index) // 2


def new_scratch(job: FitJob, n_groups: int) -> Workspace:
    """Allocate one thread's room to sort rows and to hold the best split."""
    size = max(n_rows_of(job), n_groups) + 1
    sorter = Sorter(*(np.empty(size, dtype) for dtype in (np.float64, np.uint32, np.float64, np.uint32, np.uint32)))
    groups = Groups(np.empty((2, n_groups)), np.empty((2, n_groups), np.int32))
    return Workspace(np.zeros(1, SPLIT), job.features.copy(), sorter, groups, np.empty(MAX_BUCKETS, np.int64))


def new_family(job: FitJob, n_groups: int) -> Family:
    """Allocate the working memory of the job's criterion. Its type decides which kernels are compiled."""
    if job.rules.criterion not in (ABSOLUTE_ERROR, R2):
        return _new_sums(job, n_groups)
    size = n_rows_of(job) + 1
    prefixes = Prefixes(np.empty((2, size)), np.empty((2, size)), np.empty(size), *np.empty((3, size), np.uint32))
    if job.rules.criterion == ABSOLUTE_ERROR:
        return Medians(prefixes, np.empty(2 * size), np.empty((2, size + 1), np.uint32))
    regressors = np.flatnonzero(~job.buckets.columns["categorical"])
    p = len(regressors)
    return Lines(
        prefixes, regressors, np.empty(p), np.empty(p), np.empty(p + 2), np.empty(p + 1), np.empty((p + 1, p + 2))
    )


def _new_sums(job: FitJob, n_groups: int) -> Sums:
    width = job.rules.width

    def cuts(size: int) -> CutTable:
        size += 8  # rows of a power of two would compete for the same cache lines
        return CutTable(np.empty((width, size)), np.empty(width), np.empty(size), np.empty(size), np.empty((2, size)))

    return Sums(
        _new_histograms(job, n_groups),
        filled=np.empty(MAX_BUCKETS + 1, np.uint8),
        outer=cuts(max(MAX_BUCKETS, n_groups)),
        inner=cuts(max(1 << (FEW_GROUPS - 1), n_groups)),
        best_bound=np.empty(len(job.buckets.columns)),
    )


def _new_histograms(job: FitJob, n_groups: int) -> Histograms:
    """Allocate a thread's histograms.

    Depth-first growth never runs out of them, so rounding does not depend on which thread gets a node.
    """
    rules = job.rules
    n_columns = max(len(job.buckets.columns), 1)
    size = int(job.buckets.columns["n_buckets"].sum()) * rules.width
    affordable = max(_HISTOGRAM_BYTES, job.buckets.values.nbytes // 4) // max(8 * size, 1)
    min_rows = max(8, size // (4 * n_columns))
    if len(job.features) < n_columns:
        min_rows = n_rows_of(job) + 1
    while (needed := (n_rows_of(job) // min_rows).bit_length() + 1) > max(affordable, 1):
        min_rows *= 2
    count = max(needed, min(rules.max_leaves + 1, affordable, 256))
    column = np.zeros(max(MAX_BUCKETS, n_groups) * rules.width)
    flags = np.zeros(MAX_BUCKETS, np.uint8)
    return Histograms(np.empty((count, size)), np.zeros(count, np.bool_), min_rows, column, flags)


def new_growth(job: FitJob, n_nodes: int, n_entries: int = 0) -> Growth:
    """Allocate an empty tree with room for `n_nodes` nodes, which list `n_entries` categories in all."""
    n_values = 1 + 2 * len(job.buckets.columns) if job.rules.criterion == R2 else max(job.rules.n_classes, 1)
    return Growth(
        nodes=np.zeros(n_nodes, NODE),
        value=np.zeros((n_nodes, n_values)),
        counts=np.zeros((n_nodes, job.rules.n_classes), np.int32),
        stack=np.empty(n_nodes, np.int32),
        heap=np.empty(n_nodes, np.int32),
        categories=np.empty((n_entries, 2), np.int32),
        tally=np.zeros(1, TALLY),
    )


def with_room(job: FitJob, growth: Growth, margin: int) -> Growth:
    """Return `growth`, or a larger copy if it lacks room for a split with `margin` groups."""
    n_nodes = int(growth.tally["nodes"][0]) + margin
    n_entries = int(growth.tally["categories"][0]) + margin
    if n_nodes <= len(growth.nodes) and n_entries <= len(growth.categories):
        return growth
    larger = new_growth(
        job, max(2 * n_nodes + 512, len(growth.nodes)), max(2 * n_entries + 512, len(growth.categories))
    )
    for old, new in zip(growth, larger, strict=True):
        new.reshape(-1).view(np.uint8)[: old.nbytes] = old.reshape(-1).view(np.uint8)
    return larger
