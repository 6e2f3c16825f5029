"""The best threshold of a number, for the criteria that depend only on sums.

The search has two rounds. The first scores every cut between buckets, in all columns. The second opens each bucket
whose bound could still beat the best of those, sorts its rows, and scores every cut inside. No threshold is left out
unless it is proved to lose, so the result is that of sorting the whole column.
"""

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.gains import CutTable, best_cut, score_cuts
from whytree.core.learn.exact.kernels.histograms import Sums, accumulate
from whytree.core.learn.exact.kernels.layout import (
    Array,
    Buckets,
    FitJob,
    FitRows,
    FitRules,
    Record,
    Sorter,
    Workspace,
    beats,
    column_buckets,
    value_of,
)
from whytree.core.learn.exact.kernels.sorting import sort_by_key
from whytree.core.models.routing import UNSEEN_BRANCH


@inline_step
def _adopt(best: Record, gain: float, feature: int, cut: float, low: int, high: int, missing_branch: int) -> None:
    """Make this threshold the best split if it beats the best so far."""
    if beats(best, gain, feature, cut):
        best.gain = gain
        best.feature = feature
        best.cut = cut
        best.n_groups = 0
        best.low_bucket = low
        best.high_bucket = high
        best.missing_branch = missing_branch


@step
def send_missing_left(cuts: CutTable, n_present: int) -> None:
    """Add the last bucket, which holds the missing values, to the left of every cut."""
    for slot in range(len(cuts.total)):
        missing = cuts.total[slot] - cuts.left[slot, n_present]
        for j in range(n_present + 1):
            cuts.left[slot, j] += missing


@inline_step
def _can_open(rules: FitRules, node: Record, counts: Array, j: int) -> bool:
    """Whether the bucket after cut j has a threshold inside that leaves enough rows on both sides."""
    return min(counts[j + 1] - 1, node.samples - rules.min_leaf) >= max(counts[j] + 1, rules.min_leaf)


@inline_step
def offer_edges(
    job: FitJob, node: Record, feature: int, n_present: int, missing_branch: int, sums: Sums, best: Record
) -> None:
    """Offer the scored cuts between buckets, and note how much might be gained inside them."""
    rules = job.rules
    cuts = sums.outer
    filled = sums.filled
    edges = job.buckets.edges[feature]
    j = best_cut(rules, node, cuts, 1, n_present, job.signs[feature], best)
    if j > 0:
        _adopt(best, cuts.gain[j], feature, edges[filled[j - 1]], filled[j - 1], filled[j], missing_branch)
    # Values against missing ones: these have no order, so the feature's own constraint does not apply.
    if missing_branch == 1 and best_cut(rules, node, cuts, n_present, n_present + 1, 0, best) > 0:
        _adopt(best, cuts.gain[n_present], feature, np.inf, filled[n_present - 1], filled[n_present], 1)
    if job.buckets.columns[feature].mixed:
        mixed = job.buckets.mixed[feature]
        counts = cuts.left[rules.count_slot]
        highest = best.gain - best.tie
        for j in range(n_present):
            if cuts.bound[j] >= highest and mixed[filled[j]] and _can_open(rules, node, counts, j):
                highest = cuts.bound[j]
                sums.best_bound[feature] = max(sums.best_bound[feature], highest)


@step
def _gather(buckets: Buckets, index: Array, feature: int, places: Array, sorter: Sorter) -> None:
    """Copy the values of each wanted bucket to the sorter, from `places[bucket]` on. Other buckets' places are -1."""
    bucket_of = column_buckets(buckets, feature, len(index))[0]
    found = 0
    for i in range(len(index)):
        sorter.spare_picks[np.uint64(found)] = i
        found += places[bucket_of[index[i]]] >= 0
    for k in range(found):
        sorter.spare_keys[k] = value_of(buckets, index[sorter.spare_picks[k]], feature)
    for k in range(found):
        pick = sorter.spare_picks[k]
        bucket = bucket_of[index[pick]]
        place = np.uint64(places[bucket])
        sorter.keys[place], sorter.picks[place] = sorter.spare_keys[k], pick
        places[bucket] += 1


@step
def score_rows(rules: FitRules, node: Record, rows: FitRows, picks: Array, cuts: CutTable, carried: int) -> int:
    """Score as many of the picked rows as fit in `cuts`, going on from cut `carried`. Returns how many."""
    size = min(len(picks), len(cuts.gain) - 1)
    for slot in range(rules.width):
        cuts.left[slot, 0] = cuts.left[slot, carried]
    accumulate(rules, node, rows, picks[:size], cuts.left)
    score_cuts(rules, node, cuts, size + 1, False)
    return size


@inline_step
def open_buckets(
    job: FitJob,
    node: Record,
    rows: FitRows,
    feature: int,
    n_present: int,
    missing_branch: int,
    sums: Sums,
    scratch: Workspace,
) -> None:
    """Offer every threshold inside the buckets whose bounds could beat the best split."""
    rules = job.rules
    outer = sums.outer
    inner = sums.inner
    sorter = scratch.sorter
    best = scratch.best[0]
    counts = outer.left[rules.count_slot]
    edges = job.buckets.edges[feature]
    ends = scratch.by_bucket
    wanted = 0
    for bucket in range(len(ends)):
        ends[bucket] = -1
    for j in range(n_present):
        bucket = sums.filled[j]
        start = edges[bucket - 1] if bucket else -np.inf
        promising = beats(best, outer.bound[j], feature, start) and job.buckets.mixed[feature, bucket]
        if promising and _can_open(rules, node, counts, j):
            ends[bucket] = wanted
            wanted += int(counts[j + 1] - counts[j])
    if wanted == 0:
        return
    _gather(job.buckets, rows.index, feature, ends, sorter)
    for j in range(n_present):
        bucket = sums.filled[j]
        if ends[bucket] < 0 or outer.bound[j] < best.gain - best.tie:
            continue
        first, last, size = ends[bucket] - int(counts[j + 1] - counts[j]), ends[bucket] - 1, 0
        sort_by_key(sorter, first, last + 1)
        for slot in range(rules.width):
            inner.left[slot, 0] = outer.left[slot, j]
        while first < last:
            size = score_rows(rules, node, rows, sorter.picks[first:last], inner, size)
            keys = sorter.keys[first:]
            for k in range(size):
                inner.gain[k + 1] = inner.gain[k + 1] if keys[k] < keys[k + 1] else -np.inf
            k = best_cut(rules, node, inner, 1, size + 1, job.signs[feature], best)
            if k > 0:
                _adopt(best, inner.gain[k], feature, keys[k - 1], bucket, bucket, missing_branch)
            first += size


@step
def search_number(
    job: FitJob, node: Record, rows: FitRows, feature: int, n_filled: int, inside: bool, sums: Sums, scratch: Workspace
) -> None:
    """Make one round of the search in a column that has just been tabulated, with missing values right, then left."""
    column = job.buckets.columns[feature]
    any_missing = sums.filled[n_filled - 1] == column.n_buckets - 1
    n_present = n_filled - any_missing
    for attempt in range(1 + any_missing if n_present else 0):
        missing_branch = 1 - attempt if any_missing else UNSEEN_BRANCH
        if missing_branch == 0:
            send_missing_left(sums.outer, n_present)
        score_cuts(job.rules, node, sums.outer, n_present + 1, column.mixed)
        if inside:
            open_buckets(job, node, rows, feature, n_present, missing_branch, sums, scratch)
        else:
            offer_edges(job, node, feature, n_present, missing_branch, sums, scratch.best[0])
